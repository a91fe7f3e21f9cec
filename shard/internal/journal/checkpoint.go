package journal

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// checkpointInterval bounds how long a quiet node's links are durable in the log alone.
const checkpointInterval = time.Minute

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
		j.checkpoint()
	}
}

// checkpoint halts the journal if the disk fails it. raft also declines while
// the members change, and the next try then makes up for it.
func (j *Journal) checkpoint() {
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	if j.uncutBytes.Load() > 0 || j.config.Machine.Applied() > j.log.State().Index {
		_ = j.await(j.raft.Snapshot())
	}
}

// syncMachine makes all that has been applied durable, and returns how far that is.
func (j *Journal) syncMachine() (index uint64, err error) {
	index = j.config.Machine.Applied()
	if err := j.config.Machine.Checkpoint(); err != nil {
		// After a failed sync the kernel may have dropped the pages, and a
		// second try would succeed without them. Only a replay is safe.
		j.halt(fmt.Errorf("checkpoint: %w", err))
	}
	return index, j.halted()
}

// mark is all that a raft snapshot holds: the data is in the stores.
type mark struct {
	Applied uint64 `json:"applied"`
	// Bytes is how much log lies between this mark and the one before.
	Bytes int64 `json:"bytes,omitempty"`
}

// Snapshot runs between two entries and holds up the next, so the syncs wait for the snapshot's store.
func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	// raft counts the entry that failed as applied, and would cut it.
	if err := f.halted(); err != nil {
		return nil, err
	}
	return mark{Applied: f.config.Machine.Applied(), Bytes: f.uncutBytes.Load()}, nil
}

// Restore has nothing to do: no snapshot is taken in before the stores have reached it.
func (fsm) Restore(content io.ReadCloser) error {
	return content.Close()
}

func (m mark) Persist(sink raft.SnapshotSink) error {
	return json.NewEncoder(sink).Encode(m)
}

func (mark) Release() {}
