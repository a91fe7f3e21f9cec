package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

// The parts of a data folder.
const (
	logDir    = "log"
	packDir   = "pack"
	metaDir   = "meta"
	clicksDir = "clicks"

	// packedMark is made after the pack, and says that the folder has one.
	packedMark = "has-pack"

	// asideSuffix marks a store that has been replaced, until its successor is whole.
	asideSuffix = ".old"
)

var errNotWhole = fmt.Errorf("%w: this replica has no whole copy", wire.ErrNoLeader)

// stores is a replica's log, records, indexes and tallies. The supervisor opens them anew
// when the disk has room again or one is damaged, and only while raft is stopped.
type stores struct {
	folder     *cluster.Folder
	disk       disk.Disk
	volume     volume
	looseLimit int64

	// using is held by calls, and walking by those that last until closing ends.
	using, walking sync.RWMutex
	closing        atomic.Pointer[closing]

	log      atomic.Pointer[journal.Log]
	store    *fsstore.Store
	meta     *meta.DB
	tallies  *tallies.DB
	readOnly bool

	// halted holds the cause once one of the stores has stopped writing. It stays until they are opened anew.
	halted atomic.Pointer[error]

	// applied is the last entry of the log that the stores hold.
	applied atomic.Uint64
	// metaLost says that meta is not at that entry, and is of no use until it is rebuilt.
	metaLost atomic.Bool
	// talliesBroken says that the tallies cannot be used at all, and talliesPartial that some were lost.
	talliesBroken, talliesPartial atomic.Bool
}

type closing struct {
	context.Context
	begin context.CancelFunc
}

func newStores(config Config) *stores {
	s := &stores{folder: config.Folder, disk: config.disk, volume: volume{dir: config.Folder.Path("."), reserveBytes: config.ReserveBytes}}
	if s.disk == nil {
		s.disk = &disk.Real{}
	}
	return s
}

// state returns what the replica last saved of itself.
func (s *stores) state() journal.State {
	return s.log.Load().State()
}

// use keeps the stores open until release. It fails if they may not be read.
func (s *stores) use() (release func(), err error) {
	s.using.RLock()
	if s.store == nil || !s.state().Whole {
		s.using.RUnlock()
		return nil, errNotWhole
	}
	return s.using.RUnlock, nil
}

// useAtLength is use for a call that takes long, and must end with the context that it is given.
func (s *stores) useAtLength(ctx context.Context) (_ context.Context, release func(), err error) {
	s.walking.RLock()
	if s.store == nil || !s.state().Whole {
		s.walking.RUnlock()
		return nil, nil, errNotWhole
	}
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(s.closing.Load(), cancel)
	return ctx, func() { unlink(); cancel(); s.walking.RUnlock() }, nil
}

// openStores needs no room on the disk if it is readOnly.
func (s *replica) openStores(readOnly bool) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.closing.Store(&closing{Context: ctx, begin: cancel})
	s.readOnly = readOnly
	s.halted.Store(nil)
	if err := s.openLog(); err != nil {
		return err
	}
	state := s.state()
	if s.store, err = openStore(s.folder, fsstore.Options{
		LooseLimit: s.looseLimit, CacheBytes: s.config.CacheBytes * 3 / 4, HasRoom: s.volume.hasRoomToPack,
		MustHavePack: state.Group == "" || state.Index > 0, ReadOnly: readOnly, Disk: s.disk, Logger: s.logger, Halted: s.noteHalt,
	}); err != nil {
		return err
	}
	s.meta, err = meta.Open(s.folder.Path(metaDir), s.storeOptions())
	if err != nil && !disk.Full(err) {
		s.logger.Error("the indexes cannot be opened", "cause", err)
		err = nil
	}
	s.applied.Store(state.Index)
	s.metaLost.Store(s.meta == nil || s.meta.Totals().Index < state.Index)
	return errors.Join(err, s.openTallies(state.Index))
}

// storeOptions returns the options of the indexes and of the tallies.
func (s *replica) storeOptions() disk.StoreOptions {
	return disk.StoreOptions{Disk: s.disk, CacheBytes: s.config.CacheBytes / 8, ReadOnly: s.readOnly, Logger: s.logger, Halted: s.noteHalt}
}

// noteHalt has the supervisor take the replica out of its group.
func (s *replica) noteHalt(cause error) {
	s.halted.CompareAndSwap(nil, &cause)
	s.reconsider.Ring()
}

// whyHalted returns nil unless one of the stores has stopped writing.
func (s *stores) whyHalted() error {
	if cause := s.halted.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (s *replica) openLog() error {
	open := s.config.openLog
	if open == nil {
		open = journal.OpenStore
	}
	store, err := open(s.folder.Path(logDir), s.readOnly)
	if err != nil {
		return fmt.Errorf("open the log in %s: %w", s.folder.Path(logDir), err)
	}
	log, err := journal.ReadLog(store)
	if err == nil {
		s.log.Store(log)
	}
	return err
}

// openStore refuses a folder that has lost its pack, if options.MustHavePack is set and
// it ever had one. A new, empty one would call every packed link absent, and give its key away.
func openStore(folder *cluster.Folder, options fsstore.Options) (*fsstore.Store, error) {
	_, err := os.Stat(folder.Path(packedMark))
	unmarked := errors.Is(err, fs.ErrNotExist)
	options.MustHavePack = options.MustHavePack && !unmarked
	store, err := fsstore.Open(folder.Path("."), options)
	if err == nil && unmarked && !options.ReadOnly {
		if err := folder.WriteLine(packedMark, "Links are in the folder \"pack\". Never remove it."); err != nil {
			return nil, errors.Join(err, store.Close())
		}
	}
	return store, withPackRemedy(folder, err)
}

func (s *stores) closeStores() (err error) {
	if s.meta != nil {
		err = s.meta.Close()
	}
	if s.tallies != nil {
		err = errors.Join(err, s.tallies.Close())
	}
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	if log := s.log.Load(); log != nil {
		err = errors.Join(err, log.Close())
	}
	s.store, s.meta, s.tallies = nil, nil, nil
	if s.whyHalted() != nil {
		return nil // nothing is lost by that: the log has not been cut past what the stores lack
	}
	return err
}

// reopenStores closes the stores, sets some of them aside, and opens them for writing.
func (s *replica) reopenStores(setAside ...string) error {
	s.closing.Load().begin()
	s.walking.Lock()
	defer s.walking.Unlock()
	s.using.Lock()
	defer s.using.Unlock()
	if err := s.closeStores(); err != nil {
		s.logger.Warn("a store did not close cleanly", "cause", err) // the log has all that it may have lost
	}
	var err error
	for _, name := range setAside {
		err = errors.Join(err, s.setAside(name))
	}
	return errors.Join(err, s.openStores(false))
}

// setAside takes a store away at one stroke, so that a crash never leaves half of it.
func (s *stores) setAside(name string) error {
	on, path := s.disk.Pebble(), s.folder.Path(name)
	if err := s.removeAside(name); err != nil {
		return err
	}
	if err := on.Rename(path, path+asideSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.syncFolder()
}

func (s *stores) syncFolder() error {
	parent, err := s.disk.Pebble().OpenDir(s.folder.Path("."))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func (s *stores) removeAside(name string) error {
	return s.disk.Pebble().RemoveAll(s.folder.Path(name) + asideSuffix)
}

// totals is zero while meta is lost. The stores must be in use.
func (s *stores) totals() meta.Totals {
	if s.meta == nil || s.metaLost.Load() {
		return meta.Totals{}
	}
	return s.meta.Totals()
}

// talliesIndex is 0 while they are broken. The stores must be in use.
func (s *stores) talliesIndex() uint64 {
	if s.talliesBroken.Load() {
		return 0
	}
	return s.tallies.State().Index
}
