package shard

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// writesPerWorker is the least work that is worth another goroutine.
const writesPerWorker = 8

// machine applies the log to the store, to meta and to the tallies.
type machine struct {
	*stores
	catalog *cluster.Copy
	feed    *changeFeed
	// judgeTallies returns nil for a failure that need not stop the log.
	judgeTallies func(error) error
	// applying is held for each entry. Whoever else takes it sees the store and meta agree.
	applying sync.Mutex
	// aheadUntil is the last entry whose records may be in the store before it is applied.
	aheadUntil atomic.Uint64
}

// Applied implements journal.Machine.
func (m *machine) Applied() uint64 {
	return m.applied.Load()
}

// Apply implements journal.Machine.
func (m *machine) Apply(index uint64, entry []byte) error {
	m.applying.Lock()
	defer m.applying.Unlock()
	if err := m.whyHalted(); err != nil {
		return err
	}
	work, err := decodeCommands(entry)
	if err == nil {
		if err = m.writeAll(work, index <= m.aheadUntil.Load()); err == nil {
			err = m.adoptCatalog(work.changes)
		}
		// Announced even if a write fails, since others of the entry may have been made.
		m.announce(work.changes)
	}
	if err == nil && !m.metaLost.Load() {
		err = m.meta.Apply(index, work.changes)
	}
	if err == nil && !m.talliesBroken.Load() {
		err = m.judgeTallies(m.tallies.Apply(index, work.tallies))
	}
	if err != nil {
		return fmt.Errorf("apply log entry %d: %w", index, err)
	}
	m.applied.Store(index)
	return nil
}

// adoptCatalog puts a new catalog in force before its write is acknowledged.
func (m *machine) adoptCatalog(changes []meta.Change) error {
	for _, change := range changes {
		if change.After.Key == cluster.CatalogKey {
			catalog, err := cluster.CatalogIn(change.After)
			if err != nil {
				return err
			}
			m.catalog.Adopt(catalog)
		}
	}
	return nil
}

func (m *machine) announce(changes []meta.Change) {
	news := make([]wire.Change, 0, len(changes))
	for _, change := range changes {
		if change.After.Revision > 0 { // a key that is dropped lives on elsewhere, unchanged
			news = append(news, wire.Change{Key: change.After.Key, Revision: change.After.Revision})
		}
	}
	m.feed.publish(news)
}

// writeAll shares the files among the cores by ring, which keeps each key's writes in order.
func (m *machine) writeAll(entry work, mayBeAhead bool) error {
	changes := entry.changes
	workers := min(runtime.GOMAXPROCS(0), 1+len(changes)/writesPerWorker)
	spared := make([]bool, len(changes))
	if mayBeAhead {
		m.findAsNew(changes, spared)
	}
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			for i, change := range changes {
				var err error
				switch key := change.After.Key; {
				case ring.Of(key)%workers != worker:
				case spared[i]:
					err = m.store.Keep(key)
				default:
					err = m.write(key, entry.stored[i], entry.bulk[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// findAsNew marks the writes that the store has already. So a replay mends what a crash tore, and never takes a link back.
func (m *machine) findAsNew(changes []meta.Change, found []bool) {
	keys := make([]string, len(changes))
	for i, change := range changes {
		keys[i] = change.After.Key
	}
	m.store.GetAll(keys, func(i int, data []byte, err error) {
		found[i] = changes[i].After.Revision > 0 && isAsNew(changes[i].After, data, err)
	})
}

// write removes the key if there is no data.
func (s *stores) write(key string, data []byte, inBulk bool) error {
	switch {
	case len(data) == 0:
		return s.store.Delete(key)
	case inBulk:
		return s.store.PutPacked(key, data)
	}
	return s.store.Put(key, data)
}

// holdsAsNew reports whether an intact record of this revision or a later one is stored.
func (s *stores) holdsAsNew(record link.Record) bool {
	data, err := s.store.Get(record.Key)
	return isAsNew(record, data, err)
}

func isAsNew(record link.Record, data []byte, err error) bool {
	if err != nil {
		return false
	}
	held, err := link.Decode(record.Key, data)
	return err == nil && held.Revision >= record.Revision
}

// Checkpoint implements journal.Machine.
func (m *machine) Checkpoint() error {
	if err := m.whyHalted(); err != nil {
		return err
	}
	err := m.store.Sync()
	if !m.metaLost.Load() {
		err = errors.Join(err, m.meta.Sync())
	}
	if !m.talliesBroken.Load() {
		err = errors.Join(err, m.tallies.Sync())
	}
	return err
}
