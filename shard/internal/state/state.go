// Package state owns everything that a replica stores: its log, its records, the rows of tables, its indexes and its
// click tallies. It applies the log to the stores, answers reads, finds damage, and makes and takes dumps. It knows
// nothing of raft's elections or of other nodes. DESIGN.md in the folder shard gives the reasons.
//
// Anyone may read through a View, which keeps the stores open until it is closed. The methods that open the stores
// anew or replace their content belong to one goroutine, the replica's supervisor, and need raft to be stopped.
//
// Locks are taken in this order: longViews, shortViews, applying.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shortring/fsstore"
	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/volume"
)

// Config is what a State needs.
type Config struct {
	Folder  *cluster.Folder
	Catalog *cluster.Copy
	Volume  *volume.Volume
	Logger  *slog.Logger
	// LooseLimit is how many links may be files, or fsstore.NeverPack. If it is nil, the size of the volume decides.
	LooseLimit *int64
	// CacheBytes bounds the memory for blocks of the pack, the indexes and the tallies.
	CacheBytes int64
	// Now returns the current time. It says when clicks or rows were found to be lost, and which days are over.
	Now func() time.Time

	// Publish, if set, is called with the records that each log entry changes. It must not block.
	Publish func([]wire.Change)
	// HealthChanged, if set, is called when Health may have changed so that the supervisor must act. It must not block.
	HealthChanged func()

	// forceReadOnly has an offline command open the stores for reading only, even if the disk has room.
	forceReadOnly bool

	// logName, if set, names the folder of a salvaged copy that is opened in place of the log.
	logName string

	// StepTime is set only by tests, which make the steps of long queries short.
	StepTime time.Duration
	// Disk is set only by tests, which put a disk here that can lose power.
	Disk disk.Disk
}

// State holds a replica's log and stores, and applies log entries to the stores. It implements journal.Machine.
type State struct {
	config     Config
	folder     *cluster.Folder
	catalog    *cluster.Copy
	logger     *slog.Logger
	disk       disk.Disk
	node       string
	prefix     byte
	looseLimit int64

	// Each View holds one of these for reading. The stores are closed only with both held for writing.
	longViews, shortViews sync.RWMutex
	// closing ends the contexts of the long views when the stores are about to be closed.
	closing atomic.Pointer[closing]

	log atomic.Pointer[journal.Log]
	// records stores the links' records, and the rows of tables too. It is nil while the stores are closed.
	records *fsstore.Store
	// indexes stores the indexes and counts of the links. It is nil if that store could not be opened.
	indexes *meta.DB
	clicks  clickStore

	// applying is held while an entry is applied. Whoever else holds it sees all the stores at the same entry.
	applying sync.Mutex
	// applied is the last entry of the log that the stores hold.
	applied atomic.Uint64
	// aheadUntil is the last log entry whose records may be in the store before the entry is applied, as after a crash
	// or a copy from another replica.
	aheadUntil atomic.Uint64
	// tail is what the log held when raft was last stopped.
	tail atomic.Pointer[journal.Tail]

	readOnly atomic.Bool
	// halted holds the cause once one of the stores has stopped writing. It stays until they are opened anew.
	halted atomic.Pointer[error]
	// indexesLost says that the indexes are not at the applied entry, and are of no use until they are rebuilt.
	indexesLost atomic.Bool
	// lacksFacets says that the indexes are of format 1, and that the migration has yet to add the facets.
	lacksFacets atomic.Bool
	damage      damage
	backlog     backlog

	mirrorHistory mirrorHistory
	migration     migration
	pulled        pullProgress
	parked        parkedJobs
}

type closing struct {
	context.Context
	begin context.CancelFunc
}

// New returns a state whose stores are not open yet. The folder must have the identity of a shard.
func New(config Config) *State {
	if config.Publish == nil {
		config.Publish = func([]wire.Change) {}
	}
	if config.HealthChanged == nil {
		config.HealthChanged = func() {}
	}
	identity := config.Folder.Identity
	s := &State{
		config: config, folder: config.Folder, catalog: config.Catalog, logger: config.Logger,
		disk: cmp.Or[disk.Disk](config.Disk, &disk.Real{}), node: identity.Node, prefix: identity.Prefix[0],
		damage: damage{found: bell.New()},
	}
	s.clicks.owner = s
	s.clicks.broke = bell.New()
	s.migration.batchBytes = moveBatchBytes
	s.tail.Store(&journal.Tail{})
	return s
}

// Open opens the stores and replays the log as far as it can. If the disk is too full to write to, they are opened for
// reading only. If the pack cannot be opened but another replica may replace it, Open succeeds, and Health says so.
func (s *State) Open(ctx context.Context) error {
	if err := s.chooseLooseLimit(); err != nil {
		return err
	}
	logPath := s.folder.Path(logDir)
	err := journal.Verify(s.disk.Pebble(), logPath)
	if err != nil {
		return fmt.Errorf("the log in %s cannot be opened (%w); if its prefix has other replicas, replace this node, "+
			"and else see: shortring recover --help", logPath, err)
	}
	noRoom := s.config.Volume.Check(s.Stalled())
	err = s.openStores(noRoom)
	switch {
	case isPackUnopened(err):
		return s.awaitOtherPack(err)
	case err != nil && noRoom:
		return fmt.Errorf("%w, and the folder cannot be opened without writing to it: %w", wire.ErrFull, err)
	case err != nil:
		return err
	}
	return s.replayAtStart(ctx)
}

// Close closes the stores, once no short view is open. No long view may be open.
func (s *State) Close() error {
	s.shortViews.Lock()
	defer s.shortViews.Unlock()
	return s.closeStores()
}

// Log returns the log, on which the caller runs raft.
func (s *State) Log() *journal.Log {
	return s.log.Load()
}

// Saved returns what the replica last saved about itself in the log's store, such as its group.
func (s *State) Saved() journal.State {
	return s.Log().State()
}

// Tail returns what the log held when raft was last stopped.
func (s *State) Tail() *journal.Tail {
	return s.tail.Load()
}

// Health says what is wrong with the stores. Its zero value means that nothing is.
type Health struct {
	// Halted is why one of the stores has stopped writing.
	Halted error
	// PackUnopened is why the pack cannot be opened at all. PackDamaged says that at least a block of it is damaged.
	PackUnopened error
	PackDamaged  bool
	// IndexesLost says that the indexes must be rebuilt.
	IndexesLost bool
	// TalliesBroken says that the tallies cannot be used at all. TalliesPartial says that some of them were lost.
	TalliesBroken, TalliesPartial bool
	// SalvageFailed says that the tallies are broken, and that the last try to salvage them has failed.
	SalvageFailed bool
}

// Health returns what is wrong with the stores now.
func (s *State) Health() Health {
	return Health{
		Halted: loadError(&s.halted), PackUnopened: loadError(&s.damage.packUnopened), PackDamaged: s.damage.inPack.Load(),
		IndexesLost: s.indexesLost.Load(), TalliesBroken: s.clicks.broken.Load(), TalliesPartial: s.clicks.partial.Load(),
		SalvageFailed: s.clicks.salvageFailed.Load(),
	}
}

// NeedsReopening reports whether raft must be stopped so that the stores can be opened anew or rebuilt.
func (h Health) NeedsReopening() bool {
	return h.IndexesLost || h.Halted != nil
}

// LacksTallies reports whether another replica's tallies would be better than this one's.
func (h Health) LacksTallies() bool {
	return h.TalliesBroken || h.TalliesPartial
}

// Stalled reports whether a write is waiting for the disk to have room.
func (s *State) Stalled() bool {
	device, isReal := s.disk.(*disk.Real)
	return isReal && device.Stalled()
}

// ownEntry returns what the catalog says of this replica's prefix.
func (s *State) ownEntry() cluster.Prefix {
	return s.catalog.Current().Prefix(s.prefix)
}

func loadError(held *atomic.Pointer[error]) error {
	if err := held.Load(); err != nil {
		return *err
	}
	return nil
}

// ignore returns nil for the given error, and any other error as it is.
func ignore(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
