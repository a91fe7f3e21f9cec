package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// checkpointInterval bounds how long a quiet node's links are durable in the log alone.
const checkpointInterval = time.Minute

// mark is all that a raft snapshot holds: the data is in the stores.
type mark struct {
	Index uint64 `json:"index"`
}

func (j *Journal) takeCheckpoints() {
	ticker := time.NewTicker(checkpointInterval)
	defer ticker.Stop()
	for {
		select {
		case <-j.running.Done():
			return
		case <-ticker.C:
		case <-j.checkpointDue:
			if j.uncutBytes.Load() < j.config.CheckpointBytes {
				continue // asked for during the last checkpoint
			}
		}
		if err := j.checkpoint(); err != nil {
			// After a failed sync the kernel may have dropped the pages, and a
			// second try would succeed without them. Only a replay is safe.
			j.fail(err)
		}
	}
}

func (j *Journal) checkpoint() error {
	// Two at once would be given the same name.
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	if j.uncutBytes.Load() == 0 {
		return nil
	}
	if err := j.await(j.raft.Snapshot()); err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	return nil
}

func (j *Journal) readCheckpoint() error {
	snapshots, err := j.snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return err
	}
	_, content, err := j.snapshots.Open(snapshots[0].ID)
	if err != nil {
		return err
	}
	var last mark
	err = json.NewDecoder(content).Decode(&last)
	j.applied.Store(last.Index)
	return errors.Join(err, content.Close())
}

// Snapshot runs between two entries and holds up the next, so the syncs wait for Persist.
func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	// raft counts the entry that failed as applied, and would cut it.
	if err := f.halted(); err != nil {
		return nil, err
	}
	return snapshot{journal: f.Journal, mark: mark{Index: f.applied.Load()}, bytes: f.uncutBytes.Load()}, nil
}

// Restore has nothing to do, since a snapshot holds no data.
func (fsm) Restore(content io.ReadCloser) error {
	return content.Close()
}

type snapshot struct {
	journal *Journal
	mark    mark
	bytes   int64
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.journal.config.Machine.Checkpoint(); err != nil {
		return err
	}
	s.journal.uncutBytes.Add(-s.bytes)
	return json.NewEncoder(sink).Encode(s.mark)
}

func (snapshot) Release() {}
