package tallies

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
	"shortring/internal/link"
)

const endOfTime = clicks.Hour(math.MaxUint32)

// Reader sees the store as it was when the reader was made. It is for one goroutine.
type Reader struct {
	rows *pebble.Iterator
	key  []byte
}

// Read returns a reader, which must be closed before the store is.
func (db *DB) Read() (*Reader, error) {
	return newReader(db.pebble)
}

func newReader(from pebble.Reader) (*Reader, error) {
	rows, err := from.NewIter(nil)
	return &Reader{rows: rows}, err
}

// Close ends the reader.
func (r *Reader) Close() error {
	return r.rows.Close()
}

// get returns nil if there is no such row. The value is good until the next call.
func (r *Reader) get(key []byte) ([]byte, error) {
	if !r.rows.SeekGE(key) || !bytes.Equal(r.rows.Key(), key) {
		return nil, r.rows.Error()
	}
	return r.rows.ValueAndErr()
}

func (r *Reader) summary(key []byte) (summary, error) {
	r.key = summaryKey(r.key, key)
	value, err := r.get(r.key)
	if value == nil {
		return summary{}, err
	}
	return decodeSummary(value)
}

// Summary returns all of a link's clicks, ever.
func (r *Reader) Summary(key string) (clicks.Summary, error) {
	s, err := r.summary([]byte(key))
	return s.Summary, err
}

// Rank returns a link's clicks with those that were imported.
func (r *Reader) Rank(key string) (int64, error) {
	s, err := r.summary([]byte(key))
	return s.rank(), err
}

// between visits the rows from one key up to another.
func (r *Reader) between(from, to []byte, visit func(key, value []byte) error) error {
	for more := r.rows.SeekGE(from); more && bytes.Compare(r.rows.Key(), to) < 0; more = r.rows.Next() {
		value, err := r.rows.ValueAndErr()
		if err == nil {
			err = visit(r.rows.Key(), value)
		}
		if err != nil {
			return err
		}
	}
	return r.rows.Error() // an iterator that meets damage only stops early
}

func (r *Reader) tallies(key []byte, from, to clicks.Hour, visit func(at row, tally []byte) error) error {
	r.key = tallyKey(r.key, key, from, 0)
	return r.between(r.key, tallyKey(nil, key, to, 0), func(key, value []byte) error {
		at, _ := parseRow(key)
		return visit(at, value)
	})
}

// Tallies visits a link's tallies from one hour up to another. A day's stands at its noon.
func (r *Reader) Tallies(key string, from, to clicks.Hour, visit func(hour clicks.Hour, tally []byte) error) error {
	return r.tallies([]byte(key), from, to, func(at row, tally []byte) error { return visit(at.hour, tally) })
}

// Links visits each link that has had a visit and is not deleted. visit may use the reader.
func (r *Reader) Links(visit func(key string) error) error {
	for next := []byte{linkRow}; r.rows.SeekGE(next); {
		at, isOfLink := parseRow(r.rows.Key())
		if !isOfLink {
			break
		}
		key := string(at.link)
		s, err := decodeSummary(r.rows.Value())
		if next = afterLink(next, key); err == nil && s.visibility == shown && s.Summary != (clicks.Summary{}) {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return r.rows.Error()
}

// Ranked visits the links that have clicks, imported or not, most first, from after a position until visit returns false.
func (r *Reader) Ranked(after *link.Position, visit func(link.Position) bool) error {
	const countEnd = 1 + 8
	end := []byte{rankRow + 1}
	if after != nil {
		end = rankKey(nil, after.Clicks, after.Key)
	}
	for more := r.rows.SeekLT(end); more && r.rows.Key()[0] == rankRow; more = r.rows.Prev() {
		if key := r.rows.Key(); !visit(link.Position{Clicks: int64(binary.BigEndian.Uint64(key[1:])), Key: string(key[countEnd:])}) {
			break
		}
	}
	return r.rows.Error()
}

// Rows visits all that a copy of some prefixes needs. Each key and value is good until the next.
func (r *Reader) Rows(prefixes string, visit func(key, value []byte) error) error {
	for _, prefix := range []byte(prefixes) {
		for _, bounds := range ranges(prefix) {
			if err := r.between(bounds[0], bounds[1], visit); err != nil {
				return err
			}
		}
	}
	return nil
}
