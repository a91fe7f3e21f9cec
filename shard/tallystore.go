package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// Links never wait for tallies. A store of them that is damaged is set aside, and the
// replica goes on with an empty one, marked partial, until it can copy another replica's.

// copySuffix marks the tallies that a pull is bringing. The old ones stay until they are whole.
const copySuffix = ".new"

// rowsPerFill bounds the memory of a copy.
const rowsPerFill = 256

var (
	errNoTallies      = fmt.Errorf("%w: its click tallies cannot be read just now", wire.ErrUnavailable)
	errRowUnreadable  = fmt.Errorf("%w: a row of its tallies cannot be read", wire.ErrDumpDamaged)
	errTalliesPartial = errors.New("some click tallies were lost, and another replica has them")
)

func (s *replica) openTalliesIn(name string) (*tallies.DB, error) {
	return tallies.Open(s.folder.Path(name), s.storeOptions())
}

// openTallies fails only for a full disk. They must be at least as far as the last checkpoint, since the log may begin there.
func (s *replica) openTallies(checkpoint uint64) (err error) {
	s.tallies, err = s.openTalliesIn(clicksDir)
	if s.talliesBroken.Store(err != nil); disk.Full(err) {
		return err
	} else if err != nil {
		s.logger.Error("the click tallies cannot be opened", "cause", err)
		return nil
	}
	return s.findLoss(checkpoint)
}

// judgeTallies returns nil for damage, which it has the supervisor deal with.
func (s *replica) judgeTallies(err error) error {
	if !tallies.Damaged(err) {
		return err
	}
	if !s.talliesBroken.Swap(true) {
		s.logger.Error("the click tallies are damaged, and will be set aside", "to", s.folder.Path(clicksDir+asideSuffix), "cause", err)
		s.reconsider.Ring()
	}
	return nil
}

// readTallies gives read a view that lasts as long as the context which it is given.
func (s *replica) readTallies(ctx context.Context, read func(context.Context, *tallies.Reader) error) error {
	ctx, release, err := s.useAtLength(ctx)
	if err != nil {
		return err
	}
	defer release()
	return s.viewTallies(func(r *tallies.Reader) error { return read(ctx, r) })
}

// viewTallies needs the stores to be in use.
func (s *replica) viewTallies(read func(*tallies.Reader) error) error {
	if s.talliesBroken.Load() {
		return errNoTallies
	}
	r, err := s.tallies.Read()
	if err != nil {
		return err
	}
	return s.closeView(r, read(r))
}

// closeView blames the tallies only for a row that does not decode, or for what their own reader has met.
// The failure may be of a damaged block in the pack or the indexes.
func (s *replica) closeView(r *tallies.Reader, failure error) error {
	own := r.Close()
	if errors.Is(failure, clicks.ErrDamaged) {
		own = failure
	}
	if own != nil && s.judgeTallies(own) == nil {
		return errNoTallies
	}
	return failure
}

// canPullTallies reports whether another replica has all tallies, and the group can spare this one meanwhile.
func (s *replica) canPullTallies() bool {
	sources := slices.DeleteFunc(s.sources(s.running), func(source wire.Report) bool { return source.Role < wire.Current })
	return len(sources) == len(s.others()) && slices.ContainsFunc(sources, func(source wire.Report) bool { return !source.TalliesPartial })
}

// tallyCopy stores a dump's rows in a store that held none.
type tallyCopy struct {
	into  *tallies.DB
	rows  [][2][]byte
	marks []tallies.Mark
}

func (c *tallyCopy) add(key string, value []byte) error {
	if _, _, err := tallies.Check([]byte(key), value); err != nil {
		return errRowUnreadable
	}
	if c.rows = append(c.rows, [2][]byte{[]byte(key), value}); len(c.rows) < rowsPerFill {
		return nil
	}
	return c.flush()
}

func (c *tallyCopy) flush() error {
	rows, marks := c.rows, c.marks
	if c.rows, c.marks = nil, nil; len(rows)+len(marks) == 0 {
		return nil
	}
	return c.into.Fill(func(w *tallies.Writer) (err error) {
		for _, row := range rows {
			err = errors.Join(err, w.Copy(row[0], row[1]))
		}
		return errors.Join(err, w.Follow(marks...))
	})
}

// follow brings the rows so far into line with a record, which may be newer than they are.
func (c *tallyCopy) follow(record link.Record) error {
	if record.Revision > 1 || tallies.Affects(link.Record{}, record) {
		c.marks = append(c.marks, tallies.MarkOf(record))
	}
	if len(c.marks) < rowsPerFill {
		return nil
	}
	return c.flush()
}

// pullTallies gives pull a sink for rows. Once it succeeds, they take the place of this replica's. Nothing else may be using those.
func (s *replica) pullTallies(pull func(add func(key string, value []byte) error) (tallies.State, error)) error {
	on, path := s.disk.Pebble(), s.folder.Path(clicksDir)
	if err := on.RemoveAll(path + copySuffix); err != nil {
		return err
	}
	fresh, err := s.openTalliesIn(clicksDir + copySuffix)
	if err != nil {
		return err
	}
	copied := tallyCopy{into: fresh}
	state, err := pull(copied.add)
	if err == nil {
		err = errors.Join(copied.flush(), fresh.SetState(state))
	}
	if err = errors.Join(err, fresh.Close()); err != nil {
		return err
	}

	s.using.Lock()
	defer s.using.Unlock()
	if s.talliesBroken.Store(true); s.tallies != nil {
		_ = s.tallies.Close() // they are thrown away
		s.tallies = nil
	}
	if err := s.setAside(clicksDir); err != nil {
		return err
	}
	if err := errors.Join(on.Rename(path+copySuffix, path), s.syncFolder()); err != nil {
		return err
	}
	return errors.Join(s.openTallies(state.Index), s.removeAside(clicksDir))
}
