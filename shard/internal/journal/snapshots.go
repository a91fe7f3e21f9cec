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
	// KeepInterval is how often a replica that catches up renews its lease on the log.
	KeepInterval = 2 * time.Second
	leaseLasts   = 5 * KeepInterval

	// leasedBytes bounds the log that is kept for a lease: a day and more of the busiest day's writes.
	leasedBytes = 8 << 30
)

// ErrBehind halts a journal whose leader no longer has the entries that it needs.
var ErrBehind = errors.New("this replica is behind the start of its leader's log")

// snapshot is a point from which the log can be followed, given stores that have reached Applied.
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

func (s snapshot) describe() (*raft.SnapshotMeta, []byte) {
	content, _ := json.Marshal(mark{Applied: s.Applied}) // only a number
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: s.id(), Index: s.Index, Term: s.Term,
		Configuration: s.Members, ConfigurationIndex: s.MembersIndex, Size: int64(len(content)),
	}, content
}

// snapshotStore keeps snapshots in the log's state, and cuts the log behind them.
type snapshotStore struct{ *Journal }

// List gives the newest snapshot to start from. From then on raft only asks in
// order to send one, and gets the oldest, which asks the least of a replica's stores.
func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	chosen := s.log.State().newest()
	if s.started.Load() {
		chosen = s.log.State().floor()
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
	return &snapshotSink{journal: s.Journal, snapshot: snapshot{Index: index, Term: term, Members: members, MembersIndex: membersIndex}}, nil
}

// snapshotSink takes a snapshot of our own, or one that the leader sends.
type snapshotSink struct {
	bytes.Buffer
	journal  *Journal
	snapshot snapshot
}

func (s *snapshotSink) ID() string  { return s.snapshot.id() }
func (*snapshotSink) Cancel() error { return nil }

func (s *snapshotSink) Close() error {
	j, next := s.journal, s.snapshot
	var at mark
	if err := json.Unmarshal(s.Bytes(), &at); err != nil {
		return err
	}
	next.Applied, next.Bytes = min(at.Applied, next.Index), at.Bytes
	if next.Applied > j.config.Machine.Applied() {
		j.halt(ErrBehind)
		return ErrBehind
	}
	durable, err := j.syncMachine()
	if err != nil {
		return err
	}
	var own raft.Log
	followsOn := j.store.GetLog(next.Index, &own) == nil && own.Term == next.Term
	return j.store.write(func() error {
		if err := j.log.Update(func(state *State) {
			if state.Index = durable; followsOn {
				state.Snapshots = j.keep(state.Snapshots, next)
			} else {
				state.Snapshots = []snapshot{next}
			}
		}); err != nil {
			return err
		}
		j.uncutBytes.Add(-at.Bytes)
		return j.store.LogStore.DeleteRange(0, j.log.State().floor().Index)
	})
}

// keep adds a snapshot, and drops the oldest ones whose log nobody is likely to need.
func (j *Journal) keep(held []snapshot, next snapshot) []snapshot {
	held = slices.Clone(held)
	// A quiet group takes one a minute, and the list must not grow with that.
	if last := len(held) - 1; last >= 0 && held[last].Index == next.Index || last > 0 && held[last].Bytes < j.config.CheckpointBytes {
		next.Bytes, held = next.Bytes+held[last].Bytes, held[:last]
	}
	held = append(held, next)

	var budget int64
	if until := j.leasedUntil.Load(); until != nil && time.Now().Before(*until) && j.config.HasRoom() {
		budget = leasedBytes
	} else if len(next.Members.Servers) > 1 {
		budget = j.config.KeptBytes
	}
	first := len(held) - 1
	for ; first > 0 && budget > 0 && held[first].Bytes <= budget; first-- {
		budget -= held[first].Bytes
	}
	return held[first:]
}
