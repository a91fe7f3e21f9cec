// Package cache answers "where does this key lead" from memory, and asks the
// shard when it cannot.
//
// ristretto may drop, delay or reorder what it is told, so nothing is ever
// removed from it to make it right. Instead each entry carries the value that a
// counter had before the entry was fetched, and a change moves the counter on.
// That voids the entry, and any fetch that was under way.
//
// Changes come from a stream, so an entry also carries the stream's epoch. Once
// that has ended the entry is stale: it may have missed a change, and is fetched
// again. If its shard does not answer, a stale link is still served.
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
	// stripes is how many counters the keys of one prefix share. A change to one key
	// costs the others on its stripe a fetch. Prefixes share none, so a shard that is
	// down keeps its cached links whatever happens on the others.
	stripes = 1 << 14

	// absentTTL keeps a scan for unknown keys from filling the cache for long.
	absentTTL = 5 * time.Second

	// entryOverheadBytes is the Entry, and its share of ristretto's maps and counters
	// beyond what ristretto charges itself. BenchmarkFullCache checks it.
	entryOverheadBytes = 272
	typicalEntryBytes  = 430
)

// Entry is what a visit needs to know about a key. Only its Verdict changes.
type Entry struct {
	// State is empty if the key has never existed.
	State    link.State
	Location string
	Expires  time.Time
	// Options is never nil.
	Options *link.Plan
	// Verdict is where the screen of hosts keeps its answer.
	Verdict atomic.Uint64

	key        string // ristretto keeps only a hash
	generation uint32
	epoch      uint64
}

// Key returns the key as it is stored.
func (e *Entry) Key() string {
	return e.key
}

// Absent reports whether the key has never existed.
func (e *Entry) Absent() bool {
	return e.State == ""
}

// stripe has two counters, because a create can only make "absent" wrong. With
// one, a busy day's creates would void every cached link many times over.
type stripe struct {
	writes, edits atomic.Uint32
}

// Source is what the cache reads from.
type Source interface {
	// Peek reads records for a visit.
	Peek(ctx context.Context, keys []string) ([]wire.Result, error)
	// Epoch names the unbroken run of changes that covers a prefix, or is 0.
	Epoch(prefix byte) uint64
}

// Cache is safe for concurrent use.
type Cache struct {
	source    Source
	entries   *ristretto.Cache[uint64, *Entry]
	seed      maphash.Seed
	stripes   [128]atomic.Pointer[[stripes]stripe] // by prefix
	front     front
	flights   singleflight.Group
	deadlines deadlines

	hits, misses prometheus.Counter
}

// New returns a cache that holds about maxBytes.
func New(source Source, maxBytes int64, metrics prometheus.Registerer) (*Cache, error) {
	entries, err := ristretto.NewCache(&ristretto.Config[uint64, *Entry]{
		MaxCost:     maxBytes,
		NumCounters: 1000 + 8*maxBytes/typicalEntryBytes,
		BufferItems: 1024, // hits in a batch; at the usual 64 the policy goroutine wakes too often
		KeyToHash:   func(hash uint64) (uint64, uint64) { return hash, 0 },
	})
	if err != nil {
		return nil, fmt.Errorf("make the cache: %w", err)
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Cache{
		source: source, entries: entries, front: newFront(maxBytes), seed: maphash.MakeSeed(),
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
	c.front.offer(hash, entry)
	c.hits.Inc()
	return entry
}

// Hot is a quicker Peek that finds only links which were hit lately, and not always those.
func (c *Cache) Hot(key []byte) *Entry {
	hash := maphash.Bytes(c.seed, key)
	entry := c.front.get(hash)
	if !c.fresh(entry, key, hash) {
		return nil
	}
	c.hits.Inc()
	return entry
}

func (c *Cache) fresh(entry *Entry, key []byte, hash uint64) bool {
	return c.unvoided(entry, key, hash) && entry.epoch != 0 && entry.epoch == c.source.Epoch(ring.Prefix(entry.key))
}

// unvoided reports whether the entry is this key's, and no change to it is known. It may be stale.
func (c *Cache) unvoided(entry *Entry, key []byte, hash uint64) bool {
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

// Fetch asks the shard. Callers share one request, unless the key has changed
// since that request began.
func (c *Cache) Fetch(key string) (*Entry, error) {
	c.misses.Inc()
	hash := maphash.String(c.seed, key)
	stripe := c.stripe(key, hash)
	writes, edits, epoch := stripe.writes.Load(), stripe.edits.Load(), c.source.Epoch(ring.Prefix(key))
	flight := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(make([]byte, 0, 32), writes), epoch)

	shared, err, _ := c.flights.Do(string(append(flight, key...)), func() (any, error) {
		record, err := c.read(c.deadlines.next(), key)
		entry, ttl := &Entry{key: key, State: record.StateForVisits(), Expires: record.Expires, generation: edits, epoch: epoch}, time.Duration(0)
		location, plan := record.Plan()
		switch entry.Options = plan; {
		case errors.Is(err, wire.ErrAbsent):
			entry.generation, ttl = writes, absentTTL
		case err != nil:
			return nil, err
		case entry.State == link.Active:
			text := key + location // side by side in memory, since a hit reads both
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
	for _, entry := range []*Entry{held, c.front.slot(hash).Load()} {
		if c.unvoided(entry, []byte(key), hash) && !entry.Absent() {
			return entry
		}
	}
	return nil
}

// Void is another name for Invalidate, which one test of the package shards calls.
func (c *Cache) Void(key string, revision uint64) {
	c.Invalidate(key, revision)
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
