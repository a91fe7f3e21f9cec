// Package audit holds the entries of the audit log. It does no I/O.
//
// An entry names who did what to which thing, by ids, keys and the names of
// fields. It holds no content, so erasing a link or a user need not touch it.
package audit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// Act is all of an event but what it was done to. No part holds a space.
type Act struct {
	// User and Token are ids. Both are empty for what shortring does by itself.
	User  string `json:"user"`
	Token string `json:"token"`
	// Kind is that of the subjects, such as "link", and Action a verb, such as "create".
	Kind   string `json:"kind"`
	Action string `json:"action"`
	// Fields are those that an edit changed, with commas between.
	Fields string `json:"fields"`
}

// Event is one act on one or more subjects, so that a bulk call costs one row.
type Event struct {
	Act
	Subjects []string
}

// ErrDamaged means that stored or received bytes are no event.
var ErrDamaged = errors.New("an entry of the audit log is damaged")

// separators keeps a part from breaking the stored form, which would be taken for damage to the store.
var separators = strings.NewReplacer(" ", "_", "\n", "_")

// Encode returns the stored form: a line for the act, and one for each subject.
func (d Event) Encode() []byte {
	data := make([]byte, 0, 64)
	for _, part := range [...]string{d.User, d.Token, d.Kind, d.Action} {
		data = append(append(data, separators.Replace(part)...), ' ')
	}
	data = append(data, separators.Replace(d.Fields)...)
	for _, subject := range d.Subjects {
		data = append(append(data, '\n'), strings.ReplaceAll(subject, "\n", " ")...)
	}
	return data
}

// Decode reads what Encode returned.
func Decode(data []byte) (Event, error) {
	lines := strings.Split(string(data), "\n")
	parts := strings.Split(lines[0], " ")
	if len(parts) != 5 || len(lines) < 2 {
		return Event{}, ErrDamaged
	}
	return Event{Act: Act{User: parts[0], Token: parts[1], Kind: parts[2], Action: parts[3], Fields: parts[4]}, Subjects: lines[1:]}, nil
}

// ID names an event in the whole cluster, and orders events by time: it is the microsecond, and then the prefix.
type ID uint64

const prefixBits = 8

// NewID returns the id of a prefix's event in a microsecond since 1970.
func NewID(micros int64, prefix byte) ID {
	return ID(max(0, micros))<<prefixBits | ID(prefix)
}

// Time returns when the event was done.
func (id ID) Time() time.Time {
	return time.UnixMicro(int64(id >> prefixBits)).UTC()
}

// Prefix returns that of the event's subjects.
func (id ID) Prefix() byte {
	return byte(id)
}

// Position is an entry's place in the log: its event, and which of that event's subjects it is about.
type Position struct {
	ID      ID  `json:"id"`
	Subject int `json:"subject"`
}

// Compare orders positions newest first.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(other.ID, p.ID), cmp.Compare(other.Subject, p.Subject))
}

// Entry is one act on one subject.
type Entry struct {
	Act
	At      Position `json:"at"`
	Subject string   `json:"subject"`
}

// Query asks for a page of entries, newest first. Every field that is set must match.
type Query struct {
	User    string `json:"user,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Action  string `json:"action,omitempty"`
	Subject string `json:"subject,omitempty"`
	// After is where the last page ended, or nil for the first. Oldest is where to stop.
	After  *Position `json:"after,omitempty"`
	Oldest ID        `json:"oldest,omitempty"`
	Limit  int       `json:"limit"`
	// Prefixes are those that the shard is asked about.
	Prefixes string `json:"prefixes"`
}

// Pick appends the event's entries that the query asks for.
func (q Query) Pick(entries []Entry, id ID, event Event) []Entry {
	if cmp.Or(q.User, event.User) != event.User || cmp.Or(q.Kind, event.Kind) != event.Kind || cmp.Or(q.Action, event.Action) != event.Action {
		return entries
	}
	for i, subject := range slices.Backward(event.Subjects) {
		if at := (Position{ID: id, Subject: i}); cmp.Or(q.Subject, subject) == subject && (q.After == nil || at.Compare(*q.After) > 0) {
			entries = append(entries, Entry{Act: event.Act, At: at, Subject: subject})
		}
	}
	return entries
}

// Page is part of the log. A search that runs out of time returns a short one, so only Next says whether the log has ended.
type Page struct {
	Entries []Entry   `json:"entries"`
	Next    *Position `json:"next"`
	// LostAt is the time before which entries may be missing, or zero if none were lost.
	LostAt time.Time `json:"lost_at,omitzero"`
}

// Merge joins pages that began at one position. It goes only as far as the one that looked least far.
func Merge(pages []Page, limit int) (merged Page) {
	for _, page := range pages {
		if page.LostAt.After(merged.LostAt) {
			merged.LostAt = page.LostAt
		}
		if merged.Entries = append(merged.Entries, page.Entries...); page.Next != nil && (merged.Next == nil || page.Next.Compare(*merged.Next) < 0) {
			merged.Next = page.Next
		}
	}
	merged.Entries = slices.DeleteFunc(merged.Entries, func(entry Entry) bool { return merged.Next != nil && entry.At.Compare(*merged.Next) > 0 })
	slices.SortFunc(merged.Entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	if limit > 0 && len(merged.Entries) > limit {
		merged.Entries, merged.Next = merged.Entries[:limit], new(merged.Entries[limit-1].At)
	}
	return merged
}
