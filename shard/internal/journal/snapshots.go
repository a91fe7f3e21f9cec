package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// RetainInterval is how often a replica that is catching up asks the others to retain their logs.
	RetainInterval = 2 * time.Second
	// retentionPeriod is how long one such request lasts. It is long enough that a few requests may be lost.
	retentionPeriod = 5 * RetainInterval

	// maxRetainedBytes limits the log that is retained on request. It holds more than a day of writes at the busiest
	// rate.
	maxRetainedBytes = 8 << 30
)

// ErrBehind is the cause with which a journal halts when the leader no longer has the entries that it needs.
var ErrBehind = errors.New("this replica is behind the start of its leader's log")

// snapshot is a point in the log from which a replica can go on applying entries, provided that its stores have reached
// the index Applied.
type snapshot struct {
	Index        uint64             `json:"index"`
	Term         uint64             `json:"term"`
	Applied      uint64             `json:"applied"`
	Bytes        int64              `json:"bytes"`
	Members      raft.Configuration `json:"members"`
	MembersIndex uint64             `json:"members_index"`
}

func (s snapshot) id() string {
	return strconv.FormatUint(s.Index, 10)
}

// describe returns the snapshot's metadata and content in the form that raft expects.
func (s snapshot) describe() (*raft.SnapshotMeta, []byte) {
	content, _ := json.Marshal(snapshotContent{Applied: s.Applied}) // Encoding a number cannot fail.
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: s.id(), Index: s.Index, Term: s.Term,
		Configuration: s.Members, ConfigurationIndex: s.MembersIndex, Size: int64(len(content)),
	}, content
}

// snapshotStore implements raft.SnapshotStore. It keeps the snapshots in the log's State, and deletes the entries
// before the oldest snapshot.
type snapshotStore struct{ *Journal }

// List returns at most one snapshot. While raft is starting, that is the newest snapshot, from which raft resumes.
// Later raft calls List only to send a snapshot to a follower. It then gets the oldest, which the follower's stores are
// most likely to have reached.
func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	chosen := s.log.State().newest()
	if s.started.Load() {
		chosen = s.log.State().oldest()
	}
	if chosen.Index == 0 {
		return nil, nil
	}
	meta, _ := chosen.describe()
	return []*raft.SnapshotMeta{meta}, nil
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	for _, held := range s.log.State().Snapshots {
		if held.id() == id {
			meta, content := held.describe()
			return meta, io.NopCloser(bytes.NewReader(content)), nil
		}
	}
	return nil, nil, fmt.Errorf("snapshot %s has been cut", id)
}

func (s snapshotStore) Create(
	_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	next := snapshot{Index: index, Term: term, Members: members, MembersIndex: membersIndex}
	return &snapshotSink{journal: s.Journal, snapshot: next}, nil
}

// snapshotSink receives the content of a snapshot, which this node has taken or the leader has sent.
type snapshotSink struct {
	bytes.Buffer
	journal  *Journal
	snapshot snapshot
}

func (s *snapshotSink) ID() string  { return s.snapshot.id() }
func (*snapshotSink) Cancel() error { return nil }

// Close completes a checkpoint. It syncs the stores, saves the snapshot, and deletes the entries that are no longer
// needed. If the snapshot is ahead of the stores, it halts the journal with ErrBehind instead.
func (s *snapshotSink) Close() error {
	j, next := s.journal, s.snapshot
	var content snapshotContent
	if err := json.Unmarshal(s.Bytes(), &content); err != nil {
		return err
	}
	next.Applied = min(content.Applied, next.Index)
	next.Bytes = content.Bytes
	if next.Applied > j.config.Machine.Applied() {
		j.halt(ErrBehind)
		return ErrBehind
	}
	durable, err := j.syncMachine()
	if err != nil {
		return err
	}
	var own raft.Log
	matchesOwnLog := j.store.GetLog(next.Index, &own) == nil && own.Term == next.Term
	return j.store.write(func() error {
		if err := j.log.Update(func(state *State) {
			state.Index = durable
			if matchesOwnLog {
				state.Snapshots = j.addSnapshot(*state, next)
			} else {
				state.Snapshots = []snapshot{next}
			}
		}); err != nil {
			return err
		}
		j.bytesSinceCheckpoint.Add(-content.Bytes)
		j.putOffBytes.Store(0)
		return j.store.LogStore.DeleteRange(0, j.log.State().oldest().Index)
	})
}

// addSnapshot returns the state's snapshots with next appended, and without the oldest ones whose entries no replica is
// likely to need.
func (j *Journal) addSnapshot(state State, next snapshot) []snapshot {
	held := slices.Clone(state.Snapshots)
	// The new snapshot replaces the last one if both have the same index, or if the last one covers little log. A quiet
	// group takes a snapshot every minute, and the list must not grow with each of them. A snapshot at which a purge
	// will cut the log must stay.
	last := len(held) - 1
	if last >= 0 && held[last].Index == next.Index || last > 0 && held[last].Bytes < j.config.CheckpointBytes && !state.willBeginAt(held[last]) {
		next.Bytes += held[last].Bytes
		held = held[:last]
	}
	held = append(held, next)

	var bytesToKeep int64
	if until := j.retainUntil.Load(); until != nil && time.Now().Before(*until) && j.config.HasRoom() {
		bytesToKeep = maxRetainedBytes
	} else if len(next.Members.Servers) > 1 {
		bytesToKeep = j.config.KeptBytes
	}
	first := len(held) - 1
	for ; first > 0 && bytesToKeep > 0 && held[first].Bytes <= bytesToKeep; first-- {
		bytesToKeep -= held[first].Bytes
	}
	return held[first:]
}
