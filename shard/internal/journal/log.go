package journal

import (
	"encoding/json"
	"errors"
	"fmt"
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
)

const (
	// File is the log's name in its directory.
	File = "raft.db"

	// termKey is where raft keeps its term.
	termKey  = "CurrentTerm"
	stateKey = "shortring"

	// firstIndex is where a log begins at the earliest. raft treats index 1 as a
	// beginning that no snapshot precedes.
	firstIndex = 2
)

// Store is where a log is kept. A write is durable, and whole, when it returns.
type Store interface {
	raft.LogStore
	raft.StableStore
	Close() error
}

// OpenStore opens the log's file in dir, or makes it. Read-only, it needs no room on the disk.
func OpenStore(dir string, readOnly bool) (Store, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, File),
		BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, ReadOnly: readOnly},
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(cluster.SyncDir(dir), cluster.SyncDir(filepath.Dir(dir))); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// Claim says why a group is to take the place of the one that the catalog names.
type Claim string

// The ways in which a group comes to have a claim.
const (
	Restored  Claim = "restored"
	Recovered Claim = "recovered"
)

// State is what a replica knows of itself across a crash.
type State struct {
	// Group is empty until the replica has been given one.
	Group string `json:"group"`
	Claim Claim  `json:"claim,omitempty"`
	// Whole says that the stores hold all that the log did up to Index. Otherwise they must be pulled.
	Whole bool   `json:"whole"`
	Index uint64 `json:"index"`
	// Ahead is the latest entry whose records a pull may have brought.
	Ahead uint64 `json:"ahead,omitempty"`
	// PackLost says that the pack is to be set aside before the next pull.
	PackLost bool `json:"pack_lost,omitempty"`
	// Covered says that the store notices the loss of any of its files. An older release, which
	// writes files without that, drops this field when it saves the state.
	Covered bool `json:"covered,omitempty"`
	// Erased, unless it is 0, is an entry up to which the log's file may hold records of erased links.
	Erased uint64 `json:"erased,omitempty"`
	// Snapshots is oldest first. The log is kept from the first on.
	Snapshots []snapshot `json:"snapshots,omitempty"`
}

// Reached returns how far a dump must be to be of use to the replica.
func (s State) Reached() uint64 {
	return max(s.Index, s.newest().Applied)
}

// floor returns the snapshot at which the log begins.
func (s State) floor() snapshot {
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

// Log is a replica's log at rest. A Journal runs raft on it.
type Log struct {
	store    Store
	state    atomic.Pointer[State]
	updating sync.Mutex
}

// ReadLog reads a store's state. The store is the log's from then on, and is closed with it.
func ReadLog(store Store) (*Log, error) {
	var state State
	content, err := store.Get([]byte(stateKey))
	if err == nil {
		content, err = withoutChecksum(content)
	}
	if err == nil {
		err = json.Unmarshal(content, &state)
	}
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, errors.Join(fmt.Errorf("read the log's state: %w", err), store.Close())
	}
	l := &Log{store: checkedStore{store}}
	l.state.Store(&state)
	return l, nil
}

// State returns the state that was last saved.
func (l *Log) State() State {
	return *l.state.Load()
}

// Update saves a change to the state.
func (l *Log) Update(change func(*State)) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	state := l.State()
	change(&state)
	content, err := json.Marshal(state)
	if err == nil {
		err = l.store.Set([]byte(stateKey), withChecksum(content))
	}
	if err != nil {
		return fmt.Errorf("save the log's state: %w", err)
	}
	l.state.Store(&state)
	return nil
}

// Begin makes the node the only member of a new group, whose stores are durable at index.
func (l *Log) Begin(group, node string, index uint64, claim Claim) error {
	last, err := l.store.LastIndex()
	if err != nil {
		return err
	}
	term, _ := l.store.GetUint64([]byte(termKey)) // a new log has none
	if err := l.store.SetUint64([]byte(termKey), term+1); err != nil {
		return err
	}
	at := max(firstIndex, index, last, l.State().newest().Index)
	first := snapshot{Index: at, Term: term + 1, Applied: index, MembersIndex: at, Members: raft.Configuration{
		Servers: []raft.Server{{ID: raft.ServerID(node), Address: raft.ServerAddress(node)}},
	}}
	if err := l.Update(func(s *State) {
		*s = State{Group: group, Claim: claim, Whole: true, Index: index, Covered: s.Covered, Erased: min(s.Erased, index), Snapshots: []snapshot{first}}
	}); err != nil {
		return err
	}
	return l.store.DeleteRange(0, at)
}

// Join forgets any other group, and makes the node a replica that has yet to pull this one's data.
func (l *Log) Join(group string) error {
	// In no group first, so that a crash never leaves one group's entries under another's name.
	if err := l.Update(func(s *State) { *s = State{} }); err != nil {
		return err
	}
	if err := l.store.DeleteRange(0, math.MaxUint64); err != nil {
		return err
	}
	return l.Update(func(s *State) { s.Group = group })
}

// Tail is what a log holds beyond its stores' last checkpoint.
type Tail struct {
	// Last is the last entry that has commands, or the checkpoint if none has.
	Last uint64
	// Committed is how far the entries are known to stand, whoever leads next.
	Committed uint64
	// Members is the group as the log last has it.
	Members Members
	// Damaged holds the entries that fail their check.
	Damaged []uint64
}

// ReadTail reads the log through, from the last checkpoint on.
func (l *Log) ReadTail(node string) (Tail, error) {
	state := l.State()
	tail := Tail{Last: state.Index, Committed: state.Index, Members: membersOf(state.newest().Members)}
	err := l.each(state.newest().Index, func(index uint64, stored *raft.Log) error {
		switch found, err := parseEntry(stored); {
		case stored.Type == raft.LogConfiguration:
			tail.Members = membersOf(raft.DecodeConfiguration(stored.Data))
		case stored.Type != raft.LogCommand || index <= state.Index:
		case err != nil:
			tail.Last, tail.Damaged = index, append(tail.Damaged, index)
		default:
			tail.Last, tail.Committed = index, max(tail.Committed, found.committed)
		}
		return nil
	})
	if tail.Members.Only(node) {
		tail.Committed = tail.Last
	}
	return tail, err
}

// Entries visits the commands of each intact entry after an index. Those of a void entry are empty.
func (l *Log) Entries(after uint64, visit func(index uint64, commands []byte) error) error {
	return l.each(after, func(index uint64, stored *raft.Log) error {
		if found, err := parseEntry(stored); stored.Type == raft.LogCommand && err == nil {
			return visit(index, found.commands)
		}
		return nil
	})
}

// each gives an entry that cannot be read as one whose commands are damaged.
func (l *Log) each(after uint64, visit func(index uint64, stored *raft.Log) error) error {
	last, err := l.store.LastIndex()
	for index := max(after, l.State().floor().Index) + 1; index <= last && err == nil; index++ {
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
