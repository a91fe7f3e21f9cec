package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"shortring/fsstore"
	"shortring/internal/bell"
	"shortring/internal/disk"
	"shortring/internal/wire"
)

const (
	// maxDamagedKeys bounds the keys that wait to be repaired. Any others are found again by their next read.
	maxDamagedKeys = 10_000

	// pebbleLockFile is in the folder of every store that is open.
	pebbleLockFile = "LOCK"
)

// ErrDiskFull means that the replica has left its raft group until the disk has room.
var ErrDiskFull = fmt.Errorf("%w, so it only serves reads", wire.ErrFull)

// damage is what a replica has found wrong with its records and its pack.
type damage struct {
	mu sync.Mutex
	// keys holds, for each record that cannot be read, the entry that had been applied when that was found.
	keys map[string]uint64
	// inPack says that a block of the pack is damaged. A block cannot be repaired in place, so the prefix must be
	// copied from another replica, or the pack salvaged.
	inPack atomic.Bool
	// packUnopened holds the cause for as long as the pack cannot be opened at all.
	packUnopened atomic.Pointer[error]
	// leftOutOfIndexes says that the indexes were rebuilt without some records, which could not be read.
	leftOutOfIndexes atomic.Bool
	// total counts all findings of damage since the start. found is signalled at each new finding.
	total atomic.Int64
	found bell.Bell
}

// note records that a key's record is damaged, and reports whether that is news.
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

// classifyPackError turns the error of a damaged block into wire.ErrUnreadable, and notes the damage.
func (d *damage) classifyPackError(err error) error {
	if !errors.Is(err, fsstore.ErrDamaged) {
		return err
	}
	d.notePack()
	return fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
}

// foundAt returns the entry that had been applied when a key's damage was found.
func (d *damage) foundAt(key string) (applied uint64, known bool) {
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
	d.leftOutOfIndexes.Store(false)
}

// Repairs is what the replica needs in order to repair the stores from its peers.
type Repairs struct {
	state *State
}

// Repairs returns the means to repair the stores. They must stay open while it is used.
func (s *State) Repairs() Repairs {
	return Repairs{state: s}
}

// Found returns a channel that is signalled whenever damage is found.
func (r Repairs) Found() bell.Bell {
	return r.state.damage.found
}

// DamagedKeys returns the keys whose records are known to be damaged.
func (r Repairs) DamagedKeys() []string {
	return r.state.damage.all()
}

// CountFinding counts damage that the caller has found, for the metric of all findings.
func (r Repairs) CountFinding() {
	r.state.damage.total.Add(1)
}

// Record replaces a damaged record, and reports whether the record is intact afterwards. fetch returns the record
// from a replica that has applied at least the given entry, since any other might have an older revision, or else nil.
func (r Repairs) Record(key string, fetch func(leastApplied uint64) []byte) bool {
	s := r.state
	foundAt, known := s.damage.foundAt(key)
	if !known {
		foundAt = s.applied.Load()
	}
	intact := fetch(foundAt)
	// The record is looked at and replaced between two entries, so that a newer write is never undone.
	s.applying.Lock()
	defer s.applying.Unlock()
	data, err := s.records.Get(key)
	if ignore(fsstore.ErrAbsent, err) != nil || isLost(data) {
		if intact == nil || s.readOnly.Load() || s.write(key, intact, false) != nil {
			return false
		}
		s.logger.Info("a damaged record is repaired from another replica", "key", key)
	}
	s.damage.forget(key)
	return true
}

// Reindex has the indexes rebuilt if they lack records that have all been repaired since.
func (r Repairs) Reindex() {
	s := r.state
	if len(s.damage.all()) == 0 && s.damage.leftOutOfIndexes.Swap(false) {
		s.indexesLost.Store(true)
		s.config.HealthChanged()
	}
}

// NoticeRemovedStores has the indexes or the tallies replaced if their folder has been removed or emptied
// under a running node. It does nothing while the stores are being opened anew.
func (r Repairs) NoticeRemovedStores() {
	s := r.state
	if _, isReal := s.disk.(*disk.Real); !isReal || !s.shortViews.TryRLock() {
		return
	}
	defer s.shortViews.RUnlock()
	if s.indexes != nil && r.remakeIfRemoved(metaDir) && !s.indexesLost.Swap(true) {
		s.logger.Error("the indexes have been removed")
		s.damage.total.Add(1)
		s.config.HealthChanged()
	}
	if !s.clicks.hold() {
		return
	}
	defer s.clicks.release()
	if r.remakeIfRemoved(clicksDir) {
		s.clicks.noteDamage(errors.New("their folder has been removed or emptied"))
	}
}

// remakeIfRemoved reports whether the folder of an open store has been removed or emptied, and makes it again.
func (r Repairs) remakeIfRemoved(name string) bool {
	dir := r.state.folder.Path(name)
	if _, err := os.Stat(filepath.Join(dir, pebbleLockFile)); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	// Without a directory, the next flush would fail and halt the replica before the store is replaced.
	_ = os.Mkdir(dir, 0o750) // It may still be there.
	return true
}
