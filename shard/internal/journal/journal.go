// Package journal is a prefix's log: a raft group, of one node or of several,
// that also serves as the write-ahead log of the stores behind it.
//
// A proposal is acknowledged once a majority has synced it and the leader has
// applied it. The stores need not sync, because the log is cut only behind a
// checkpoint, and everything after that is applied again at the next start. If
// a write to either fails, the journal halts rather than skip an entry.
//
// A snapshot holds no data, only how far the stores must have come. A replica
// whose stores have not halts too, and its shard pulls them from another.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"shortring/internal/bell"
	"shortring/internal/wire"
)

const (
	raftTimeout = 500 * time.Millisecond

	// cachedEntries spares raft from reading back what it has just written.
	cachedEntries = 16
)

// Machine is what the log's entries are applied to.
type Machine interface {
	// Apply applies the commands of one entry. After a crash it may see an entry again.
	Apply(index uint64, commands []byte) error
	// Applied returns the last entry that the stores hold.
	Applied() uint64
	// Checkpoint makes durable all that Apply has done.
	Checkpoint() error
}

// Config says what a journal feeds, and how it reaches the others.
type Config struct {
	Node    string
	Machine Machine
	Network Network
	// Lead runs for as long as the node leads, which its context says.
	Lead func(context.Context, *Journal)
	// Changed is told when the node begins or ceases to lead. It must not block.
	Changed func()
	// CheckpointBytes is how much log may gather before a checkpoint is taken.
	CheckpointBytes int64
	// KeptBytes is how much log is kept behind that, for a replica that is away.
	KeptBytes int64
	// HasRoom is asked before more than that is kept, for a replica that is pulling.
	HasRoom func() bool
	Logger  *slog.Logger
}

// Journal is one run of raft on a log. It is safe for concurrent use.
type Journal struct {
	config    Config
	log       *Log
	store     guardedStore
	transport *transport
	// raft may be used by its own callbacks only once started is set.
	raft    *raft.Raft
	started atomic.Bool

	// uncutBytes is how much has been applied since the last checkpoint.
	uncutBytes    atomic.Int64
	checkpointDue bell.Bell
	checkpointing sync.Mutex
	leasedUntil   atomic.Pointer[time.Time]

	// leadTerm is the term in which this node leads and has applied all earlier entries, or 0.
	leadTerm      atomic.Uint64
	confirmations confirmations
	progress      progress

	queue queue

	// running ends, with the cause, when the journal halts or closes.
	running context.Context
	halt    context.CancelCauseFunc
	workers sync.WaitGroup
}

var errClosed = errors.New("its log is stopping")

// Start starts raft on a log whose stores are whole.
func Start(log *Log, config Config) (*Journal, error) {
	j := &Journal{config: config, log: log, checkpointDue: bell.New(), queue: queue{waiting: bell.New()}}
	j.running, j.halt = context.WithCancelCause(context.Background())
	j.transport = &transport{journal: j, requests: make(chan raft.RPC)}
	cached, err := raft.NewLogCache(cachedEntries, log.store)
	if err != nil {
		return nil, err
	}
	j.store = guardedStore{LogStore: cached, StableStore: log.store, journal: j}
	if j.raft, err = raft.NewRaft(raftSettings(config), fsm{j}, j.store, j.store, snapshotStore{j}, j.transport); err != nil {
		return nil, fmt.Errorf("start raft: %w", err)
	}
	j.started.Store(true)
	j.workers.Go(j.followLeadership)
	j.workers.Go(j.commitProposals)
	j.workers.Go(j.takeCheckpoints)
	j.workers.Go(func() {
		<-j.running.Done()
		_ = j.raft.Shutdown().Error() // always nil
	})

	// A lone node would wait out a timeout before it elects itself. Shortening
	// the timeout makes raft look at once.
	if j.Members().Only(config.Node) {
		reloaded := j.raft.ReloadableConfig()
		reloaded.HeartbeatTimeout, reloaded.ElectionTimeout = raftTimeout, raftTimeout
		_ = j.raft.ReloadConfig(reloaded) // the settings are valid
	}
	return j, nil
}

func raftSettings(config Config) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(config.Node)
	settings.Logger = raftLogger(config.Logger)
	// One millisecond more than is wanted: see the reload in Start.
	settings.HeartbeatTimeout = raftTimeout + time.Millisecond
	settings.ElectionTimeout = raftTimeout + time.Millisecond
	settings.LeaderLeaseTimeout = raftTimeout
	settings.MaxAppendEntries = cachedEntries
	settings.BatchApplyCh = true
	settings.NoSnapshotRestoreOnStart = true
	settings.ShutdownOnRemove = false
	// Entries differ a thousandfold in size, so we take checkpoints and cut the log by bytes.
	settings.SnapshotThreshold, settings.TrailingLogs = math.MaxUint64, math.MaxUint64
	return settings
}

// Running returns a context that ends when the journal halts, with the cause.
func (j *Journal) Running() context.Context {
	return j.running
}

// halted returns nil while the journal runs.
func (j *Journal) halted() error {
	if j.running.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", wire.ErrUnavailable, context.Cause(j.running))
}

// Close takes a last checkpoint, so that the next start has nothing to replay.
// It returns why the journal halted, if it did so by itself. The log stays open.
func (j *Journal) Close() error {
	if j.running.Err() == nil {
		j.checkpoint()
	}
	j.halt(errClosed)
	j.workers.Wait()
	if cause := context.Cause(j.running); !errors.Is(cause, errClosed) {
		return cause
	}
	return nil
}
