package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// checkpointInterval is the longest time between checkpoints. It limits how long a quiet node's writes are durable only
// in the log.
const checkpointInterval = time.Minute

var errLogNeeded = errors.New("the checkpoint is put off, since a store has yet to take entries from the log")

// takeCheckpoints takes a checkpoint at each interval, and whenever enough log has been applied.
func (j *Journal) takeCheckpoints() {
	ticker := time.NewTicker(checkpointInterval)
	defer ticker.Stop()
	for {
		select {
		case <-j.running.Done():
			return
		case <-ticker.C:
		case <-j.checkpointDue:
			if j.bytesSinceCheckpoint.Load() < j.config.CheckpointBytes {
				continue // The request came during the last checkpoint, which has dealt with it.
			}
		}
		j.checkpoint()
	}
}

// checkpoint takes a raft snapshot, which syncs the stores, if anything has been applied since the last checkpoint. The
// snapshot's error is ignored. A disk error has already halted the journal, and if raft declined because the membership
// is changing, the next checkpoint makes up for it.
func (j *Journal) checkpoint() {
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	if j.logIsNeeded() {
		j.putOffBytes.Store(j.bytesSinceCheckpoint.Load())
		return
	}
	if j.bytesSinceCheckpoint.Load() > 0 || j.config.Machine.Applied() > j.log.State().Index {
		_ = j.await(j.raft.Snapshot())
	}
}

func (j *Journal) logIsNeeded() bool {
	return j.config.NeedsLog != nil && j.config.NeedsLog()
}

// syncMachine makes all applied entries durable in the stores, and returns the index of the last one.
func (j *Journal) syncMachine() (index uint64, err error) {
	index = j.config.Machine.Applied()
	neededBefore := j.logIsNeeded()
	if err := j.config.Machine.Checkpoint(); err != nil {
		// After a failed sync the kernel may have dropped the dirty pages, and a second sync would succeed without
		// writing them. The only safe course is to halt, and replay the log at the next start.
		j.halt(fmt.Errorf("checkpoint: %w", err))
	}
	if neededBefore || j.logIsNeeded() {
		// A store that was out of use for part of the sync may have been left out of it.
		return index, errors.Join(errLogNeeded, j.halted())
	}
	return index, j.halted()
}

// snapshotContent is the entire content of a raft snapshot. The data itself stays in the stores.
type snapshotContent struct {
	Applied uint64 `json:"applied"`
	// Bytes is the size of the entries between the previous snapshot and this one.
	Bytes int64 `json:"bytes,omitempty"`
}

// Snapshot notes how far the stores have come. raft applies no entry while it runs, so the slow work of syncing the
// stores is left to snapshotSink.Close.
func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	// raft counts an entry that failed as applied. A snapshot taken after a halt would delete that entry.
	if err := f.halted(); err != nil {
		return nil, err
	}
	return snapshotContent{Applied: f.config.Machine.Applied(), Bytes: f.bytesSinceCheckpoint.Load()}, nil
}

// Restore has nothing to do, because a snapshot is accepted only if the stores have already reached it.
func (fsm) Restore(content io.ReadCloser) error {
	return content.Close()
}

func (m snapshotContent) Persist(sink raft.SnapshotSink) error {
	return json.NewEncoder(sink).Encode(m)
}

func (snapshotContent) Release() {}
