package cache

import (
	"strings"
	"sync/atomic"
	"time"

	"shortring/internal/link"
)

// entryOverheadBytes is the size of an Entry, plus its share of ristretto's maps and counters beyond what ristretto
// charges by itself. BenchmarkFullCache checks it.
const entryOverheadBytes = 320

// Entry is what a visit needs to know about a key. Only its Verdict changes.
type Entry struct {
	// State is empty if the key has never existed.
	State    link.State
	Location string
	Expires  time.Time
	// Options is never nil.
	Options *link.Plan
	// Verdict is where blocks.Screen remembers whether the link is blocked.
	Verdict atomic.Uint64

	// key tells apart two keys with the same hash, since ristretto keeps only the hash.
	key string
	// clickKey is nil unless the link was made under a reclaimed alias.
	clickKey *string
	stamp
}

// stamp says when a key was fetched.
type stamp struct {
	// generation is the value that the key's counter had before the fetch.
	generation uint32
	// streamID is the id that the prefix's change stream had before the fetch.
	streamID uint64
}

// decodeEntry makes the entry for a key's stored record.
func decodeEntry(key string, data []byte, fetched stamp) (*Entry, error) {
	record, err := link.DecodeForVisit(key, data)
	if err != nil {
		return nil, err
	}
	location, plan := record.Plan()
	entry := &Entry{key: key, State: record.StateForVisits(), Expires: record.Expires, Options: plan, stamp: fetched}
	if entry.State == link.Active {
		entry.Location = location
	}
	if start := record.ClickStart(); start != 0 {
		entry.clickKey = new(start.Key(key))
	}
	return entry, nil
}

// entry makes the entry for an item of the flat tier.
func (it item) entry() *Entry {
	if it.plain {
		return &Entry{key: it.key, State: link.Active, Location: it.value, Options: link.NoPlan, stamp: it.stamp}
	}
	// The key is copied so that the entry does not keep the whole record in memory. Only a record that has been
	// decoded once is put in the tier, so decoding cannot fail here.
	entry, _ := decodeEntry(strings.Clone(it.key), []byte(it.value), it.stamp)
	return entry
}

// item returns what the flat tier keeps for the entry, which was decoded from this stored record.
func (e *Entry) item(data []byte) item {
	if e.State == link.Active && e.Options == link.NoPlan && e.Expires.IsZero() && e.clickKey == nil {
		return item{key: e.key, stamp: e.stamp, plain: true, value: e.Location}
	}
	return item{key: e.key, stamp: e.stamp, value: string(data)}
}

// Key returns the key as it is stored.
func (e *Entry) Key() string {
	return e.key
}

// ClickKey returns the key under which the link's clicks are counted.
func (e *Entry) ClickKey() string {
	if e.clickKey != nil {
		return *e.clickKey
	}
	return e.key
}

// Absent reports whether the key has never existed.
func (e *Entry) Absent() bool {
	return e.State == ""
}

// bytes returns about how much memory the entry takes in ristretto.
func (e *Entry) bytes() int64 {
	return int64(entryOverheadBytes + len(e.key) + len(e.Location) + e.Options.Bytes())
}
