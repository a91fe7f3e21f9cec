package api

import (
	"time"

	"shortring/internal/link"
)

// These types are the same in the API as in a record.
type (
	// Rule sends some visitors to another destination.
	Rule = link.Rule
	// UTM holds the parameters of a campaign.
	UTM = link.UTM
)

// LinkOptions are the options that can be given when a link is made, and changed later. Null, or an empty value, takes
// an option off. The comment on link.Options lists the places in which a new option is added.
//
// An option that has a label tag gets a control in the console's form, with the hint under it.
// The form's template places the controls of the other options by hand.
type LinkOptions struct {
	Analytics    Optional[string] `json:"analytics,omitzero"`
	Password     Optional[string] `json:"password,omitzero"`
	RedirectCode Optional[int]    `json:"redirect_code,omitzero"`
	CacheSeconds Optional[int]    `json:"cache_seconds,omitzero" label:"Cache time, in seconds" hint:"Cached visits are not counted."`
	ForwardQuery Optional[bool]   `json:"forward_query,omitzero" label:"Forward the query" hint:"key?a=1 adds a=1 to the destination."`
	ForwardPath  Optional[bool]   `json:"forward_path,omitzero" label:"Forward the path" hint:"key/a/b opens a/b under it."`
	Template     Optional[bool]   `json:"template,omitzero" label:"Fill in placeholders" hint:"key/a/b fills {path}, {1} and {2}; key?c fills {query}."`
	BareURL      Optional[string] `json:"bare_url,omitzero" label:"Destination without a path" hint:"Where the key alone leads, if the link takes paths."`
	UTM          Optional[UTM]    `json:"utm,omitzero"`
	StartsAt     Optional[string] `json:"starts_at,omitzero"`
	ExpiredURL   Optional[string] `json:"expired_url,omitzero"`
	MaxClicks    Optional[int64]  `json:"max_clicks,omitzero"`
	Rules        Optional[[]Rule] `json:"rules,omitzero"`
	Confirm      Optional[bool]   `json:"confirm,omitzero"`
}

// ShownOptions are a link's options as the API shows, exports and imports them. Options that are not set are left out.
// Each field has the JSON name and the type of its field in link.Options, except ClicksLeft, which is not an option.
type ShownOptions struct {
	RedirectCode int       `json:"redirect_code,omitempty"`
	CacheSeconds int       `json:"cache_seconds,omitempty"`
	ForwardQuery bool      `json:"forward_query,omitempty"`
	ForwardPath  bool      `json:"forward_path,omitempty"`
	UTM          UTM       `json:"utm,omitzero"`
	StartsAt     time.Time `json:"starts_at,omitzero"`
	ExpiredURL   string    `json:"expired_url,omitempty"`
	MaxClicks    int64     `json:"max_clicks,omitempty"`
	ClicksLeft   *int64    `json:"clicks_left,omitempty"`
	Rules        []Rule    `json:"rules,omitempty"`
	Confirm      bool      `json:"confirm,omitempty"`
	Template     bool      `json:"template,omitempty"`
	BareURL      string    `json:"bare_url,omitempty"`
}
