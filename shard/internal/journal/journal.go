// Package journal keeps the replicated log of one prefix. It runs a raft group of one or more nodes, and raft's log
// also serves as the write-ahead log of the replica's stores.
//
// A proposal is acknowledged once a majority has synced it and the leader has applied it. The stores need not sync each
// write. Log entries are deleted only after a checkpoint has made their effects durable, and the entries after the last
// checkpoint are applied again at the next start. If a write to the log or to a store fails, the journal halts rather
// than skip an entry.
//
// A raft snapshot holds no data here. It only names the log index that the stores must have reached. If a replica is
// sent a snapshot that is ahead of its stores, its journal halts with ErrBehind. The shard then pulls the data, which
// means that it copies the stores from another replica.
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
	// raftTimeout is raft's timeout for heartbeats, elections and the leader's lease. It is half of raft's default for
	// the first two, so that a dead leader is replaced in about a second.
	raftTimeout = 500 * time.Millisecond

	// cachedEntries is how many recent log entries are kept in memory, so that raft need not read back what it has just
	// written. It is also the most entries that raft sends in one message.
	cachedEntries = 16
)

// Machine is the state machine to which committed log entries are applied.
type Machine interface {
	// Apply applies the commands of one entry. After a crash it may be given the same entry again.
	Apply(index uint64, commands []byte) error
	// Applied returns the index of the last entry that the stores hold.
	Applied() uint64
	// Checkpoint makes the effects of all earlier calls to Apply durable.
	Checkpoint() error
}

// Config names the state machine that a journal feeds, and says how the journal reaches the other replicas.
type Config struct {
	Node    string
	Machine Machine
	Network Network
	// Lead is called on its own goroutine when the node becomes the leader. Its context ends with that leadership.
	Lead func(context.Context, *Journal)
	// Changed is called when the node becomes the leader or stops being the leader. It must not block.
	Changed func()
	// CheckpointBytes is how many bytes of entries may be applied before a checkpoint is taken.
	CheckpointBytes int64
	// KeptBytes is how much log is kept before the last checkpoint, so that a replica that was briefly down can catch
	// up from the log.
	KeptBytes int64
	// HasRoom reports whether the disk has room to keep more than KeptBytes for a replica that is pulling.
	HasRoom func() bool
	// NeedsLog, if set, puts off checkpoints for as long as it returns true, so that no entry is deleted.
	NeedsLog func() bool
	Logger   *slog.Logger
}

// Journal runs raft on a Log until it halts or is closed. It cannot be restarted. It is safe for concurrent use.
type Journal struct {
	config    Config
	log       *Log
	store     guardedStore
	transport *transport
	// raft is assigned only when raft.NewRaft returns, and raft may call into the journal before then. Those callbacks
	// must check started before they use this field.
	raft    *raft.Raft
	started atomic.Bool

	// bytesSinceCheckpoint is the size of the entries that have been applied since the last checkpoint.
	bytesSinceCheckpoint atomic.Int64
	checkpointDue        bell.Bell
	checkpointing        sync.Mutex
	// putOffBytes is how much of bytesSinceCheckpoint has gathered because of Config.NeedsLog. It holds up no proposal.
	putOffBytes atomic.Int64
	// retainUntil is the time until which another replica has asked for old entries to be kept. See Network.RetainLog.
	retainUntil atomic.Pointer[time.Time]

	// leadTerm is the term in which this node is the leader. It is 0 if the node does not lead, or has yet to apply all
	// entries of earlier terms.
	leadTerm      atomic.Uint64
	confirmations confirmations
	progress      progress

	queue queue

	// running is cancelled when the journal halts or is closed, and its cause says why. halt cancels it.
	running context.Context
	halt    context.CancelCauseFunc
	workers sync.WaitGroup
}

var errClosed = errors.New("its log is stopping")

// Start starts raft on a log. The replica's stores must be complete, as State.Whole describes.
func Start(log *Log, config Config) (*Journal, error) {
	j := &Journal{config: config, log: log, checkpointDue: bell.New(), queue: queue{waiting: bell.New()}}
	j.running, j.halt = context.WithCancelCause(context.Background())
	j.transport = &transport{journal: j, requests: make(chan raft.RPC)}
	cached, err := raft.NewLogCache(cachedEntries, haltingAppends{LogStore: log.store, journal: j})
	if err != nil {
		return nil, err
	}
	j.store = guardedStore{LogStore: cached, StableStore: log.store, journal: j}
	j.raft, err = raft.NewRaft(raftSettings(config), fsm{j}, j.store, j.store, snapshotStore{j}, j.transport)
	if err != nil {
		return nil, fmt.Errorf("start raft: %w", err)
	}
	j.started.Store(true)
	j.workers.Go(j.watchLeadership)
	j.workers.Go(j.commitProposals)
	j.workers.Go(j.takeCheckpoints)
	j.workers.Go(func() {
		<-j.running.Done()
		_ = j.raft.Shutdown().Error() // Shutdown never fails.
	})

	// The only voter of a group would wait for a full timeout before it elects itself. Shortening the timeout, even by
	// a millisecond, makes raft start the election at once.
	if j.Members().IsOnlyVoter(config.Node) {
		reloaded := j.raft.ReloadableConfig()
		reloaded.HeartbeatTimeout, reloaded.ElectionTimeout = raftTimeout, raftTimeout
		_ = j.raft.ReloadConfig(reloaded) // It fails only for invalid settings.
	}
	return j, nil
}

func raftSettings(config Config) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(config.Node)
	settings.Logger = raftLogger(config.Logger)
	// The extra millisecond lets Start shorten these timeouts, which triggers an election at once.
	settings.HeartbeatTimeout = raftTimeout + time.Millisecond
	settings.ElectionTimeout = raftTimeout + time.Millisecond
	settings.LeaderLeaseTimeout = raftTimeout
	settings.MaxAppendEntries = cachedEntries
	settings.BatchApplyCh = true
	settings.NoSnapshotRestoreOnStart = true
	settings.ShutdownOnRemove = false
	// raft's own limits count entries, but entries differ a thousandfold in size. So the limits are turned off, and the
	// journal takes checkpoints and deletes old entries by their size in bytes.
	settings.SnapshotThreshold, settings.TrailingLogs = math.MaxUint64, math.MaxUint64
	return settings
}

// Running returns a context that is cancelled when the journal halts or is closed. Its cause says why.
func (j *Journal) Running() context.Context {
	return j.running
}

// halted returns nil while the journal runs. Afterwards it returns wire.ErrUnavailable, wrapped with the cause.
func (j *Journal) halted() error {
	if j.running.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", wire.ErrUnavailable, context.Cause(j.running))
}

// Close takes a last checkpoint, so that the next start has nothing to replay, and stops the journal. If the journal
// had already halted, Close returns the cause. The Log stays open.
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
