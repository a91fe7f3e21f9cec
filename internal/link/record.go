// Package link holds a link's record and the rules for what may go into a record. It does no I/O, and its callers pass
// in the time.
//
// A record is stored as two lines of text: the destination, and JSON with the other fields. A key is never freed:
// deleting or erasing a link leaves a tombstone, which is a record whose first line is empty.
package link

import (
	"encoding/json"
	"time"

	"shortring/internal/jsonrest"
)

// State says whether a link is in use. Expiry is not a state: an expired link keeps its state, and has an expiry time
// that has passed.
type State string

// The states of a link.
const (
	Active   State = "active"
	Disabled State = "disabled"
	Deleted  State = "deleted" // A deleted link can be restored.
	Erased   State = "erased"  // An erased link keeps only its revision, and whether it forwarded paths.
	Pointer  State = "pointer" // A pointer is no link. It takes a key for the link that it names.
)

// Record is all that is stored about one key.
type Record struct {
	Key string `json:"-"`
	// URL is the destination. It is stored on the first line, except in a deleted link, which has it in the JSON.
	URL      string `json:"url,omitempty"`
	Revision uint64 `json:"rev"`
	// Lineage is stored before the state, so that DecodeForVisit takes no record that has one for a plain record.
	Lineage Lineage `json:"lineage,omitzero"`
	// FurtherKeys holds the other keys that lead to the link, without the domain's label. It is stored before the state
	// for the same reason.
	FurtherKeys []string `json:"further_keys,omitempty"`
	State       State    `json:"state"`
	// PointsTo is the key of the link that a pointer names, without the domain's label.
	PointsTo string `json:"points_to,omitempty"`
	// TargetReclaimedAt is the ReclaimedAt of that link, which tells it from a later link under the same key.
	TargetReclaimedAt uint64 `json:"target_reclaimed_at,omitempty"`
	// StateBefore is the state that a deleted link goes back to when it is restored.
	StateBefore State `json:"was,omitempty"`
	// TakenDown is set while an admin has the link taken down. It holds the state that the link had before.
	TakenDown State `json:"taken_down,omitempty"`
	// Swept says that a shard deleted the link because it expired long ago. Visitors still see it in StateBefore.
	Swept bool   `json:"swept,omitempty"`
	Owner string `json:"owner,omitempty"`
	// Team is the id of the team that the link belongs to, or empty.
	Team   string `json:"team,omitempty"`
	Editor string `json:"editor,omitempty"`
	// Request identifies the call that made the link, so that a retry of that call can recognise the link.
	Request RequestID `json:"request,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
	Settings
	// Clicks is the total that an import brought from elsewhere. It is kept here and not added to the tallies, so that
	// importing the link again cannot double it.
	Clicks int64 `json:"clicks,omitempty"`
	// Spent is how many of the link's MaxClicks have been consumed. Spends counts the revisions that are no edits, such
	// as those that only consumed clicks. Spenders holds the ids of the last few writes that consumed clicks, so that a
	// router whose answer was lost can tell whether its write was stored.
	Spent    int64       `json:"spent,omitempty"`
	Spends   uint64      `json:"spends,omitempty"`
	Spenders []RequestID `json:"spenders,omitempty"`
	// Content is the value of a system record, such as the catalog. A link has none.
	Content json.RawMessage `json:"content,omitempty"`
	// Unknown holds the stored JSON members that this release does not know. Encode writes them back, so a change to
	// a copy of the record keeps them, and only a record that is made anew, as by an erasure, lacks them.
	Unknown jsonrest.Unknown `json:"-"`
}

// Tombstone reports whether the link is deleted or erased.
func (r Record) Tombstone() bool {
	return r.State == Deleted || r.State == Erased
}

// Listed reports whether the record is a link that lists and counts include, which an active or a disabled one is.
func (r Record) Listed() bool {
	return r.State == Active || r.State == Disabled
}

// Expired reports whether the link's expiry has come.
func (r Record) Expired(now time.Time) bool {
	return !r.Expires.IsZero() && !now.Before(r.Expires)
}

// UsedUp reports whether the link has max_clicks, and all of them have been consumed.
func (r Record) UsedUp() bool {
	return r.Options.MaxClicks > 0 && r.Spent >= r.Options.MaxClicks
}

// Live reports whether the link is active, has not expired, and is not used up.
func (r Record) Live(now time.Time) bool {
	return r.State == Active && !r.Expired(now) && !r.UsedUp()
}

// Edition returns the revision that users see. Consumed clicks do not raise it, so a visit never makes someone's
// conditional edit fail.
func (r Record) Edition() uint64 {
	return r.Revision - r.Spends
}

// Hosts returns the hosts of all the link's destinations, as SameHost spells them. A host may be listed twice.
func (r Record) Hosts() []string {
	hosts := []string{SameHost(HostOf(r.URL))}
	for _, url := range r.Options.Destinations() {
		hosts = append(hosts, SameHost(HostOf(url)))
	}
	return hosts
}

// StateForVisits returns the state that visitors see. For a swept link, that is the state before the sweep.
func (r Record) StateForVisits() State {
	if r.Swept {
		return r.StateBefore
	}
	return r.State
}

// ruleBytes is about what a rule takes besides its text, in memory or as JSON.
const ruleBytes = 96

// TextBytes returns the size of the text that the link's maker chose.
func (r Record) TextBytes() int {
	bytes := len(r.Key) + len(r.URL) + len(r.Title) + len(r.Notes)
	for _, tag := range r.Tags {
		bytes += len(tag)
	}
	for _, key := range r.FurtherKeys {
		bytes += len(key)
	}
	for _, url := range r.Options.Destinations() {
		bytes += len(url)
	}
	for _, rule := range r.Options.Rules {
		bytes += ruleBytes + len(rule.Name) + len(rule.Device) + len(rule.Country) + len(rule.Language)
	}
	return bytes
}

// Clock returns the current time. Tests pass in a clock of their own.
type Clock func() time.Time

// Stamp returns a time as a record keeps it: in UTC, and cut to microseconds.
func Stamp(t time.Time) time.Time {
	return t.UTC().Truncate(time.Microsecond)
}
