package tallies

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// errEnough is how a visit ends a scan early, with no failure.
var errEnough = errors.New("the scan has gone far enough")

// Reader sees the store as it was when the reader was made. It is not safe for concurrent use.
type Reader struct {
	rows *pebble.Iterator
	// unmoved says that some tallies may still be in the layout of format 1.
	unmoved bool
	key     []byte

	history *rankHistory
	// earlierRanks holds the ranks that the reader gives to the links that have moved since the time that it sees.
	earlierRanks map[string]int64
}

// Read returns a reader, which must be closed before the store is.
func (db *DB) Read() (*Reader, error) {
	// The state is read first, since Unmoved turns false only after the last tally has moved.
	unmoved := db.Unmoved()
	r, err := newReader(db.pebble, unmoved)
	r.history = &db.history
	return r, err
}

func newReader(from pebble.Reader, unmoved bool) (*Reader, error) {
	rows, err := from.NewIter(nil)
	return &Reader{rows: rows, unmoved: unmoved}, err
}

// reading gives a reader to a function, and closes it afterwards.
func (db *DB) reading(use func(*Reader) error) error {
	r, err := db.Read()
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.Close())
}

// Close ends the reader.
func (r *Reader) Close() error {
	return r.rows.Close()
}

// between visits the rows whose keys are from one key up to, but not including, another.
func (r *Reader) between(from, to []byte, visit func(key, value []byte) error) error {
	for more := r.rows.SeekGE(from); more && bytes.Compare(r.rows.Key(), to) < 0; more = r.rows.Next() {
		value, err := r.rows.ValueAndErr()
		if err == nil {
			err = visit(r.rows.Key(), value)
		}
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	// An iterator that meets damage just stops early, so its error must be checked.
	return r.rows.Error()
}

// ofKind visits all rows of one kind.
func (r *Reader) ofKind(kind byte, visit func(key, value []byte) error) error {
	return r.between([]byte{kind}, []byte{kind + 1}, visit)
}

// summary returns a link's summary, which is zero if the link has none.
func (r *Reader) summary(key []byte) (summary, error) {
	r.key = summaryKey(r.key, key)
	if !r.rows.SeekGE(r.key) || !bytes.Equal(r.rows.Key(), r.key) {
		return summary{}, r.rows.Error()
	}
	value, err := r.rows.ValueAndErr()
	if err != nil {
		return summary{}, err
	}
	return decodeSummary(value)
}

// summaries visits the summaries in a range of the store's keys, each with the key of its link.
func (r *Reader) summaries(from, to []byte, visit func(key []byte, s summary) error) error {
	return r.between(from, to, func(key, value []byte) error {
		at, isOfLink := parseRow(key)
		switch {
		case !isOfLink:
			return clicks.ErrDamaged
		case at.span != 0:
			// This is a tally that format 1 stored after the summary.
			return nil
		}
		s, err := decodeSummary(value)
		if err != nil {
			return err
		}
		return visit(at.link, s)
	})
}

// Summary returns the totals of all clicks that a link has ever had.
func (r *Reader) Summary(key string) (clicks.Summary, error) {
	s, err := r.summary([]byte(key))
	return s.Summary, err
}

// AllTime is like Summary, but includes the clicks that the link was imported with.
func (r *Reader) AllTime(key []byte) (clicks.Summary, error) {
	s, err := r.summary(key)
	s.Clicks += s.imported
	return s.Summary, err
}

// VisitedAfter returns the next links after a key that have had a visit and are not deleted, up to a limit.
func (r *Reader) VisitedAfter(after string, limit int) (visited []string, err error) {
	err = r.summaries(afterLink(nil, after), []byte{linkRow + 1}, func(key []byte, s summary) error {
		if s.visibility == shown && s.visits() > 0 {
			visited = append(visited, string(key))
		}
		if len(visited) == limit {
			return errEnough
		}
		return nil
	})
	return visited, err
}
