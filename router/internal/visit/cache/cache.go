// Package cache tells a visit where a key leads. It answers from memory, and asks the key's shard when it cannot.
//
// Entries are held in ristretto, which may drop, delay or reorder what it is told. So correctness never depends on
// removing an entry. Instead each key has a counter, which every change to the key raises. An entry holds the value
// that its counter had before the entry was fetched. Raising the counter therefore invalidates the entry, and also any
// fetch that was under way.
//
// Changes made by other routers arrive on a change stream. Each unbroken run of that stream has an id, and an entry
// also holds the id under which it was fetched. Once that run has ended the entry is stale: it may have missed a
// change, so it is fetched again. If its shard does not answer, a stale link is still served.
package cache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/singleflight"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// stripes is how many counters the keys of one prefix share. A change to one key also invalidates the other keys on
	// its stripe. Each prefix has its own stripes, so a shard that is down keeps its cached links whatever happens on
	// other shards.
	stripes = 1 << 14

	// absentTTL is how long the cache remembers that a key does not exist. It is short, so that a scan for unknown keys
	// does not fill the cache for long.
	absentTTL = 5 * time.Second

	// entryOverheadBytes is the size of an Entry, plus its share of ristretto's maps and counters beyond what ristretto
	// charges by itself. BenchmarkFullCache checks it.
	entryOverheadBytes = 272
	// typicalEntryBytes estimates how many entries fit, which sizes ristretto's table of frequencies.
	typicalEntryBytes = 430
)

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
	// generation is the value that the key's counter had before the entry was fetched.
	generation uint32
	streamID   uint64
}

// Key returns the key as it is stored.
func (e *Entry) Key() string {
	return e.key
}

// Absent reports whether the key has never existed.
func (e *Entry) Absent() bool {
	return e.State == ""
}

// stripe holds the counters of some keys. Every write raises writes, which entries for absent keys are checked against.
// A create does not raise edits, which cached links are checked against, because a create can only make "absent" wrong.
// With one counter, a busy day's creates would invalidate every cached link many times over.
type stripe struct {
	writes, edits atomic.Uint32
}

// Source is what the cache reads from.
type Source interface {
	// Peek reads records for a visit.
	Peek(ctx context.Context, keys []string) ([]wire.Result, error)
	// StreamID identifies the present unbroken run of a prefix's change stream. It is 0 while there is no stream.
	StreamID(prefix byte) uint64
}

// Cache is safe for concurrent use.
type Cache struct {
	source    Source
	entries   *ristretto.Cache[uint64, *Entry]
	seed      maphash.Seed
	stripes   [128]atomic.Pointer[[stripes]stripe] // The index is the prefix.
	flights   singleflight.Group
	deadlines deadlines

	hits, misses prometheus.Counter
}

// New returns a cache that holds about maxBytes.
func New(source Source, maxBytes int64, metrics prometheus.Registerer) (*Cache, error) {
	entries, err := ristretto.NewCache(&ristretto.Config[uint64, *Entry]{
		MaxCost:     maxBytes,
		NumCounters: 1000 + 8*maxBytes/typicalEntryBytes,
		BufferItems: 1024, // With the usual batches of 64 hits, ristretto's policy goroutine wakes too often.
		KeyToHash:   func(hash uint64) (uint64, uint64) { return hash, 0 },
	})
	if err != nil {
		return nil, fmt.Errorf("make the cache: %w", err)
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Cache{
		source: source, entries: entries, seed: maphash.MakeSeed(),
		hits:   counter("shortring_cache_hits_total", "Keys that the router's cache answered."),
		misses: counter("shortring_cache_misses_total", "Keys that had to be fetched from a shard."),
	}, nil
}

// Peek returns the key's entry, or nil if it must be fetched. It does no I/O and
// allocates nothing.
func (c *Cache) Peek(key []byte) *Entry {
	hash := maphash.Bytes(c.seed, key)
	entry, _ := c.entries.Get(hash)
	if !c.fresh(entry, key, hash) {
		return nil
	}
	c.hits.Inc()
	return entry
}

// fresh reports whether an entry is valid, and its change stream has run without a break since it was fetched.
func (c *Cache) fresh(entry *Entry, key []byte, hash uint64) bool {
	return c.valid(entry, key, hash) && entry.streamID != 0 && entry.streamID == c.source.StreamID(ring.Prefix(entry.key))
}

// valid reports whether an entry belongs to this key and has not been invalidated. A valid entry may still be stale.
func (c *Cache) valid(entry *Entry, key []byte, hash uint64) bool {
	switch {
	case entry == nil || entry.key != string(key):
		return false
	case entry.Absent():
		return c.stripe(entry.key, hash).writes.Load() == entry.generation
	}
	return c.stripe(entry.key, hash).edits.Load() == entry.generation
}

func (c *Cache) stripe(key string, hash uint64) *stripe {
	table := &c.stripes[ring.Prefix(key)]
	if table.Load() == nil {
		table.CompareAndSwap(nil, new([stripes]stripe))
	}
	return &table.Load()[hash%stripes]
}

// Fetch reads a key from its shard, and caches the entry. Concurrent callers share one request, unless the key has
// changed since that request began. If the shard does not answer, Fetch returns a stale link if it has one.
func (c *Cache) Fetch(key string) (*Entry, error) {
	c.misses.Inc()
	hash := maphash.String(c.seed, key)
	stripe := c.stripe(key, hash)
	writes := stripe.writes.Load()
	edits := stripe.edits.Load()
	streamID := c.source.StreamID(ring.Prefix(key))
	flight := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(make([]byte, 0, 32), writes), streamID)

	shared, err, _ := c.flights.Do(string(append(flight, key...)), func() (any, error) {
		record, err := c.read(c.deadlines.next(), key)
		location, plan := record.Plan()
		entry := &Entry{
			key: key, State: record.StateForVisits(), Expires: record.Expires, Options: plan, generation: edits, streamID: streamID,
		}
		var ttl time.Duration
		switch {
		case errors.Is(err, wire.ErrAbsent):
			entry.generation = writes
			ttl = absentTTL
		case err != nil:
			return nil, err
		case entry.State == link.Active:
			text := key + location // A hit reads both, so they are put side by side in memory.
			entry.key, entry.Location = text[:len(key)], text[len(key):]
		}
		c.entries.SetWithTTL(hash, entry, int64(entryOverheadBytes+len(key)+len(entry.Location)+plan.Bytes()), ttl)
		return entry, nil
	})
	if err != nil {
		if stale := c.stale(key, hash); stale != nil {
			return stale, nil
		}
	}
	entry, _ := shared.(*Entry)
	return entry, err
}

// read fetches the fields of a key's record that a visit needs.
func (c *Cache) read(ctx context.Context, key string) (link.Record, error) {
	results, err := c.source.Peek(ctx, []string{key})
	if err != nil {
		return link.Record{}, err
	}
	if results[0].Err != nil {
		return link.Record{}, results[0].Err
	}
	return link.DecodeForVisit(key, results[0].Data)
}

// stale returns a link that may be served while its shard does not answer, or nil.
func (c *Cache) stale(key string, hash uint64) *Entry {
	held, _ := c.entries.Get(hash)
	if c.valid(held, []byte(key), hash) && !held.Absent() {
		return held
	}
	return nil
}

// Invalidate forgets what was known of a key before the key reached this revision.
func (c *Cache) Invalidate(key string, revision uint64) {
	stripe := c.stripe(key, maphash.String(c.seed, key))
	if revision != 1 {
		stripe.edits.Add(1)
	}
	stripe.writes.Add(1)
}

// Close stops the cache. No other call may be under way.
func (c *Cache) Close() {
	c.entries.Close()
}
