// Package link holds a link's record and the rules for what may go into one.
// It does no I/O, and is given the time.
//
// A record is two lines of text: the destination, and JSON with the rest. A key
// is never freed: deleting or erasing a link leaves a tombstone, whose first
// line is empty.
package link

import (
	"encoding/json"
	"time"

	"shortring/internal/jsonrest"
)

// State is where a link is in its life. Expiry is not a state but a time.
type State string

// The states of a link.
const (
	Active   State = "active"
	Disabled State = "disabled"
	Deleted  State = "deleted" // can be restored
	Erased   State = "erased"  // keeps only its revision, and whether it forwarded paths
)

// Record is all that is stored about one key.
type Record struct {
	Key string `json:"-"`
	// URL is in the JSON only while the link is deleted.
	URL      string `json:"url,omitempty"`
	Revision uint64 `json:"rev"`
	State    State  `json:"state"`
	// StateBefore is what a deleted link goes back to when it is restored.
	StateBefore State `json:"was,omitempty"`
	// TakenDown is set while an admin has the link disabled, to the state that it had.
	TakenDown State `json:"taken_down,omitempty"`
	// Swept says that the link was deleted for having expired long ago. Visitors see it as it was before.
	Swept  bool   `json:"swept,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Editor string `json:"editor,omitempty"`
	// Request names the call that made the link, so that a retry knows its own work.
	Request RequestID `json:"request,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
	Settings
	// Clicks is the total that an import brought. It is no tally, so importing it again cannot double it.
	Clicks int64 `json:"clicks,omitempty"`
	// Spent is how many of the options' MaxClicks are gone. Spends counts the revisions that
	// did nothing else, and Spenders names the last few of them.
	Spent    int64       `json:"spent,omitempty"`
	Spends   uint64      `json:"spends,omitempty"`
	Spenders []RequestID `json:"spenders,omitempty"`
	// Content is the whole value of a system record, such as the catalog.
	Content json.RawMessage `json:"content,omitempty"`
	// Unknown holds the stored JSON members that this release does not know. Encode writes them back, so a change to
	// a copy of the record keeps them, and only a record that is made anew, as by an erasure, lacks them.
	Unknown jsonrest.Unknown `json:"-"`
}

// Tombstone reports whether the link is deleted or erased.
func (r Record) Tombstone() bool {
	return r.State == Deleted || r.State == Erased
}

// Expired reports whether the link's expiry has come.
func (r Record) Expired(now time.Time) bool {
	return !r.Expires.IsZero() && !now.Before(r.Expires)
}

// UsedUp reports whether the link has had all the clicks that it may.
func (r Record) UsedUp() bool {
	return r.Options.MaxClicks > 0 && r.Spent >= r.Options.MaxClicks
}

// Live reports whether the link has not ended, in any way.
func (r Record) Live(now time.Time) bool {
	return r.State == Active && !r.Expired(now) && !r.UsedUp()
}

// Edition is the revision that users see. Visits do not raise it, so they spoil nobody's edit.
func (r Record) Edition() uint64 {
	return r.Revision - r.Spends
}

// Hosts returns those of all the link's destinations, as SameHost spells them. Some may come twice.
func (r Record) Hosts() []string {
	hosts := []string{SameHost(HostOf(r.URL))}
	for _, url := range r.Options.Destinations() {
		hosts = append(hosts, SameHost(HostOf(url)))
	}
	return hosts
}

// StateForVisits is the state that visitors see.
func (r Record) StateForVisits() State {
	if r.Swept {
		return r.StateBefore
	}
	return r.State
}

// ruleBytes is what a rule takes besides its text, in memory or as JSON.
const ruleBytes = 96

// TextBytes returns the size of the text that the link's maker chose.
func (r Record) TextBytes() int {
	bytes := len(r.Key) + len(r.URL) + len(r.Title)
	for _, tag := range r.Tags {
		bytes += len(tag)
	}
	for _, url := range r.Options.Destinations() {
		bytes += len(url)
	}
	for _, rule := range r.Options.Rules {
		bytes += ruleBytes + len(rule.Name) + len(rule.Device) + len(rule.Country) + len(rule.Language)
	}
	return bytes
}

// Clock tells the time. Tests pass in one of their own.
type Clock func() time.Time

// Stamp rounds a time to what a record keeps.
func Stamp(t time.Time) time.Time {
	return t.UTC().Truncate(time.Microsecond)
}
