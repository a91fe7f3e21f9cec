// Package cache tells a visit where a key leads. It answers from memory, and asks the key's shard when it cannot.
//
// The cache has two tiers. The first is ristretto, which holds entries that are ready to use: hot links, links with
// options or an expiry, and absent keys. Behind it, the flat tier holds every link that was fetched, as compact bytes.
//
// ristretto may drop, delay or reorder what it is told. So correctness never depends on removing an entry. Instead each
// key has a counter, which every change to the key raises. In either tier, an entry holds the value that its counter
// had before the entry was fetched. Raising the counter therefore invalidates the entry, and also any fetch that was
// under way.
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

	// ristretto gets one byte in readyShare of the cache's size, and the flat tier gets the rest. In 64 MiB, ristretto
	// then has room for about 17,000 hot links.
	readyShare = 8
	// typicalEntryBytes estimates how many entries fit in ristretto, which sizes its table of frequencies.
	typicalEntryBytes = 480
)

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
	flat      *flat
	seed      maphash.Seed
	stripes   [128]atomic.Pointer[[stripes]stripe] // The index is the prefix.
	flights   singleflight.Group
	deadlines deadlines

	hits, misses prometheus.Counter
}

// New returns a cache that takes at most about maxBytes.
func New(source Source, maxBytes int64, metrics prometheus.Registerer) (*Cache, error) {
	readyBytes := maxBytes / readyShare
	entries, err := ristretto.NewCache(&ristretto.Config[uint64, *Entry]{
		MaxCost:     readyBytes,
		NumCounters: 1000 + 8*readyBytes/typicalEntryBytes,
		BufferItems: 1024, // With the usual batches of 64 hits, ristretto's policy goroutine wakes too often.
		KeyToHash:   func(hash uint64) (uint64, uint64) { return hash, 0 },
	})
	if err != nil {
		return nil, fmt.Errorf("make the cache: %w", err)
	}
	seed := maphash.MakeSeed()
	behind, err := newFlat(int(maxBytes-readyBytes), func(key []byte) uint64 { return maphash.Bytes(seed, key) })
	if err != nil {
		entries.Close()
		return nil, fmt.Errorf("make the cache: %w", err)
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Cache{
		source: source, entries: entries, flat: behind, seed: seed,
		hits:   counter("shortring_cache_hits_total", "Keys that the router's cache answered."),
		misses: counter("shortring_cache_misses_total", "Keys that had to be fetched from a shard."),
	}, nil
}

// Peek returns the key's entry, or nil if it must be fetched. It does no I/O. For a hot link it allocates nothing.
func (c *Cache) Peek(key []byte) *Entry {
	hash := maphash.Bytes(c.seed, key)
	ready, _ := c.entries.Get(hash)
	if c.fresh(ready, key, hash) {
		c.hits.Inc()
		return ready
	}
	held, hot, found := c.flat.segment(hash).get(hash, key)
	if !found {
		return nil
	}
	entry := held.entry()
	if !c.fresh(entry, key, hash) {
		return nil
	}
	if hot {
		c.entries.Set(hash, entry, entry.bytes())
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
		data, err := c.read(key)
		if errors.Is(err, wire.ErrAbsent) {
			return c.keepAbsent(key, hash, stamp{generation: writes, streamID: streamID}), nil
		}
		if err != nil {
			return nil, err
		}
		return c.keepRecord(key, hash, data, stamp{generation: edits, streamID: streamID})
	})
	if err != nil {
		if stale := c.stale([]byte(key), hash); stale != nil {
			return stale, nil
		}
	}
	entry, _ := shared.(*Entry)
	return entry, err
}

// read fetches a key's stored record.
func (c *Cache) read(key string) ([]byte, error) {
	results, err := c.source.Peek(c.deadlines.next(), []string{key})
	if err != nil {
		return nil, err
	}
	return results[0].Data, results[0].Err
}

// keepAbsent caches that a key does not exist. Only ristretto holds that, since only it enforces absentTTL.
func (c *Cache) keepAbsent(key string, hash uint64, fetched stamp) *Entry {
	entry := &Entry{key: key, Options: link.NoPlan, stamp: fetched}
	c.flat.segment(hash).remove(hash, []byte(key)) // After a restore from a backup, a cached link may be gone.
	c.entries.SetWithTTL(hash, entry, entry.bytes(), absentTTL)
	return entry
}

// keepRecord caches a key's stored record, and returns its entry.
func (c *Cache) keepRecord(key string, hash uint64, data []byte, fetched stamp) (*Entry, error) {
	entry, err := decodeEntry(key, data, fetched)
	if err != nil {
		return nil, err
	}
	kept := entry.item(data)
	c.flat.segment(hash).put(hash, kept)
	// A plain link has to become hot first, which keeps ristretto's work out of most misses. But an older entry in
	// ristretto must be replaced, or it could outlive this one and be served as stale. Unlike Get, GetTTL counts no hit.
	if _, hasOlder := c.entries.GetTTL(hash); hasOlder || !kept.plain {
		c.entries.Set(hash, entry, entry.bytes())
	}
	return entry, nil
}

// stale returns a link that may be served while its shard does not answer, or nil. It prefers the flat tier, which has
// the latest fetch.
func (c *Cache) stale(key []byte, hash uint64) *Entry {
	if held, _, found := c.flat.segment(hash).get(hash, key); found {
		if entry := held.entry(); c.valid(entry, key, hash) {
			return entry
		}
	}
	ready, _ := c.entries.Get(hash)
	if c.valid(ready, key, hash) && !ready.Absent() {
		return ready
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

// Close stops the cache, and frees its memory. No other call may be under way.
func (c *Cache) Close() {
	c.entries.Close()
	c.flat.close()
}
