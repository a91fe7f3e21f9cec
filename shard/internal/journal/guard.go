package journal

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// guardedStore wraps the log's store for raft. raft panics when it cannot save its term or read an entry, and that
// would stop redirects too. guardedStore halts the journal instead, after which nothing is stored, applied, sent or
// answered.
//
// It also hides the entries up to the oldest snapshot. After a pull, those entries may be ones that were never
// committed.
type guardedStore struct {
	raft.LogStore
	raft.StableStore
	journal *Journal
}

// haltingAppends lies under raft's cache of entries, which passes on only the text of an append's error. It halts the
// journal with the error itself, so that a full disk can be told from a broken one.
type haltingAppends struct {
	raft.LogStore
	journal *Journal
}

func (s haltingAppends) StoreLogs(stored []*raft.Log) error {
	return s.journal.store.write(func() error { return s.LogStore.StoreLogs(stored) })
}

// write runs do unless the journal has halted, and halts the journal if do fails.
func (s guardedStore) write(do func() error) error {
	if err := s.journal.halted(); err != nil {
		return err
	}
	err := do()
	if err != nil {
		s.journal.halt(fmt.Errorf("write the log: %w", err))
	}
	return err
}

func (s guardedStore) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.LogStore.DeleteRange(first, last) })
}

func (s guardedStore) Set(key, value []byte) error {
	return s.write(func() error { return s.StableStore.Set(key, value) })
}

func (s guardedStore) SetUint64(key []byte, value uint64) error {
	// raft would panic on an error here. A failed write has halted the journal, so the error can be dropped.
	_ = s.write(func() error { return s.StableStore.SetUint64(key, value) })
	return nil
}

func (s guardedStore) LastIndex() (uint64, error) {
	last, err := s.LogStore.LastIndex()
	if last <= s.journal.log.State().oldest().Index {
		return 0, err
	}
	return last, err
}

func (s guardedStore) GetLog(index uint64, into *raft.Log) error {
	oldest := s.journal.log.State().oldest()
	switch {
	case index < oldest.Index:
		return raft.ErrLogNotFound
	case index == oldest.Index: // raft reads this entry only for its term.
		*into = raft.Log{Index: index, Term: oldest.Term, Type: raft.LogNoop}
		return nil
	}
	err := s.LogStore.GetLog(index, into)
	if errors.Is(err, raft.ErrLogNotFound) {
		if last, _ := s.LastIndex(); index <= last && index > s.journal.log.State().oldest().Index {
			err = fmt.Errorf("log entry %d is missing: %w", index, ErrDamaged)
		}
	}
	if errors.Is(err, ErrDamaged) {
		s.journal.halt(err)
		*into, err = raft.Log{Index: index, Type: raft.LogNoop}, nil
	}
	return err
}
