package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"shortring/shard/internal/segments"
)

const (
	// These are the keys under which raft stores its current term, and the term and candidate of its last vote.
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
	// stateKey is the key under which the State is stored.
	stateKey = "shortring"

	// firstIndex is the lowest index at which a log may begin. A log always begins at a snapshot, and raft assumes that
	// no snapshot precedes index 1.
	firstIndex = 2
)

// valueKeys lists the keys of all values in a log, in the order in which they are copied.
var valueKeys = []string{termKey, voteTermKey, voteKey, stateKey}

// ErrDamaged means that a log entry or the log's state is missing, fails its checksum or cannot be decoded.
var ErrDamaged = segments.ErrDamaged

// Store holds a log's entries and its state. Each write is durable when it returns.
type Store interface {
	raft.LogStore
	raft.StableStore
	// Purge removes the bytes of the entries that have been deleted from the start of the log.
	Purge() error
	Close() error
}

// Open opens the log in dir. It creates the log if it is missing, and migrates one of format 1. With readOnly it does
// neither, and needs no free disk space.
func Open(files vfs.FS, dir string, readOnly bool) (*Log, error) {
	store, err := openStore(files, dir, readOnly)
	if err != nil {
		return nil, err
	}
	return ReadLog(store)
}

func openStore(files vfs.FS, dir string, readOnly bool) (Store, error) {
	mode := segments.ReadWrite
	if readOnly {
		mode = segments.ReadOnly
	}
	store, err := segments.Open(files, dir, mode)
	switch {
	case err != nil:
		return nil, err
	case !readOnly:
		err = migrate(files, dir, store)
	case needsMigration(files, dir, store):
		_ = store.Close() // It was only read.
		return readFormat1(files, dir)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// Claim is the reason why a new raft group should replace the group that the catalog names for its prefix.
type Claim string

// A group has a claim if it was restored from a backup, or was made by the recover command.
const (
	Restored  Claim = "restored"
	Recovered Claim = "recovered"
)

// State is what a replica stores about itself beside its log entries. It survives a crash.
type State struct {
	// Group is the id of the replica's raft group. It is empty until the replica has begun or joined a group.
	Group string `json:"group"`
	Claim Claim  `json:"claim,omitempty"`
	// Whole is true if the stores hold the effects of every log entry up to Index. If it is false, the stores must be
	// pulled from another replica.
	Whole bool `json:"whole"`
	// Index is the last log entry whose effects are durable in the stores.
	Index uint64 `json:"index"`
	// Ahead is the last log entry whose records a pull may have copied. It can be greater than Index, because the other
	// replica goes on applying entries while it is being copied.
	Ahead uint64 `json:"ahead,omitempty"`
	// PackLost is true if the pack must be set aside before the next pull.
	PackLost bool `json:"pack_lost,omitempty"`
	// Covered is true if the link store can detect the loss of any of its files. An older release writes files whose
	// loss cannot be detected, and it also drops this field when it saves the state.
	Covered bool `json:"covered,omitempty"`
	// Migrated is true once the stores hold nothing in the layout of an earlier format.
	Migrated bool `json:"migrated,omitempty"`
	// Erased is the index up to which the log may hold records of erased links for which no purge is planned yet. It is
	// 0 if there are none.
	Erased uint64 `json:"erased,omitempty"`
	// Purges lists the planned purges, oldest first.
	Purges []purge `json:"purges,omitempty"`
	// Snapshots lists the raft snapshots, oldest first. The log keeps the entries after the oldest snapshot.
	Snapshots []snapshot `json:"snapshots,omitempty"`
}

// MinDumpIndex returns the lowest log index that a dump must have reached for this replica to pull it.
func (s State) MinDumpIndex() uint64 {
	return max(s.Index, s.newest().Applied)
}

// oldest returns the snapshot at which the log begins, or a zero snapshot if there is none.
func (s State) oldest() snapshot {
	if len(s.Snapshots) == 0 {
		return snapshot{}
	}
	return s.Snapshots[0]
}

func (s State) newest() snapshot {
	if len(s.Snapshots) == 0 {
		return snapshot{}
	}
	return s.Snapshots[len(s.Snapshots)-1]
}

// Log holds a replica's log entries and its State. It can be used without raft; a Journal runs raft on it.
type Log struct {
	store    Store
	state    atomic.Pointer[State]
	updating sync.Mutex
}

// ReadLog reads the State from a store and returns the Log. It takes ownership of the store, which is closed when the
// Log is closed or when ReadLog fails.
func ReadLog(store Store) (*Log, error) {
	var state State
	content, err := store.Get([]byte(stateKey))
	if err == nil {
		err = json.Unmarshal(content, &state)
	}
	if err != nil && !errors.Is(err, segments.ErrNoValue) {
		return nil, errors.Join(fmt.Errorf("read the log's state: %w", err), store.Close())
	}
	l := &Log{store: store}
	l.state.Store(&state)
	return l, nil
}

// State returns the state that was last saved.
func (l *Log) State() State {
	return *l.state.Load()
}

// Update calls change on a copy of the state, and saves the result durably.
func (l *Log) Update(change func(*State)) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	state := l.State()
	change(&state)
	content, err := json.Marshal(state)
	if err == nil {
		err = l.store.Set([]byte(stateKey), content)
	}
	if err != nil {
		return fmt.Errorf("save the log's state: %w", err)
	}
	l.state.Store(&state)
	return nil
}

// Begin makes the node the only member of a new raft group, and deletes all existing log entries. The stores must be
// durable up to index.
func (l *Log) Begin(group, node string, index uint64, claim Claim) error {
	last, err := l.store.LastIndex()
	if err != nil {
		return err
	}
	term, _ := l.store.GetUint64([]byte(termKey)) // A new log has no term, and starts from 0.
	if err := l.store.SetUint64([]byte(termKey), term+1); err != nil {
		return err
	}
	at := max(firstIndex, index, last, l.State().newest().Index)
	first := snapshot{Index: at, Term: term + 1, Applied: index, MembersIndex: at, Members: raft.Configuration{
		Servers: []raft.Server{{ID: raft.ServerID(node), Address: raft.ServerAddress(node)}},
	}}
	if err := l.Update(func(s *State) {
		*s = State{
			Group: group, Claim: claim, Whole: true, Index: index,
			Covered: s.Covered, Migrated: s.Migrated, Erased: min(s.Erased, index), Purges: s.Purges, Snapshots: []snapshot{first},
		}
	}); err != nil {
		return err
	}
	return l.store.DeleteRange(0, at)
}

// Join deletes the log and the state of any earlier group, and makes the node a replica of the given group. The replica
// must then pull that group's data.
func (l *Log) Join(group string) error {
	// Leave the old group first, so that a crash never leaves one group's entries under another group's id.
	if err := l.Update(func(s *State) { *s = State{} }); err != nil {
		return err
	}
	if err := l.store.DeleteRange(0, math.MaxUint64); err != nil {
		return err
	}
	return l.Update(func(s *State) { s.Group = group })
}

// Tail describes the part of a log that comes after the last checkpoint.
type Tail struct {
	// Last is the index of the last entry that has commands, or of the checkpoint if there is no such entry.
	Last uint64
	// Committed is the index up to which entries are known to be committed, so that no later leader can replace them.
	Committed uint64
	// Members is the latest membership that the log records.
	Members Members
	// Damaged lists the indexes of the entries that cannot be read or fail their checksum.
	Damaged []uint64
}

// ReadTail reads the entries after the last checkpoint and describes them. node is this node's id: if it is the only
// voter, all of its entries count as committed.
func (l *Log) ReadTail(node string) (Tail, error) {
	state := l.State()
	tail := Tail{Last: state.Index, Committed: state.Index, Members: membersOf(state.newest().Members)}
	err := l.each(state.newest().Index, func(index uint64, stored *raft.Log) error {
		found, err := parseEntry(stored)
		switch {
		case stored.Type == raft.LogConfiguration:
			tail.Members = membersOf(raft.DecodeConfiguration(stored.Data))
		case stored.Type != raft.LogCommand || index <= state.Index:
		case err != nil:
			tail.Last = index
			tail.Damaged = append(tail.Damaged, index)
		default:
			tail.Last = index
			tail.Committed = max(tail.Committed, found.committed)
		}
		return nil
	})
	if tail.Members.IsOnlyVoter(node) {
		tail.Committed = tail.Last
	}
	return tail, err
}

// Entries calls visit with the commands of each undamaged entry after the given index. The commands are empty for an
// entry that was logged in a term other than the one in which it was proposed.
func (l *Log) Entries(after uint64, visit func(index uint64, commands []byte) error) error {
	return l.each(after, func(index uint64, stored *raft.Log) error {
		if found, err := parseEntry(stored); stored.Type == raft.LogCommand && err == nil {
			return visit(index, found.commands)
		}
		return nil
	})
}

// each calls visit for every entry after the given index. An entry that cannot be read is passed as a command entry
// with no data, which parseEntry reports as damaged.
func (l *Log) each(after uint64, visit func(index uint64, stored *raft.Log) error) error {
	last, err := l.store.LastIndex()
	for index := max(after, l.State().oldest().Index) + 1; index <= last && err == nil; index++ {
		var stored raft.Log
		if l.store.GetLog(index, &stored) != nil {
			stored = raft.Log{Index: index}
		}
		err = visit(index, &stored)
	}
	return err
}

// Close closes the log's store.
func (l *Log) Close() error {
	return l.store.Close()
}
