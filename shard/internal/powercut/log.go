package powercut

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

var errNoPower = errors.New("the power is cut")

// Log implements journal.Store. A write that has returned is durable.
type Log struct {
	disk *Disk
	*logContent
}

type logContent struct {
	mu      sync.Mutex
	entries map[uint64]raft.Log
	values  map[string][]byte
}

func newLogContent() *logContent {
	return &logContent{entries: map[uint64]raft.Log{}, values: map[string][]byte{}}
}

func (l *Log) write(kind Kind, change func()) error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	if !l.disk.On() {
		return errNoPower
	}
	if !l.disk.survives(kind, "log") {
		l.disk.interruptedWrite = change
		return errNoPower
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	return nil
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error {
	return l.StoreLogs([]*raft.Log{entry})
}

// StoreLogs implements raft.LogStore.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	copies := map[uint64]raft.Log{}
	for _, entry := range entries {
		copied := *entry
		copied.Data = slices.Clone(entry.Data)
		copies[entry.Index] = copied
	}
	return l.write(LogAppend, func() { maps.Copy(l.entries, copies) })
}

// DeleteRange implements raft.LogStore.
func (l *Log) DeleteRange(first, last uint64) error {
	return l.write(LogDelete, func() {
		maps.DeleteFunc(l.entries, func(index uint64, _ raft.Log) bool { return first <= index && index <= last })
	})
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, into *raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, found := l.entries[index]
	if !found {
		return raft.ErrLogNotFound
	}
	*into = entry
	return nil
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	return l.end(slices.Min), nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) {
	return l.end(slices.Max), nil
}

// end returns the index that pick chooses from those of all entries, or 0 if the log is empty.
func (l *Log) end(pick func([]uint64) uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		return 0
	}
	return pick(slices.Collect(maps.Keys(l.entries)))
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	name, value := string(key), slices.Clone(value)
	return l.write(LogSet, func() { l.values[name] = value })
}

// Get implements raft.StableStore.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value, found := l.values[string(key)]
	if !found {
		return nil, raftboltdb.ErrKeyNotFound
	}
	return value, nil
}

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// Close does nothing. The log keeps its content, and can be used again.
func (*Log) Close() error {
	return nil
}
