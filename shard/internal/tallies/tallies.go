// Package tallies keeps a shard's clicks: for each link that has any, a summary
// and a tally for each hour or day.
//
// Unlike the indexes, they cannot be derived from the records, so they have a store
// of their own. It has no log. Each entry's changes are stored in one batch with
// its index, so an entry that is replayed counts once; and a sender's batches are
// numbered, so one that is sent twice does too.
package tallies

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
	"shortring/internal/disk"
)

// State is how far the store has come.
type State struct {
	Index uint64
	// Partial says that tallies were lost, and that nobody has accepted that. Another replica may have them.
	Partial bool
	// LostAt stays when a loss is accepted. The state of an earlier release ends before it.
	LostAt LossTime
}

// DB is safe for concurrent use.
type DB struct {
	pebble *disk.Store

	writing sync.Mutex
	state   atomic.Pointer[State]
	// saved is the state in the last batch.
	saved          State
	predatesLosses bool
}

// Open opens the store in dir, or makes it.
func Open(dir string, options disk.StoreOptions) (*DB, error) {
	store, err := options.Open(dir, "clicks")
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	db := &DB{pebble: store}
	if err := db.readState(); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", dir, err), store.Close())
	}
	db.state.Store(new(db.saved))
	return db, nil
}

func (db *DB) readState() error {
	err := readFixed(db.pebble, stateKey, &db.saved)
	if !errors.Is(err, clicks.ErrDamaged) {
		return err
	}
	var short shortState
	err = readFixed(db.pebble, stateKey, &short)
	db.saved, db.predatesLosses = State{Index: short.Index, Partial: short.Partial}, true
	return err
}

// shortState is the state as earlier releases store it.
type shortState struct {
	Index   uint64
	Partial bool
}

// readFixed leaves the value alone if there is no such row.
func readFixed[T State | shortState | lastBatch](from pebble.Reader, key []byte, value *T) error {
	data, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err = binary.Decode(data, binary.BigEndian, value); err != nil {
		err = clicks.ErrDamaged
	}
	return errors.Join(err, closer.Close())
}

func encodeFixed[T State | lastBatch | Ages](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // fails only for a size that is not fixed
	return data
}

// Damaged reports whether an error means that the store's content is, and not that the disk failed a call.
func Damaged(err error) bool {
	return errors.Is(err, clicks.ErrDamaged) || pebble.IsCorruptionError(err)
}

// State returns how far the store has come.
func (db *DB) State() State {
	return *db.state.Load()
}

// Apply makes the changes of one log entry, unless it has done so before.
func (db *DB) Apply(index uint64, changes []func(*Writer) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	next := db.State()
	if index <= next.Index {
		return nil
	}
	if next.Index = index; len(changes) == 0 {
		db.state.Store(&next)
		return nil
	}
	return db.write(next, changes...)
}

// Fill makes changes that come from no log, while a copy is being made.
func (db *DB) Fill(change func(*Writer) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.write(db.State(), change)
}

// SetState says, durably, what the store now holds.
func (db *DB) SetState(next State) error {
	return db.changeState(func(state *State) { *state = next })
}

// SetIndex is SetState for a store that moves to another log. It keeps what is known of a loss.
func (db *DB) SetIndex(index uint64) error {
	return db.changeState(func(state *State) { state.Index = index })
}

func (db *DB) changeState(change func(*State)) error {
	db.writing.Lock()
	state := db.State()
	change(&state)
	db.state.Store(&state)
	db.writing.Unlock()
	return db.Sync()
}

func (db *DB) write(next State, changes ...func(*Writer) error) (err error) {
	if err := db.pebble.Err(); err != nil {
		return err
	}
	w := &Writer{batch: db.pebble.NewIndexedBatch()}
	defer w.batch.Close() //nolint:errcheck // fails only if closed twice
	for i := 0; i < len(changes) && err == nil; i++ {
		err = changes[i](w)
	}
	if err = errors.Join(err, w.err, w.batch.Set(stateKey, encodeFixed(next), nil)); err == nil {
		err = w.batch.Commit(pebble.NoSync)
	}
	if err != nil {
		return fmt.Errorf("write click tallies: %w", err)
	}
	db.saved = next
	db.state.Store(&next)
	return nil
}

// Sync makes all that has been applied durable.
func (db *DB) Sync() (err error) {
	db.writing.Lock()
	if state := db.State(); state != db.saved {
		err = db.write(state)
	}
	db.writing.Unlock()
	return errors.Join(err, db.pebble.Flush())
}

// Close closes the store. No other call may be under way.
func (db *DB) Close() error {
	return db.pebble.Close()
}
