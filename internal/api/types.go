// Package api holds the JSON types of the public API, and its Go client.
//
// Programs rely on these JSON names, so a field may be added but never removed.
package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"time"
)

// Link is a short link as the API shows it.
type Link struct {
	Key string `json:"key"`
	// Domain is the host in ShortURL, or empty on the default domain.
	Domain   string   `json:"domain"`
	ShortURL string   `json:"short_url"`
	LongURL  string   `json:"long_url"`
	State    string   `json:"state"`
	Expired  bool     `json:"expired"`
	Title    string   `json:"title"`
	Tags     []string `json:"tags"`
	Notes    string   `json:"notes"`
	// Owner and UpdatedBy are ids of users. Their names are empty for a user who was erased.
	Owner         string `json:"owner"`
	OwnerName     string `json:"owner_name"`
	UpdatedBy     string `json:"updated_by"`
	UpdatedByName string `json:"updated_by_name"`
	// Team is the name of the link's team. It and TeamID are empty for a link in no team.
	Team      string     `json:"team"`
	TeamID    string     `json:"team_id"`
	CreatedAt time.Time  `json:"created_at"`
	UpdatedAt time.Time  `json:"updated_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	Revision  uint64     `json:"revision"`
	// Clicks is the link's number of clicks. It is nil if the link's shard could not count them.
	Clicks      *int64     `json:"clicks"`
	LastClickAt *time.Time `json:"last_click_at"`
	Analytics   string     `json:"analytics"`
	// TakenDown says that an admin has disabled the link, and that only an admin can enable it.
	TakenDown         bool `json:"taken_down"`
	Unguessable       bool `json:"unguessable"`
	PasswordProtected bool `json:"password_protected"`
	// FurtherKeys holds the other keys that lead to the link.
	FurtherKeys []string `json:"further_keys,omitempty"`
	ShownOptions
	// Stored is the key with its domain's label. It is for use inside the router, and is not sent.
	Stored string `json:"-"`
	// ImportedClicks counts the clicks that the link was imported with, which Clicks includes. Bots counts the visits
	// by bots, which Clicks leaves out. Neither field is sent.
	ImportedClicks, Bots int64 `json:"-"`
}

// Preview answers a visit to a short link with "+" after it.
type Preview struct {
	// LongURL and Host are left out for a link that has a password, max_clicks or confirm.
	LongURL string `json:"long_url,omitempty"`
	Host    string `json:"host,omitempty"`
	// OtherURLs are the destinations of the link's rules, and its bare_url.
	OtherURLs         []string `json:"other_urls,omitempty"`
	PasswordProtected bool     `json:"password_protected"`
}

// NewLink asks for a link. URL and Alias are other names for LongURL and CustomAlias.
type NewLink struct {
	LongURL     string   `json:"long_url,omitempty"`
	URL         string   `json:"url,omitempty"`
	CustomAlias string   `json:"custom_alias,omitempty"`
	Alias       string   `json:"alias,omitempty"`
	Domain      string   `json:"domain,omitempty"`
	ExpiresAt   string   `json:"expires_at,omitempty"`
	Title       string   `json:"title,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Notes       string   `json:"notes,omitempty"`
	// Team is the name or the id of the team that the link is to be in.
	Team        string `json:"team,omitempty"`
	Reuse       bool   `json:"reuse,omitempty"`
	Unguessable bool   `json:"unguessable,omitempty"`
	// KeyLength is the length of the generated key, with its prefix character. It is 0 for the domain's default.
	KeyLength int `json:"key_length,omitempty"`
	// Readable asks for a generated key with no characters that look alike. It is nil for the domain's default.
	Readable *bool `json:"readable,omitempty"`
	// ReuseAnyKey lets Reuse return a link whose key does not fit KeyLength and Readable. Only code in the router can
	// set it.
	ReuseAnyKey bool `json:"-"`
	LinkOptions
}

// LinkEdit changes the fields that it names, and no others.
type LinkEdit struct {
	LongURL   Optional[string]   `json:"long_url,omitzero"`
	URL       Optional[string]   `json:"url,omitzero"`
	ExpiresAt Optional[string]   `json:"expires_at,omitzero"`
	Title     Optional[string]   `json:"title,omitzero"`
	Tags      Optional[[]string] `json:"tags,omitzero"`
	Notes     Optional[string]   `json:"notes,omitzero"`
	Disabled  Optional[bool]     `json:"disabled,omitzero"`
	// FurtherKeys replaces the list of the other keys that lead to the link.
	FurtherKeys Optional[[]string] `json:"further_keys,omitzero"`
	// Owner and Team are each a name or an id. An empty Team takes the link out of its team.
	Owner Optional[string] `json:"owner,omitzero"`
	Team  Optional[string] `json:"team,omitzero"`
	LinkOptions
}

// Optional is a field of a request that can be left out, which is different from giving it as null or empty.
type Optional[T any] struct {
	Given bool
	Value T
}

// Some returns a field that is given.
func Some[T any](value T) Optional[T] {
	return Optional[T]{Given: true, Value: value}
}

// MarshalJSON implements json.Marshaler.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	return encode(o.Value)
}

// UnmarshalJSON implements json.Unmarshaler. It refuses unknown fields itself, because the calling decoder's
// DisallowUnknownFields does not apply inside this method.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{Given: true}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&o.Value)
	if err != nil && strings.HasPrefix(err.Error(), "json: unknown field ") {
		return &NestedError{In: reflect.TypeOf(*o), Cause: err}
	}
	return err
}

// NestedError reports an unknown field inside the value of an Optional.
type NestedError struct {
	// In is the Optional's type.
	In    reflect.Type
	Cause error
}

func (e *NestedError) Error() string {
	return e.Cause.Error()
}

// LinkQuery asks for a page of links. Its fields are sent as query parameters.
type LinkQuery struct {
	Filter LinkFilter
	// TimeZone is the zone of the filter's dates. If it is empty, they are in UTC.
	TimeZone string
	Sort     string
	Limit    int
	Cursor   string
	// Wait, unless it is 0, is after how many seconds a long search answers with its progress.
	Wait int
}

// LinkPage is part of a list. The list has ended when NextCursor is nil.
type LinkPage struct {
	Items      []Link  `json:"items"`
	NextCursor *string `json:"next_cursor"`
	// PrevCursor leads to the page before this one. It is nil on the first page.
	PrevCursor *string `json:"prev_cursor"`
	// Total is how many links matched when the first page was made. With TotalOver, more than that many did. It is nil
	// while a search is unfinished.
	Total     *int64 `json:"total"`
	TotalOver bool   `json:"total_over"`
	// Progress is set, from 0 to 1, if a search is unfinished. The page is then empty, and NextCursor goes on with the
	// search.
	Progress *float64 `json:"progress,omitempty"`
	// UnreadableKeys names damaged links that might belong on this page.
	UnreadableKeys []string `json:"unreadable_keys,omitempty"`
	// MissingPrefixes names the prefixes that did not answer. The page lacks their links.
	MissingPrefixes []string `json:"missing_prefixes,omitempty"`
}

// List is a list that always fits one reply.
type List[T any] struct {
	Items []T `json:"items"`
}
