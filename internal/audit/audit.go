// Package audit holds the events and the entries of the audit log, and pages through them. It does no I/O.
//
// An event says who did what to which things, by ids, keys and the names of fields. It holds no content, so erasing a
// link or a user does not have to change it.
package audit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// Act is an event without its subjects: who did what to which kind of thing. None of its fields holds a space.
type Act struct {
	// User and Token are ids. Both are empty for what shortring does by itself. For a sign-in through a provider,
	// which has no token, Token is the id of the session.
	User  string `json:"user"`
	Token string `json:"token"`
	// Kind is the kind of the subjects, such as "link". Action is a verb, such as "create".
	Kind   string `json:"kind"`
	Action string `json:"action"`
	// Fields names the fields that an edit changed, with commas between them. It may end with the mark of WithAllow,
	// so read it with SplitFields.
	Fields string `json:"fields"`
}

// Event is one act on one or more subjects. So a bulk call takes only one row, however many links it changes.
type Event struct {
	Act
	Subjects []string
}

// ErrDamaged means that stored or received bytes are not an event.
var ErrDamaged = errors.New("an entry of the audit log is damaged")

// separators replaces the characters that separate the parts of the stored form. A field that held one would make its
// event unreadable, which would be taken for damage to the store.
var separators = strings.NewReplacer(" ", "_", "\n", "_")

// Encode returns the stored form: a line for the act, and one for each subject.
func (e Event) Encode() []byte {
	data := make([]byte, 0, 64)
	for _, part := range [...]string{e.User, e.Token, e.Kind, e.Action} {
		data = append(append(data, separators.Replace(part)...), ' ')
	}
	data = append(data, separators.Replace(e.Fields)...)
	for _, subject := range e.Subjects {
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

// ID identifies an event in the cluster, and orders events by time. Its high bits are the microsecond, and its low
// byte is the prefix.
type ID uint64

const prefixBits = 8

// NewID returns the id of a prefix's event in a microsecond since 1970.
func NewID(micros int64, prefix byte) ID {
	return ID(max(0, micros))<<prefixBits | ID(prefix)
}

// Time returns when the event happened.
func (id ID) Time() time.Time {
	return time.UnixMicro(int64(id >> prefixBits)).UTC()
}

// Prefix returns the prefix of the event's subjects.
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

// Entry is one act on one subject. The log shows an event as one entry for each of its subjects.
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
	// After is where the last page ended, or nil for the first page. Oldest is the id of the oldest event that is
	// wanted.
	After  *Position `json:"after,omitempty"`
	Oldest ID        `json:"oldest,omitempty"`
	Limit  int       `json:"limit"`
	// Prefixes holds the prefixes whose events the shard is asked for.
	Prefixes string `json:"prefixes"`
}

// Pick appends the event's entries that the query asks for.
func (q Query) Pick(entries []Entry, id ID, event Event) []Entry {
	if !matches(q.User, event.User) || !matches(q.Kind, event.Kind) || !matches(q.Action, event.Action) {
		return entries
	}
	for i, subject := range slices.Backward(event.Subjects) {
		at := Position{ID: id, Subject: i}
		if matches(q.Subject, subject) && (q.After == nil || at.Compare(*q.After) > 0) {
			entries = append(entries, Entry{Act: event.Act, At: at, Subject: subject})
		}
	}
	return entries
}

// matches reports whether a value passes a filter. An empty filter lets every value pass.
func matches(filter, value string) bool {
	return filter == "" || filter == value
}

// Page is part of the log. A search that runs out of time returns a short page, so only a nil Next means that the log
// has ended.
type Page struct {
	Entries []Entry   `json:"entries"`
	Next    *Position `json:"next"`
	// LostAt is the time before which entries may be missing, or zero if none were lost.
	LostAt time.Time `json:"lost_at,omitzero"`
}

// Merge joins the pages of several shards that began at the same position. The result ends where the page that looked
// least far ended, since that page's shard may have entries just beyond.
func Merge(pages []Page, limit int) (merged Page) {
	for _, page := range pages {
		if page.LostAt.After(merged.LostAt) {
			merged.LostAt = page.LostAt
		}
		merged.Entries = append(merged.Entries, page.Entries...)
		if page.Next != nil && (merged.Next == nil || page.Next.Compare(*merged.Next) < 0) {
			merged.Next = page.Next
		}
	}
	isPastTheEnd := func(entry Entry) bool { return merged.Next != nil && entry.At.Compare(*merged.Next) > 0 }
	merged.Entries = slices.DeleteFunc(merged.Entries, isPastTheEnd)
	slices.SortFunc(merged.Entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	if limit > 0 && len(merged.Entries) > limit {
		merged.Entries = merged.Entries[:limit]
		merged.Next = new(merged.Entries[limit-1].At)
	}
	return merged
}
