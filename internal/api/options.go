package api

import (
	"time"

	"shortring/internal/link"
)

// These are the same in the API as in a record.
type (
	// Rule sends some visitors elsewhere.
	Rule = link.Rule
	// UTM is the parameters of a campaign.
	UTM = link.UTM
)

// LinkOptions can be given when a link is made, and changed later. Null, or an empty value, takes one off.
type LinkOptions struct {
	Analytics    Optional[string] `json:"analytics,omitzero"`
	Password     Optional[string] `json:"password,omitzero"`
	RedirectCode Optional[int]    `json:"redirect_code,omitzero"`
	CacheSeconds Optional[int]    `json:"cache_seconds,omitzero"`
	ForwardQuery Optional[bool]   `json:"forward_query,omitzero"`
	ForwardPath  Optional[bool]   `json:"forward_path,omitzero"`
	UTM          Optional[UTM]    `json:"utm,omitzero"`
	StartsAt     Optional[string] `json:"starts_at,omitzero"`
	ExpiredURL   Optional[string] `json:"expired_url,omitzero"`
	MaxClicks    Optional[int64]  `json:"max_clicks,omitzero"`
	Rules        Optional[[]Rule] `json:"rules,omitzero"`
}

// ShownOptions are a link's options as the API shows them. Those that it does not have are left out.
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
}
