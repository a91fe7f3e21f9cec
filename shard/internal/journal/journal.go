// Package journal is a prefix's log: a raft group that also serves as the
// write-ahead log of the stores behind it.
//
// A proposal is acknowledged once it is synced to the log and applied. The
// stores need not sync, because the log is cut only behind a checkpoint, and
// everything after that is applied again at the next start. If a write to
// either fails, the journal halts rather than skip an entry.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const (
	raftTimeout = 500 * time.Millisecond

	logFile = "raft.db"

	// termKey is where raft keeps its term.
	termKey = "CurrentTerm"

	// cachedEntries spares raft from reading back what it has just written.
	cachedEntries = 16
)

// Machine is what the log's entries are applied to.
type Machine interface {
	// Apply applies the commands of one entry, and may see an entry twice.
	Apply(index uint64, commands []byte) error
	// Checkpoint makes durable all that Apply has done.
	Checkpoint() error
}

// Config says where a journal lives and what it feeds.
type Config struct {
	Dir     string
	Node    string
	Machine Machine
	// Fresh says that the machine holds nothing, so a missing log may be begun.
	Fresh bool
	// CheckpointBytes is how much log may gather before a checkpoint is taken.
	CheckpointBytes int64
	Logger          *slog.Logger
}

// Journal is safe for concurrent use.
type Journal struct {
	config    Config
	store     *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	raft      *raft.Raft

	// applied is the last entry whose commands the machine has applied.
	applied atomic.Uint64
	// uncutBytes is how much has been applied since the last checkpoint.
	uncutBytes    atomic.Int64
	checkpointDue chan struct{}
	checkpointing sync.Mutex

	// leadTerm is the term in which this node leads and has applied all earlier entries, or 0.
	leadTerm atomic.Uint64
	led      chan struct{}

	queue queue

	// running ends, with the cause, when the journal halts or closes.
	running context.Context
	halt    context.CancelCauseFunc
	workers sync.WaitGroup
}

var errClosed = errors.New("it is stopping")

// Open opens the log, and reads how far the last checkpoint reached. Nothing is
// applied until Start.
func Open(config Config) (*Journal, error) {
	j := &Journal{config: config, checkpointDue: make(chan struct{}, 1), led: make(chan struct{})}
	j.queue.wake = make(chan struct{}, 1)
	j.running, j.halt = context.WithCancelCause(context.Background())

	err := os.MkdirAll(config.Dir, 0o750)
	if err == nil {
		j.snapshots, err = raft.NewFileSnapshotStoreWithLogger(config.Dir, 1, raftLogger(config.Logger))
	}
	if err == nil {
		err = j.readCheckpoint()
	}
	if err == nil {
		j.store, err = raftboltdb.New(raftboltdb.Options{
			Path:                    filepath.Join(config.Dir, logFile),
			BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
			MsgpackUseNewTimeFormat: true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the log in %s: %w", config.Dir, err)
	}
	return j, nil
}

// Start starts raft, which applies again all that follows the last checkpoint.
func (j *Journal) Start() error {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(j.config.Node)
	settings.Logger = raftLogger(j.config.Logger)
	// One millisecond more than is wanted: see the reload below.
	settings.HeartbeatTimeout = raftTimeout + time.Millisecond
	settings.ElectionTimeout = raftTimeout + time.Millisecond
	settings.LeaderLeaseTimeout = raftTimeout
	settings.BatchApplyCh = true
	settings.NoSnapshotRestoreOnStart = true
	// Entries differ a thousandfold in size, so we take checkpoints by bytes.
	settings.SnapshotThreshold = math.MaxUint64
	settings.TrailingLogs = 0

	address, transport := raft.NewInmemTransport(raft.ServerAddress(j.config.Node))
	if err := j.beginIfNew(settings, transport, address); err != nil {
		return err
	}
	logs, err := raft.NewLogCache(cachedEntries, haltingStore{j.store, j})
	if err != nil {
		return err
	}
	if j.raft, err = raft.NewRaft(settings, fsm{j}, logs, j.store, j.snapshots, transport); err != nil {
		return fmt.Errorf("start raft: %w", err)
	}
	j.workers.Go(j.followLeadership)
	j.workers.Go(j.commitProposals)
	j.workers.Go(j.takeCheckpoints)
	j.workers.Go(func() {
		<-j.running.Done()
		_ = j.raft.Shutdown().Error() // always nil
	})

	// A lone node would wait out a timeout before it elects itself. Shortening
	// the timeout makes raft look at once.
	reloaded := j.raft.ReloadableConfig()
	reloaded.HeartbeatTimeout, reloaded.ElectionTimeout = raftTimeout, raftTimeout
	return j.raft.ReloadConfig(reloaded)
}

func (j *Journal) beginIfNew(settings *raft.Config, transport raft.Transport, address raft.ServerAddress) error {
	last, err := j.store.LastIndex()
	// A log that is cut to nothing still has its term; one that was lost has not.
	term, _ := j.store.GetUint64([]byte(termKey))
	checkpointed := j.applied.Load() > 0
	if err != nil || last > 0 || checkpointed && term > 0 {
		return err
	}
	if checkpointed || !j.config.Fresh {
		return fmt.Errorf("the log in %s is missing, but the folder holds data; put the log back, since links may be in it alone", j.config.Dir)
	}
	// raft writes a term and then the first entry. Giving it a throwaway store
	// for the term lets a crash between the two be mended by trying again.
	alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: address}}}
	if err := j.store.SetUint64([]byte(termKey), 1); err != nil {
		return err
	}
	if err := raft.BootstrapCluster(settings, j.store, raft.NewInmemStore(), j.snapshots, transport, alone); err != nil {
		return fmt.Errorf("begin the log: %w", err)
	}
	return errors.Join(cluster.SyncDir(j.config.Dir), cluster.SyncDir(filepath.Dir(j.config.Dir)))
}

// Applied returns the index of the last entry that the machine has applied.
func (j *Journal) Applied() uint64 {
	return j.applied.Load()
}

// DiskBytes returns the size of the log's file.
func (j *Journal) DiskBytes() int64 {
	file, err := os.Stat(filepath.Join(j.config.Dir, logFile))
	if err != nil {
		return 0
	}
	return file.Size()
}

// fail halts the journal for good. Reads of the stores go on.
func (j *Journal) fail(cause error) {
	if j.running.Err() == nil {
		j.config.Logger.Error("writes have stopped until the next start; redirects go on", "cause", cause)
	}
	j.halt(cause)
}

// halted returns nil while the journal runs.
func (j *Journal) halted() error {
	if j.running.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", wire.ErrUnavailable, context.Cause(j.running))
}

// Close takes a last checkpoint, so that the next start has nothing to replay.
func (j *Journal) Close() error {
	var err error
	if j.raft != nil && j.running.Err() == nil {
		err = j.checkpoint()
	}
	j.halt(errClosed)
	j.workers.Wait()
	return errors.Join(err, j.store.Close())
}

// haltingStore halts the journal when the log cannot be written. Left running,
// raft would panic at the next election, and take redirects down with it.
type haltingStore struct {
	*raftboltdb.BoltStore
	journal *Journal
}

func (s haltingStore) StoreLogs(entries []*raft.Log) error {
	err := s.BoltStore.StoreLogs(entries)
	if err != nil {
		s.journal.fail(fmt.Errorf("write the log: %w", err))
	}
	return err
}
