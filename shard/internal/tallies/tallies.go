// Package tallies stores a shard's clicks. Each link that has any gets a summary of all its clicks, and a tally for
// each hour or day.
//
// Unlike the indexes, clicks cannot be derived from the records, so they have a store of their own. That store has no
// write-ahead log. The changes of each log entry are written in one batch with that entry's index, so an entry that is
// replayed is counted only once. Each router numbers the batches of clicks that it sends, so a batch that is sent twice
// is also counted only once.
//
// Counting a click reads nothing: it writes merge operands, which Pebble adds up later (merge.go). Whatever needs a
// read is done in the background, by each replica for itself: ranking (settle.go), moving finished days into blocks
// (blocks.go), ageing (age.go) and purging (purge.go).
package tallies

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/pace"
)

// State says which log entries the store has applied, and whether it has lost tallies.
type State struct {
	// Index is the last log entry that the store has applied.
	Index uint64
	// Partial says that tallies were lost, and that no admin has accepted the loss. Another replica may have them.
	Partial bool
	// LostAt is the time before which tallies may be missing. It stays after the loss is accepted.
	LostAt LossTime
}

// storedState is the value of the row that every write sets.
type storedState struct {
	State
	// Unmoved says that some tallies may still be in the layout of format 1.
	Unmoved bool
	// DueLists is the number of the last list of links that are due to be settled.
	DueLists uint64
	// Ageing holds the ages of the ageing that the leader has asked for, until that is done.
	Ageing Ages
}

// rowsPerWrite is how many rows a job in the background changes in one write. No log entry is applied meanwhile.
const rowsPerWrite = 256

// DB is safe for concurrent use.
type DB struct {
	pebble *disk.Store

	writing sync.Mutex
	state   atomic.Pointer[storedState]
	// saved is the state that the last batch wrote. It lags behind state after entries that changed no tally.
	saved          storedState
	predatesLosses bool
	abandoned      atomic.Bool
	history        rankHistory
	starts         startCache
}

// Open opens the store in dir, or makes it.
func Open(dir string, options disk.StoreOptions) (*DB, error) {
	options.GuardManifest = true
	options.SpareManifest = true
	store, err := options.OpenWith(dir, "clicks", func(settings *pebble.Options) {
		settings.Merger = merger
		// A report unpacks every block in its range, which this does twice as fast as the default.
		settings.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	})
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
	db.saved = storedState{State: State{Index: short.Index, Partial: short.Partial}, Unmoved: true}
	db.predatesLosses = true
	return err
}

// shortState is the State as format 1 stores it, without LostAt.
type shortState struct {
	Index   uint64
	Partial bool
}

// readFixed decodes the row under a key into value. If there is no such row, it leaves value unchanged.
func readFixed[T storedState | shortState | lastBatch](from pebble.Reader, key []byte, value *T) error {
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

func encodeFixed[T storedState | lastBatch | Ages](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // It fails only for a type whose size is not fixed.
	return data
}

// Damaged reports whether an error means that the store's content is damaged, and not that a call to the disk failed.
func Damaged(err error) bool {
	// Pebble reads past the end of a file only if that has been cut short.
	return errors.Is(err, clicks.ErrDamaged) || pebble.IsCorruptionError(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// State returns the store's present state.
func (db *DB) State() State {
	return db.state.Load().State
}

// Apply makes the changes of one log entry, unless it has done so before.
func (db *DB) Apply(index uint64, changes []func(*Writer) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	next := *db.state.Load()
	if index <= next.Index {
		return nil
	}
	next.Index = index
	if len(changes) == 0 {
		db.state.Store(&next)
		return nil
	}
	return db.write(next, changes...)
}

// Fill makes changes that do not come from a log entry, such as those of a pull, a restore or a job in the background.
func (db *DB) Fill(change func(*Writer) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.write(*db.state.Load(), change)
}

// changeRows makes a change for each of some keys, in several writes with rests between them.
func (db *DB) changeRows(keys [][]byte, pacer *pace.Pacer, change func(w *Writer, key []byte) error) error {
	for some := range slices.Chunk(keys, rowsPerWrite) {
		err := db.Fill(func(w *Writer) (err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				err = change(w, some[i])
			}
			return err
		})
		if err != nil {
			return err
		}
		pacer.Step()
	}
	return nil
}

// SetState durably replaces the store's state.
func (db *DB) SetState(next State) error {
	return db.changeState(func(state *State) { *state = next })
}

// SetIndex durably sets the index, for a store that moves to another log. It keeps what is known of a loss.
func (db *DB) SetIndex(index uint64) error {
	return db.changeState(func(state *State) { state.Index = index })
}

func (db *DB) changeState(change func(*State)) error {
	db.writing.Lock()
	state := *db.state.Load()
	change(&state.State)
	db.state.Store(&state)
	db.writing.Unlock()
	return db.Sync()
}

func (db *DB) write(next storedState, changes ...func(*Writer) error) (err error) {
	if err := db.pebble.Err(); err != nil {
		return err
	}
	if db.abandoned.Load() {
		return clicks.ErrDamaged
	}
	w := &Writer{store: db.pebble.DB, batch: db.pebble.NewBatch(), next: next, history: &db.history, starts: &db.starts}
	for i := 0; i < len(changes) && err == nil; i++ {
		err = changes[i](w)
	}
	if err == nil {
		err = w.commit()
	}
	if err := errors.Join(err, w.batch.Close()); err != nil {
		return fmt.Errorf("write click tallies: %w", err)
	}
	db.saved = w.next
	db.state.Store(new(w.next))
	return nil
}

// Sync makes all that has been applied durable.
func (db *DB) Sync() (err error) {
	db.writing.Lock()
	state := *db.state.Load()
	if state != db.saved {
		err = db.write(state)
	}
	db.writing.Unlock()
	return errors.Join(err, db.pebble.Flush())
}

// Close closes the store. No other call may be under way.
func (db *DB) Close() error {
	return db.pebble.Close()
}
