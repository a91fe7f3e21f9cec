package state

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/bell"
	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// ErrNoTallies means that the store of click tallies is damaged, and has not been salvaged yet.
var ErrNoTallies = fmt.Errorf("%w: its click tallies cannot be read just now", wire.ErrUnavailable)

// clickStore holds the click tallies. Links never wait for it: if it is damaged, the replica goes on without it until it
// has been salvaged (clicks_salvage.go). It is then marked as partial until the replica has copied another's tallies, or
// an operator has accepted the loss. The time of the loss stays, and goes with every copy, so that stats can say what
// they lack.
type clickStore struct {
	owner *State
	// db is nil while it is closed. A salvage replaces it, so it may be used only while broken is false, and only by
	// whoever holds users or the owner's applying.
	db    *tallies.DB
	users sync.RWMutex
	// broken says that db cannot be used at all, and partial that it lacks tallies.
	broken, partial atomic.Bool
	// damaged says that the store must be salvaged even if it can be opened. broke is rung when it is set.
	damaged atomic.Bool
	broke   bell.Bell
	// salvaging says that a salvage is running, and salvageFailed that the last one has failed.
	salvaging, salvageFailed atomic.Bool
}

// path returns the store's folder, with a suffix.
func (c *clickStore) path(suffix string) string {
	return c.owner.folder.Path(clicksDir + suffix)
}

func (c *clickStore) exists(suffix string) bool {
	_, err := c.owner.disk.Pebble().Stat(c.path(suffix))
	return err == nil
}

// open opens the click tallies, and marks them as partial if they end before the last checkpoint, since the log may no
// longer hold the missing entries. If the tallies cannot be opened, open marks them as broken, and returns that error
// only if the disk is full.
func (c *clickStore) open(checkpoint uint64) (err error) {
	if c.damaged.Load() || c.exists(salvagingSuffix) || c.exists(salvagedSuffix) {
		c.broken.Store(true)
		return nil
	}
	c.db, err = c.openStore()
	if err != nil {
		c.broken.Store(true)
	}
	switch {
	case disk.Full(err):
		return err
	case err != nil:
		c.owner.logger.Error("the click tallies cannot be opened", "cause", err)
		c.owner.damage.total.Add(1)
		return nil
	}
	c.markUsable()
	return c.detectLoss(checkpoint)
}

func (c *clickStore) openStore() (*tallies.DB, error) {
	options := c.owner.smallStoreOptions()
	options.Damaged = c.noteDamage
	return tallies.Open(c.path(""), options)
}

// markUsable clears broken, unless Pebble's own work has met damage since the store was opened.
func (c *clickStore) markUsable() {
	c.broken.Store(false)
	if c.damaged.Load() {
		c.broken.Store(true)
	}
}

func (c *clickStore) close() error {
	db := c.db
	c.db = nil
	if db == nil {
		return nil
	}
	return db.Close()
}

// hold keeps db in place until release is called. It returns false, and never waits, if the store cannot be used.
func (c *clickStore) hold() bool {
	if !c.users.TryRLock() {
		return false
	}
	if c.broken.Load() || c.db == nil {
		c.release()
		return false
	}
	return true
}

func (c *clickStore) release() {
	c.users.RUnlock()
}

// use gives the store to a function that reads no other store. It returns ErrNoTallies if the store is broken, or if the
// function meets damage.
func (c *clickStore) use(work func(*tallies.DB) error) error {
	if !c.hold() {
		return ErrNoTallies
	}
	defer c.release()
	err := work(c.db)
	if err != nil && c.ignoreDamage(err) == nil {
		return ErrNoTallies
	}
	return err
}

// state returns the state of the tallies, which is zero while they are broken.
func (c *clickStore) state() tallies.State {
	if !c.hold() {
		return tallies.State{}
	}
	defer c.release()
	return c.db.State()
}

// index returns the last log entry that the tallies hold, or 0 while they are broken.
func (c *clickStore) index() uint64 {
	return c.state().Index
}

// ignoreDamage returns nil for an error that means damage, and has the store salvaged.
func (c *clickStore) ignoreDamage(err error) error {
	if !tallies.Damaged(err) {
		return err
	}
	c.noteDamage(err)
	return nil
}

// noteDamage takes the store out of use until it has been salvaged. It does not block.
func (c *clickStore) noteDamage(cause error) {
	isNews := !c.damaged.Swap(true)
	c.broken.Store(true)
	if !isNews {
		return
	}
	c.owner.logger.Error("the click tallies are damaged, and will be salvaged", "cause", cause)
	c.owner.damage.total.Add(1)
	c.broke.Ring()
	c.owner.damage.found.Ring()
}

// stillUsable returns ErrNoTallies once the store is broken. A long read must stop then, since a salvage waits for it.
func (c *clickStore) stillUsable() error {
	if c.broken.Load() {
		return ErrNoTallies
	}
	return nil
}

// newReader returns a reader, which must be given to closeReader.
func (c *clickStore) newReader() (*tallies.Reader, error) {
	if !c.hold() {
		return nil, ErrNoTallies
	}
	reader, err := c.db.Read()
	if err != nil {
		c.release()
		return nil, err
	}
	return reader, nil
}

// read gives a reader to a function, and closes it afterwards.
func (c *clickStore) read(use func(*tallies.Reader) error) error {
	reader, err := c.newReader()
	if err != nil {
		return err
	}
	return c.closeReader(reader, use(reader))
}

// closeReader closes a reader, and returns the failure of the work that used it. That work may have met a damaged
// block of another store, so the tallies count as damaged only if their own reader failed or a row did not decode.
func (c *clickStore) closeReader(reader *tallies.Reader, failure error) error {
	defer c.release()
	ownErr := reader.Close()
	if errors.Is(failure, clicks.ErrDamaged) {
		ownErr = failure
	}
	if ownErr != nil && c.ignoreDamage(ownErr) == nil {
		return ErrNoTallies
	}
	return failure
}

// detectLoss marks tallies that have just been opened as partial, if they do not reach the checkpoint.
func (c *clickStore) detectLoss(checkpoint uint64) error {
	found := c.db.State()
	next := found
	switch {
	case found.Index < checkpoint:
		c.owner.logger.Error("click tallies are missing or old; those of another replica will take their place, if there is one")
		c.owner.damage.total.Add(1)
		next = tallies.State{Index: checkpoint, Partial: true, LostAt: c.now()}
	case found.Partial && found.LostAt == 0:
		next.LostAt = c.now()
	case c.db.PredatesLosses():
		// A release of format 1 forgot a loss that no replica could repair, but it left the damaged store aside.
		aside, err := c.owner.disk.Pebble().Stat(c.path(asideSuffix))
		if err == nil {
			next.Partial = true
			next.LostAt = tallies.LossAt(aside.ModTime())
		}
	}
	c.partial.Store(next.Partial)
	if next == found || c.owner.readOnly.Load() {
		return nil
	}
	return c.db.SetState(next)
}

func (c *clickStore) now() tallies.LossTime {
	return tallies.LossAt(c.owner.config.Now())
}

// lostAt returns the time before which clicks may be missing, or zero if none were lost.
func (c *clickStore) lostAt() time.Time {
	lostAt := c.state().LostAt
	if lostAt == 0 && (c.broken.Load() || c.partial.Load()) {
		// The time of the loss is not saved until a salvage has ended, or a full disk has room.
		lostAt = c.now()
	}
	return lostAt.Time()
}

// stateOfDump returns the state of tallies that were copied from a dump.
func (c *clickStore) stateOfDump(header wire.DumpHeader) tallies.State {
	copied := tallies.State{Index: header.Index, Partial: header.TalliesPartial, LostAt: tallies.LossAt(header.TalliesLostAt)}
	if copied.Partial && copied.LostAt == 0 {
		copied.LostAt = cmp.Or(tallies.LossAt(header.Complete), c.now())
	}
	return copied
}

// Tallies calls use with a reader of the click tallies, and closes the reader afterwards.
func (v View) Tallies(use func(*tallies.Reader) error) error {
	return v.state.clicks.read(use)
}

// LossesIn returns the times before which a dump may lack clicks and rows.
func (v View) LossesIn(header wire.DumpHeader) wire.LossNote {
	copied := v.state.clicks.stateOfDump(header)
	return wire.LossNote{At: copied.LostAt.Time(), RowsAt: rowsLostAtIn(header, copied)}
}

// NoteLoss records on this replica that clicks or rows from before some time are missing.
func (v View) NoteLoss(note wire.LossNote) error {
	store := &v.state.clicks
	if v.state.readOnly.Load() {
		return wire.ErrFull
	}
	err := store.use(func(db *tallies.DB) error {
		err := db.NoteLoss(tallies.LossAt(note.At), note.Accepted)
		store.partial.Store(db.State().Partial)
		return err
	})
	if err != nil || note.RowsAt.IsZero() {
		return err
	}
	return errors.Join(v.state.tables().noteLoss(note.RowsAt), v.state.records.Sync())
}
