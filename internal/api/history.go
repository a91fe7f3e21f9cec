package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
)

// History is a page of a link's revisions, newest first. The history has ended when NextCursor is nil.
type History struct {
	Items      []Revision `json:"items"`
	NextCursor *string    `json:"next_cursor"`
	// MayRevert says that the caller may edit the link. It is not sent.
	MayRevert bool `json:"-"`
}

// UnknownAction is the action of a revision whose predecessor is not kept.
const UnknownAction = "unknown"

// Revision is one change to a link.
type Revision struct {
	Revision uint64 `json:"revision"`
	// Action is what the audit log calls the change, or UnknownAction.
	Action string `json:"action"`
	// RevertedTo is the revision that a revert went back to.
	RevertedTo uint64    `json:"reverted_to,omitempty"`
	Time       time.Time `json:"time"`
	// UserID and UserName are empty for what shortring did by itself.
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	// Before and After hold the fields that changed. If there is no earlier revision to compare with, Before is empty,
	// and After has every field that is set.
	Before Fields `json:"before"`
	After  Fields `json:"after"`
}

// Revert asks for a link to be as it was at an earlier revision.
type Revert struct {
	Revision int64 `json:"revision"`
}

// Fields holds some fields of a link, by their JSON names.
type Fields map[string]json.RawMessage

// SetField sets one of the fields to a text, a number or a bool.
func SetField[T string | int64 | bool](fields Fields, name string, value T) {
	fields[name], _ = encode(value) // These types always encode.
}

// Fields returns every field of the link. It includes those that a reply leaves out when they are not set, so that a
// history can say what they were changed from.
func (l Link) Fields() Fields {
	fields := Fields{}
	for _, field := range linkFields {
		value := reflect.ValueOf(l).FieldByIndex(field.Index)
		switch {
		case value.Kind() == reflect.Slice && value.Len() == 0:
			fields[jsonNameOf(field)] = json.RawMessage("[]")
		case value.Type() == reflect.TypeFor[time.Time]() && value.IsZero():
			fields[jsonNameOf(field)] = json.RawMessage("null")
		default:
			fields[jsonNameOf(field)], _ = encode(value.Interface()) // A link holds nothing that cannot be encoded.
		}
	}
	return fields
}

// linkFields lists the fields of a Link that are sent.
var linkFields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Link]()), func(field reflect.StructField) bool {
	return jsonNameOf(field) == "" || jsonNameOf(field) == "-"
})

func jsonNameOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// FieldChange is one changed field, as text for people. Before is empty if the revision has nothing to compare with.
type FieldChange struct{ Name, Before, After string }

// Changes returns the revision's fields in the order of a link's. It gives the owner by name, and not by id.
func (r Revision) Changes() (changes []FieldChange) {
	place := func(name string) uint {
		// A name that no link has gets -1, and so comes last.
		return uint(slices.IndexFunc(linkFields, func(field reflect.StructField) bool { return jsonNameOf(field) == name }))
	}
	names := slices.Sorted(maps.Keys(r.After))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	for _, name := range names {
		change := FieldChange{Name: name, Before: describeValue(r.Before[name]), After: describeValue(r.After[name])}
		switch name {
		case "owner":
			continue
		case "owner_name":
			change.Name = "owner"
		case "password_changed":
			change = FieldChange{Name: "password", Before: "(one password)", After: "(another)"}
		case "password_protected":
			if r.After["password_changed"] != nil {
				continue
			}
		}
		changes = append(changes, change)
	}
	return changes
}

// describeValue returns a text as it is, a switch as "on" or "off", a list of texts with commas between them, and any
// other value as JSON.
func describeValue(value json.RawMessage) string {
	var (
		compact bytes.Buffer
		text    string
		texts   []string
	)
	switch {
	case json.Compact(&compact, value) != nil:
		return ""
	case slices.Contains([]string{`""`, "null", "0", "[]", "{}"}, compact.String()):
		return "(none)"
	case compact.String() == "true":
		return "on"
	case compact.String() == "false":
		return "off"
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &texts) == nil:
		return strings.Join(texts, ", ")
	}
	return compact.String()
}

// Describe returns the revision's action in words.
func (r Revision) Describe() string {
	switch {
	case r.RevertedTo != 0:
		return fmt.Sprintf("revert to %d", r.RevertedTo)
	case r.Action == UnknownAction:
		return "oldest kept"
	}
	return r.Action
}

// Who returns the name of the user who made the revision, or else their id.
func (r Revision) Who() string {
	return cmp.Or(r.UserName, r.UserID, "(shortring)")
}

// History returns a page of a link's revisions. With a limit of 0, the page has as many as fit.
func (c *Client) History(ctx context.Context, key string, limit int, cursor string) (History, error) {
	path := withQuery(linkPath(key)+"/history", url.Values{"limit": {positive(limit)}, "cursor": {cursor}})
	return call[History](ctx, c, request{method: http.MethodGet, path: path})
}

// RevertLink makes a link as it was at a revision. If current is not 0, the link must still be at that revision.
func (c *Client) RevertLink(ctx context.Context, key string, to Revert, current uint64) (Link, error) {
	header := http.Header{}
	if current != 0 {
		header.Set("If-Match", fmt.Sprintf(`"%d"`, current))
	}
	return call[Link](ctx, c, request{method: http.MethodPost, path: linkPath(key) + "/revert", header: header, body: to})
}

// ReclaimLink makes a link under an alias that was erased.
func (c *Client) ReclaimLink(ctx context.Context, key string, link NewLink, idempotencyKey string) (Link, error) {
	path := linkPath(key) + "/reclaim"
	return call[Link](ctx, c, request{method: http.MethodPost, path: path, header: idempotent(idempotencyKey), body: link})
}
