package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

// The parts of a data folder.
const (
	logDir    = "log"
	packDir   = "pack"
	metaDir   = "meta"
	clicksDir = "clicks"

	// hasPackFile is made after the pack, and says that the folder has one.
	hasPackFile = "has-pack"

	// asideSuffix marks a store that has been replaced. It is removed once its successor is complete.
	asideSuffix = ".old"
)

// chooseLooseLimit takes the limit that was asked for, or else the one that suits the volume.
func (s *State) chooseLooseLimit() (err error) {
	asked := s.config.LooseLimit
	foldsCase := s.folder.FoldsCase()
	switch {
	case foldsCase && asked != nil && *asked != 0:
		return fmt.Errorf("%s is on a filesystem that ignores letter case, where two keys would share a file; leave out --loose-limit",
			s.folder.Path("."))
	case foldsCase:
		s.looseLimit = 0
	case asked != nil:
		s.looseLimit = *asked
	default:
		s.looseLimit, err = s.config.Volume.FileLimit()
	}
	return err
}

// openStores opens all the stores. With readOnly it needs no room on the disk.
func (s *State) openStores(readOnly bool) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.closing.Store(&closing{Context: ctx, begin: cancel})
	s.readOnly.Store(readOnly)
	s.halted.Store(nil)
	if !readOnly {
		// An older release must refuse the folder from here on, since a replay stores rows where it would not look.
		if err := s.folder.RaiseFormat(); err != nil {
			return err
		}
	}
	err = s.openLog()
	if disk.Full(err) && !readOnly {
		// Migrating the log needs room for a copy of it. Until there is room, the links are served as they are.
		return s.openStores(true)
	}
	if err != nil {
		return err
	}
	saved := s.Saved()
	s.records, err = openRecords(s.folder, fsstore.Options{
		LooseLimit: s.looseLimit, CacheBytes: s.config.CacheBytes * 3 / 4, HasRoom: s.config.Volume.HasRoomToPack,
		MustHavePack: saved.Group == "" || saved.Index > 0, ReadOnly: readOnly, Disk: s.disk, Logger: s.logger, Halted: s.noteHalt,
	})
	if err != nil {
		return err
	}
	s.indexes, err = meta.Open(s.folder.Path(metaDir), s.smallStoreOptions())
	if err != nil && !disk.Full(err) {
		s.logger.Error("the indexes cannot be opened", "cause", err)
		err = nil
	}
	s.applied.Store(saved.Index)
	s.indexesLost.Store(s.indexes == nil || s.indexes.Totals().Index < saved.Index)
	s.lacksFacets.Store(s.indexes != nil && !s.indexes.HasFacets())
	return errors.Join(err, s.clicks.open(saved.Index))
}

// smallStoreOptions returns the options of the indexes and of the tallies.
func (s *State) smallStoreOptions() disk.StoreOptions {
	return disk.StoreOptions{
		Disk: s.disk, CacheBytes: s.config.CacheBytes / 8, ReadOnly: s.readOnly.Load(), Logger: s.logger, Halted: s.noteHalt,
	}
}

// noteHalt records that a store has stopped writing, so that the supervisor takes the replica out of its group.
func (s *State) noteHalt(cause error) {
	s.halted.CompareAndSwap(nil, &cause)
	s.config.HealthChanged()
}

func (s *State) openLog() error {
	path := s.folder.Path(cmp.Or(s.config.logName, logDir))
	log, err := journal.Open(s.disk.Pebble(), path, s.readOnly.Load())
	if err != nil {
		return fmt.Errorf("open the log in %s: %w", path, err)
	}
	s.log.Store(log)
	return nil
}

// openRecords opens the tree and the pack. If options.MustHavePack is set, it refuses a folder that had a pack and
// has lost it. A new, empty pack would call every packed link absent, and its key would be given away.
func openRecords(folder *cluster.Folder, options fsstore.Options) (*fsstore.Store, error) {
	_, err := os.Stat(folder.Path(hasPackFile))
	neverHadPack := errors.Is(err, fs.ErrNotExist)
	options.MustHavePack = options.MustHavePack && !neverHadPack
	store, err := fsstore.Open(folder.Path("."), options)
	if err == nil && neverHadPack && !options.ReadOnly {
		if err := folder.WriteLine(hasPackFile, "Links are in the folder \"pack\". Never remove it."); err != nil {
			return nil, errors.Join(err, store.Close())
		}
	}
	return store, withPackRemedy(folder, err)
}

func (s *State) closeStores() (err error) {
	if s.indexes != nil {
		err = s.indexes.Close()
	}
	err = errors.Join(err, s.clicks.close())
	if s.records != nil {
		err = errors.Join(err, s.records.Close())
	}
	if log := s.Log(); log != nil {
		err = errors.Join(err, log.Close())
	}
	s.records = nil
	s.indexes = nil
	if s.halted.Load() != nil {
		// A halted store cannot flush, but nothing is lost: the log still has every entry that the store lacks.
		return nil
	}
	return err
}

// reopenStores closes the stores, sets the named ones aside, and opens all of them for writing.
func (s *State) reopenStores(setAside ...string) error {
	s.closing.Load().begin()
	s.longViews.Lock()
	defer s.longViews.Unlock()
	s.shortViews.Lock()
	defer s.shortViews.Unlock()
	if err := s.closeStores(); err != nil {
		// The log has all that the store may have lost.
		s.logger.Warn("a store did not close cleanly", "cause", err)
	}
	var err error
	for _, name := range setAside {
		err = errors.Join(err, s.setAside(name))
	}
	err = errors.Join(err, s.openStores(false))
	if err == nil && s.readOnly.Load() {
		return fmt.Errorf("%w: open the log: %w", wire.ErrFull, syscall.ENOSPC)
	}
	return err
}

// MakeWritable opens the stores anew if they are closed, read-only, or halted by a full disk.
// The caller must look at Health afterwards.
func (s *State) MakeWritable() error {
	if !s.readOnly.Load() && s.records != nil && !disk.Full(loadError(&s.halted)) {
		return nil
	}
	err := s.reopenStores()
	if isPackUnopened(err) {
		return s.awaitOtherPack(err)
	}
	return err
}

// setAside takes a store away by one rename, so that a crash never leaves half of it.
func (s *State) setAside(name string) error {
	if err := s.removeAside(name); err != nil {
		return err
	}
	path := s.folder.Path(name)
	if err := s.disk.Pebble().Rename(path, path+asideSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.syncFolder()
}

func (s *State) removeAside(name string) error {
	return s.disk.Pebble().RemoveAll(s.folder.Path(name) + asideSuffix)
}

func (s *State) syncFolder() error {
	dir, err := s.disk.Pebble().OpenDir(s.folder.Path("."))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// totals returns the counts in the indexes, or zero while those are lost.
func (s *State) totals() meta.Totals {
	if s.indexes == nil || s.indexesLost.Load() {
		return meta.Totals{}
	}
	return s.indexes.Totals()
}
