package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shortring/fsstore"
	"shortring/internal/bell"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// maxDamagedKeys bounds the keys that wait to be mended. Others are found again by the next read.
	maxDamagedKeys = 10_000

	mendRetryInterval = 2 * time.Second
	mendTimeout       = 2 * time.Second

	// pebbleLockFile is in the folder of every store that is open.
	pebbleLockFile = "LOCK"
)

// damage is what a replica has found wrong with its stores.
type damage struct {
	mu sync.Mutex
	// keys holds, for each record that cannot be read, the entry that had been applied when that was found.
	keys map[string]uint64
	// inPack calls for a pull, since a block cannot be mended in place.
	inPack, inLog atomic.Bool
	// unopened holds the cause for as long as the pack cannot be opened at all.
	unopened atomic.Pointer[error]
	// leftOut says that the indexes were rebuilt without some records, which could not be read.
	leftOut atomic.Bool
	// total counts all findings since the start.
	total atomic.Int64
	found bell.Bell
}

// note reports whether the key's damage is news.
func (d *damage) note(key string, applied uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.keys[key]; known || len(d.keys) >= maxDamagedKeys {
		return false
	}
	if d.keys == nil {
		d.keys = map[string]uint64{}
	}
	d.keys[key] = applied
	d.total.Add(1)
	d.found.Ring()
	return true
}

func (d *damage) notePack() {
	if !d.inPack.Swap(true) {
		d.total.Add(1)
		d.found.Ring()
	}
}

func (d *damage) since(key string) (applied uint64, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	applied, known = d.keys[key]
	return applied, known
}

func (d *damage) forget(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.keys, key)
}

func (d *damage) all() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.keys))
}

func (d *damage) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keys = nil
	d.inPack.Store(false)
	d.leftOut.Store(false)
}

// checkStoresAreThere has the indexes or the tallies replaced if their folder has been removed or emptied under a running node.
func (s *replica) checkStoresAreThere() {
	if _, isReal := s.disk.(*disk.Real); !isReal || !s.using.TryRLock() {
		return
	}
	defer s.using.RUnlock()
	if s.meta != nil {
		s.checkIsThere(metaDir, &s.metaLost, "the indexes have been removed")
	}
	if s.tallies != nil {
		s.checkIsThere(clicksDir, &s.talliesBroken, "the click tallies have been removed")
	}
}

func (s *replica) checkIsThere(name string, lost *atomic.Bool, complaint string) {
	if _, err := os.Stat(filepath.Join(s.folder.Path(name), pebbleLockFile)); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if !lost.Swap(true) {
		s.logger.Error(complaint)
		s.damage.total.Add(1)
		s.reconsider.Ring()
	}
	// Without a directory, the next flush would fail and halt the replica before the store is replaced.
	_ = os.Mkdir(s.folder.Path(name), 0o750) // it may be there
}

// keepMending mends each record that a read or the scrub has found damaged, for as long as that takes.
func (s *replica) keepMending(ctx context.Context) {
	for s.awaitBegun(ctx) && ctx.Err() == nil {
		var retry <-chan time.Time
		if s.damage.inPack.Load() || s.talliesPartial.Load() {
			s.reconsider.Ring()
			retry = time.After(mendRetryInterval)
		}
		if keys := s.damage.all(); len(keys) > 0 && !s.damage.inPack.Load() {
			sources := s.sources(ctx)
			for _, key := range keys {
				s.mendFrom(ctx, sources, key)
			}
			retry = time.After(mendRetryInterval)
		}
		if len(s.damage.all()) == 0 && s.damage.leftOut.Swap(false) {
			s.metaLost.Store(true) // so that the mended links return to lists and counts
			s.reconsider.Ring()
		}
		select {
		case <-ctx.Done():
		case <-s.damage.found:
		case <-retry:
		}
	}
}

// mend reports whether a record that was found damaged is so no more.
func (s *replica) mend(ctx context.Context, key string) bool {
	return !s.damage.inPack.Load() && s.mendFrom(ctx, s.sources(ctx), key)
}

func (s *replica) mendFrom(ctx context.Context, sources []wire.Report, key string) bool {
	since, known := s.damage.since(key)
	if !known {
		since = s.applied.Load()
	}
	var intact []byte
	for _, source := range sources {
		// A replica that is not as far might have an older revision.
		if intact == nil && source.Applied >= since {
			intact = s.fetchIntact(ctx, source.Node, key)
		}
	}
	// Between two entries, so that a newer write is not undone.
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	if data, err := s.store.Get(key); err != nil && !errors.Is(err, fsstore.ErrAbsent) || isLost(data) {
		if intact == nil || s.readOnly || s.write(key, intact, false) != nil {
			return false
		}
		s.logger.Info("a damaged record is mended from another replica", "key", key)
	}
	s.damage.forget(key)
	return true
}

func (s *replica) fetchIntact(ctx context.Context, node, key string) []byte {
	ctx, cancel := context.WithTimeout(ctx, mendTimeout)
	defer cancel()
	results, err := s.nodes.Shard(node).Peek(ctx, []string{key})
	if err != nil || results[0].Err != nil {
		return nil
	}
	if _, err := link.Decode(key, results[0].Data); err != nil {
		return nil
	}
	return results[0].Data
}

// mendLog takes the entries that are damaged from other replicas. Meanwhile the stores are served as they are.
func (s *replica) mendLog(cause error) error {
	if !s.damage.inLog.Swap(true) {
		s.damage.total.Add(1)
		s.logger.Error("the log is damaged", "cause", cause)
	}
	err := s.log.Load().Mend(s.running, s.network, s.others())
	switch {
	case err == nil:
		s.damage.inLog.Store(false)
		s.logger.Info("the damaged log is mended")
		pause(s.running, steerInterval) // so that damage which a scan cannot see does not make this spin
	case len(s.others()) == 0:
		return stopped{fmt.Errorf("%w; see: shortring recover --help", err)}
	}
	return err
}
