package state

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// ErrNoTallies means that the store of click tallies is damaged, and is about to be replaced.
var ErrNoTallies = fmt.Errorf("%w: its click tallies cannot be read just now", wire.ErrUnavailable)

// clickStore holds the click tallies. Links never wait for it: if it is damaged it is set aside, and the replica goes
// on with an empty one. That one is marked as partial until the replica has copied another's tallies, or an operator
// has accepted the loss. The time of the loss stays, and goes with every copy, so that stats can say what they lack.
type clickStore struct {
	owner *State
	// db is nil if it could not be opened.
	db *tallies.DB
	// broken says that db cannot be used at all, and partial that it lacks tallies.
	broken, partial atomic.Bool
}

// open opens the click tallies, and marks them as partial if they end before the last checkpoint, since the log may no
// longer hold the missing entries. If the tallies cannot be opened, open marks them as broken, and returns that error
// only if the disk is full.
func (c *clickStore) open(checkpoint uint64) (err error) {
	c.db, err = tallies.Open(c.owner.folder.Path(clicksDir), c.owner.smallStoreOptions())
	c.broken.Store(err != nil)
	switch {
	case disk.Full(err):
		return err
	case err != nil:
		c.owner.logger.Error("the click tallies cannot be opened", "cause", err)
		return nil
	}
	return c.detectLoss(checkpoint)
}

func (c *clickStore) close() error {
	db := c.db
	c.db = nil
	if db == nil {
		return nil
	}
	return db.Close()
}

// index returns the last log entry that the tallies hold, or 0 while they are broken.
func (c *clickStore) index() uint64 {
	if c.broken.Load() {
		return 0
	}
	return c.db.State().Index
}

// ignoreDamage returns nil for an error that means damage, and has the supervisor replace the store.
func (c *clickStore) ignoreDamage(err error) error {
	if !tallies.Damaged(err) {
		return err
	}
	if !c.broken.Swap(true) {
		aside := c.owner.folder.Path(clicksDir + asideSuffix)
		c.owner.logger.Error("the click tallies are damaged, and will be set aside", "to", aside, "cause", err)
		c.owner.config.HealthChanged()
	}
	return nil
}

// read gives a reader to a function, and closes it afterwards.
func (c *clickStore) read(use func(*tallies.Reader) error) error {
	if c.broken.Load() {
		return ErrNoTallies
	}
	reader, err := c.db.Read()
	if err != nil {
		return err
	}
	return c.closeReader(reader, use(reader))
}

// closeReader closes a reader, and returns the failure of the work that used it. That work may have met a damaged
// block of another store, so the tallies count as damaged only if their own reader failed or a row did not decode.
func (c *clickStore) closeReader(reader *tallies.Reader, failure error) error {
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
		aside, err := c.owner.disk.Pebble().Stat(c.owner.folder.Path(clicksDir + asideSuffix))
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
	if c.broken.Load() {
		return c.now().Time()
	}
	if c.db == nil {
		return time.Time{}
	}
	lostAt := c.db.State().LostAt
	if lostAt == 0 && c.partial.Load() {
		// On a full disk the time of the loss cannot be saved yet.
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
	switch {
	case v.state.readOnly.Load():
		return wire.ErrFull
	case store.broken.Load():
		return ErrNoTallies
	}
	err := store.db.NoteLoss(tallies.LossAt(note.At), note.Accepted)
	store.partial.Store(store.db.State().Partial)
	if err != nil || note.RowsAt.IsZero() {
		return err
	}
	return errors.Join(v.state.tables().noteLoss(note.RowsAt), v.state.records.Sync())
}
