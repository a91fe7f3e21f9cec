// Package shard is one member of a prefix's raft group. It decides writes, keeps raft running, pulls what it lacks
// from its peers, and claims its prefix after a restore. All that it stores belongs to internal/state, and the jobs
// of a leader are in internal/leader. DESIGN.md explains how they fit together.
//
// Every write goes through the group's log, and is acknowledged only once it is durable on a majority. Reads go
// straight to the stores, and go on when the log cannot. But a key is called absent only by a replica that is
// certain to have every write, and that the catalog names for the key's prefix.
package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/leader"
	"shortring/shard/internal/state"
	"shortring/shard/internal/volume"
)

const (
	// defaultCheckpointBytes is how much log may gather before a checkpoint, by default. It is the log of about 50,000
	// links, which takes a second or two to replay.
	defaultCheckpointBytes = 12 << 20

	defaultCacheBytes = 64 << 20
	defaultCapacity   = 1_000_000_000
	defaultOpenNextAt = 0.8

	// rebuildWait is how long a start waits for a rebuild of the indexes before it serves visits without them.
	rebuildWait = 10 * time.Second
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
	// Fail, if set, is called with the cause when the node must not go on.
	Fail func(error)
	// Capacity is the number of records at which the fill ratio is 1.
	Capacity int64
	// OpenNextAt is the fill ratio at which the root opens the next prefix.
	OpenNextAt float64
	// ReserveBytes is the free space below which new links are refused.
	ReserveBytes int64
	// LooseLimit is how many links may be files, or fsstore.NeverPack. If it is nil, the size of the volume decides.
	LooseLimit *int64
	// CacheBytes bounds the memory for blocks of the pack, the indexes and the tallies.
	CacheBytes int64
	// CheckpointBytes is how much log may gather before a checkpoint.
	CheckpointBytes int64
	// ScrubInterval is the time between two checks of all records. With 0 there are none.
	ScrubInterval time.Duration

	// ClickRetention is how long click tallies are kept. With 0 they are kept for ever.
	ClickRetention time.Duration
	// AuditRetention is how long audit events are kept. With 0 they are kept for ever.
	AuditRetention time.Duration
	// KeepExpired is how long after its expiry a link is deleted. With 0 it never is.
	KeepExpired time.Duration

	// These are set only by tests: shorter waits for purges, a clock that jumps, and a disk that loses power.
	purgeInterval time.Duration
	logPurgeDelay time.Duration
	clock         clock.Source
	disk          disk.Disk
}

// stateConfig returns the settings of the stores, with a new Volume for the folder.
func (c Config) stateConfig(trusted *clock.Clock) state.Config {
	return state.Config{
		Folder: c.Folder, Catalog: c.Catalog, Logger: c.Logger, Volume: volume.New(c.Folder.Path("."), c.ReserveBytes),
		LooseLimit: c.LooseLimit, CacheBytes: cmp.Or(c.CacheBytes, defaultCacheBytes), Disk: c.disk,
		Now: func() time.Time { return trusted.Read().Stamp() },
	}
}

// replica implements the calls that routers and other replicas make. It is safe for concurrent use.
type replica struct {
	config  Config
	node    string
	prefix  byte
	logger  *slog.Logger
	catalog *cluster.Copy
	nodes   *wire.Directory

	state      *state.State
	volume     *volume.Volume
	jobs       *leader.Jobs
	timekeeper *timekeeper
	supervisor *supervisor

	// journal is nil while raft is stopped.
	journal atomic.Pointer[journal.Journal]
	// mustKeepLeading says that the replica leads although it is below its reserve, since no other voter has more room.
	mustKeepLeading atomic.Bool

	// Each write holds one unit of writeBarrier. A write of the catalog holds all of it.
	writeBarrier *semaphore.Weighted
	locks        keyLocks
	puts         putQueue
	gatherer     gatherer
	// rootRows is held by the one change that is being made to the root's tables. Others wait for it in order.
	rootRows *semaphore.Weighted
	changes  changeFeed
	events   eventClock
	packing  packing
	rateBuckets
	catalogQueue

	// begun is closed once other nodes may be called.
	begun   chan struct{}
	running context.Context
	stop    context.CancelFunc
	duties  sync.WaitGroup
}

func newReplica(config Config) *replica {
	config.Capacity = cmp.Or(config.Capacity, defaultCapacity)
	config.OpenNextAt = cmp.Or(config.OpenNextAt, defaultOpenNextAt)
	config.CheckpointBytes = cmp.Or(config.CheckpointBytes, defaultCheckpointBytes)
	identity := config.Folder.Identity
	s := &replica{
		config: config, node: identity.Node, prefix: identity.Prefix[0], logger: config.Logger, catalog: config.Catalog,
		nodes: cmp.Or(config.Nodes, &wire.Directory{}), begun: make(chan struct{}),
		writeBarrier: semaphore.NewWeighted(wholeBarrier), rootRows: semaphore.NewWeighted(1),
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.puts.waiting = bell.New()
	s.supervisor = &supervisor{replica: s, wake: bell.New()}
	s.timekeeper = &timekeeper{clock: loadClock(config), folder: config.Folder, logger: config.Logger, askWitnesses: s.askWitnesses}
	s.events.clock = s.timekeeper.clock
	s.rateBuckets.mayAnswer = s.leadsRoot
	s.catalogQueue = catalogQueue{mayAnswer: s.leadsRoot, turn: semaphore.NewWeighted(1)}

	stores := config.stateConfig(s.timekeeper.clock)
	stores.Publish = s.changes.publish
	stores.HealthChanged = s.supervisor.wake.Ring
	s.volume = stores.Volume
	s.state = state.New(stores)
	s.jobs = &leader.Jobs{
		Replica: s, Prefix: s.prefix, State: s.state, Volume: s.volume, Catalog: s.catalog, Nodes: s.nodes, Logger: s.logger,
		OpenNextAt: config.OpenNextAt, KeepExpired: config.KeepExpired, ClickRetention: config.ClickRetention,
		RowRetention: table.Retention{Audit: config.AuditRetention},
	}
	return s
}

// Open opens the shard in a folder that has an identity, and replays its log.
// A replica that is its group's only voter takes writes by the time that Open returns.
func Open(ctx context.Context, config Config) (wire.Replica, error) {
	s, err := openReplica(ctx, config)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func openReplica(ctx context.Context, config Config) (*replica, error) {
	s := newReplica(config)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	config.Metrics.MustRegister(collector{replica: s, started: time.Now()})
	return s, nil
}

func (s *replica) open(ctx context.Context) error {
	if err := s.state.Open(ctx); err != nil {
		return err
	}
	if cause := s.state.Health().PackUnopened; cause != nil {
		s.supervisor.setTrouble(cause)
	}
	s.timekeeper.start(s.state, s.config.Folder.Identity.Founder && s.Fresh())
	s.duties.Go(func() { s.timekeeper.run(s.running) })
	for range batchesInFlight {
		s.duties.Go(s.commitPuts)
	}
	s.duties.Go(s.watchDiskSpace)
	s.duties.Go(s.supervisor.run)
	s.duties.Go(s.supervisor.retainPeerLogs)

	giveUp := time.Now().Add(rebuildWait)
	for s.alone() && s.supervisor.trouble() == nil && (!s.state.Health().IndexesLost || time.Now().Before(giveUp)) {
		if _, _, err := s.lead(); err == nil {
			break
		}
		if !pace.Wait(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// BeginDuties starts the work that involves other nodes. It goes on until Close.
func (s *replica) BeginDuties() {
	close(s.begun)
}

// awaitBegun waits until BeginDuties allows calls to other nodes. It returns false if the context ends first.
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
	return s.state.Applied() == 0 && s.state.Tail().Last == 0
}

// Close stops the shard. No other call may be under way. If the last checkpoint stalls on a full disk, Close removes
// the ballast (a file that holds space back), and gives up if that does not help.
func (s *replica) Close() error {
	s.stop()
	closed := make(chan error, 1)
	go func() {
		s.duties.Wait()
		closed <- s.state.Close()
	}()
	freedBallast := false
	for {
		select {
		case err := <-closed:
			return err
		case <-time.After(time.Second):
		}
		stalled := s.state.Stalled()
		if stalled && freedBallast {
			s.logger.Warn("the disk is too full for a last checkpoint; the next start replays the log")
			return nil
		}
		if stalled {
			s.volume.FreeBallast()
		}
		freedBallast = stalled
	}
}
