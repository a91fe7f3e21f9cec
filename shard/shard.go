// Package shard is the daemon of one replica of a prefix: its log, its records, its indexes and its clicks.
//
// Every write goes through the group's log and is acknowledged only once it is
// durable on a majority. Reads go straight to the store, and go on when the log
// cannot; but a key is called absent only by a replica that is sure to have every
// write, and that the catalog names for the key's prefix.
package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/journal"
)

const (
	// defaultCheckpointBytes is about 50,000 links: a second or two of replay.
	defaultCheckpointBytes = 12 << 20

	defaultCacheBytes = 64 << 20
	defaultCapacity   = 1_000_000_000
	defaultOpenNextAt = 0.8

	// rebuildPatience is how long a start waits for work that reads every record, such as a rebuild of the indexes, before it serves visits.
	rebuildPatience = 10 * time.Second
)

// Config is what a shard needs to run.
type Config struct {
	Folder  *cluster.Folder
	Catalog *cluster.Copy
	Logger  *slog.Logger
	Metrics prometheus.Registerer

	// The rest have defaults.

	// Nodes finds the other replicas and prefixes.
	Nodes *wire.Directory
	// Fail is told if the node must not go on.
	Fail func(error)
	// Capacity is the number of records at which the fill ratio is 1.
	Capacity int64
	// OpenNextAt is the fill ratio at which the root opens the next prefix.
	OpenNextAt float64
	// ReserveBytes is the free space below which new links are refused.
	ReserveBytes int64
	// LooseLimit is how many links may be files, or fsstore.NeverPack. If it is nil, the volume decides.
	LooseLimit *int64
	// CacheBytes bounds the memory for blocks of the pack, the indexes and the tallies.
	CacheBytes int64
	// CheckpointBytes is how much log may gather before a checkpoint.
	CheckpointBytes int64
	// ScrubInterval is the time between two checks of all records. With 0 there are none.
	ScrubInterval time.Duration

	// ClickRetention is how long click tallies are kept. With 0 it is for ever.
	ClickRetention time.Duration
	// AuditRetention is the same for the audit log.
	AuditRetention time.Duration
	// KeepExpired is how long after its expiry a link is deleted. With 0 it never is.
	KeepExpired time.Duration

	purgeInterval time.Duration
	// clock is nil but in tests, which put one here that jumps.
	clock clock.Source

	// Tests put a disk and a log here that lose power.
	disk    disk.Disk
	openLog func(dir string, readOnly bool) (journal.Store, error)
}

// replica implements the calls that routers and other replicas make. It is safe for concurrent use.
type replica struct {
	config  Config
	node    string
	prefix  byte
	logger  *slog.Logger
	catalog *cluster.Copy
	nodes   *wire.Directory
	clock   *clock.Clock

	*stores
	machine *machine
	// journal is nil while raft is stopped.
	journal atomic.Pointer[journal.Journal]
	// atRest is what the log held when raft was last stopped.
	atRest  atomic.Pointer[journal.Tail]
	trouble atomic.Pointer[error]
	// reconsider has the supervisor look again at what the replica should be doing.
	reconsider bell.Bell

	gate    *semaphore.Weighted
	locks   keyLocks
	changes changeFeed
	// searching is held by the one list that is passing over many links.
	searching chan struct{}
	summing   *semaphore.Weighted
	packing   packing
	pulling   pulling
	damage    damage
	backlog   backlog
	lender    lender
	// lastEvent is the microsecond of the last event that this replica has proposed.
	lastEvent atomic.Int64
	// droppedEvents holds the handed-over prefixes whose events this replica last saw to be gone.
	droppedEvents atomic.Pointer[string]
	joinError     atomic.Pointer[string]

	// begun is closed once other nodes may be called.
	begun   chan struct{}
	running context.Context
	stop    context.CancelFunc
	duties  sync.WaitGroup
}

func newReplica(config Config) *replica {
	config.Capacity, config.OpenNextAt = cmp.Or(config.Capacity, defaultCapacity), cmp.Or(config.OpenNextAt, defaultOpenNextAt)
	config.CacheBytes, config.CheckpointBytes = cmp.Or(config.CacheBytes, defaultCacheBytes), cmp.Or(config.CheckpointBytes, defaultCheckpointBytes)
	identity := config.Folder.Identity
	s := &replica{
		config: config, node: identity.Node, prefix: identity.Prefix[0], logger: config.Logger, catalog: config.Catalog,
		nodes: cmp.Or(config.Nodes, &wire.Directory{}), stores: newStores(config), reconsider: bell.New(),
		gate: semaphore.NewWeighted(wholeGate), searching: make(chan struct{}, 1), begun: make(chan struct{}),
		damage: damage{found: bell.New()}, summing: semaphore.NewWeighted(parallelSums),
	}
	s.clock = loadClock(config)
	s.machine = &machine{stores: s.stores, catalog: s.catalog, feed: &s.changes, judgeTallies: s.judgeTallies}
	s.atRest.Store(&journal.Tail{})
	s.running, s.stop = context.WithCancel(context.Background())
	return s
}

// Open opens the shard in a folder that has an identity, and replays its log. A
// replica that is its group's only voter takes writes by the time that it returns.
func Open(ctx context.Context, config Config) (wire.Replica, error) {
	s, err := openReplica(ctx, config)
	if err != nil {
		return nil, err
	}
	return s, nil // as an interface, so that the calls between nodes are no exported API
}

func openReplica(ctx context.Context, config Config) (*replica, error) {
	s := newReplica(config)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	config.Metrics.MustRegister(collector{replica: s, started: time.Now()})
	return s, nil
}

func (s *replica) open(ctx context.Context) (err error) {
	if s.looseLimit, err = looseLimit(s.config); err != nil {
		return err
	}
	if err := journal.ExaminePages(s.folder.Path(logDir)); err != nil {
		return fmt.Errorf("the log in %s cannot be opened (%w); if its prefix has other replicas, replace this node, and else see: shortring recover --help",
			s.folder.Path(logDir), err)
	}
	noRoom := s.checkRoom()
	if !noRoom {
		s.purgeLog()
	}
	err = s.openStores(noRoom)
	switch {
	case packUnopened(err):
		err = s.awaitOtherPack(err)
	case err != nil && noRoom:
		err = fmt.Errorf("%w, and the folder cannot be opened without writing to it: %w", wire.ErrFull, err)
	case err == nil:
		err = s.replayAtStart(ctx)
	}
	if err != nil {
		return err
	}
	s.startClock()
	s.duties.Go(s.keepTime)
	s.duties.Go(s.watchRoom)
	s.duties.Go(s.supervise)
	s.duties.Go(s.leaseLogs)

	giveUp := time.Now().Add(rebuildPatience)
	for s.alone() && s.whyStopped() == nil && (!s.metaLost.Load() && s.state().Covered || time.Now().Before(giveUp)) {
		if _, _, err := s.lead(); err == nil {
			break
		}
		if !pause(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// BeginDuties starts the work that involves other nodes. It goes on until Close.
func (s *replica) BeginDuties() {
	close(s.begun)
}

// awaitBegun reports whether the duties began before the context ended.
func (s *replica) awaitBegun(ctx context.Context) bool {
	select {
	case <-s.begun:
		return true
	case <-ctx.Done():
		return false
	}
}

// Fresh reports whether the shard has never stored anything.
func (s *replica) Fresh() bool {
	return s.applied.Load() == 0 && s.atRest.Load().Last == 0
}

// Close stops the shard. No other call may be under way.
func (s *replica) Close() error {
	s.stop()
	closed := make(chan error, 1)
	go func() {
		s.duties.Wait()
		s.using.Lock() // metrics may still be read
		defer s.using.Unlock()
		closed <- s.closeStores()
	}()
	for freed := false; ; {
		select {
		case err := <-closed:
			return err
		case <-time.After(time.Second):
		}
		if s.stalled() && freed {
			s.logger.Warn("the disk is too full for a last checkpoint; the next start replays the log")
			return nil
		}
		if freed = s.stalled(); freed {
			s.freeBallast()
		}
	}
}

// pause reports whether the context outlasted the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
