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

// Reader sees the store as it was when the reader was made. It is not safe for concurrent use.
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

// get returns a row's value, or nil if there is no such row. The value is valid until the reader is used again.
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

// Summary returns the totals of all clicks that a link has ever had.
func (r *Reader) Summary(key string) (clicks.Summary, error) {
	s, err := r.summary([]byte(key))
	return s.Summary, err
}

// Rank returns a link's number of clicks, including those that it was imported with.
func (r *Reader) Rank(key string) (int64, error) {
	s, err := r.summary([]byte(key))
	return s.rank(), err
}

// between visits the rows whose keys are from one key up to, but not including, another.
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
	// An iterator that meets damage just stops early, so its error must be checked.
	return r.rows.Error()
}

func (r *Reader) tallies(key []byte, from, to clicks.Hour, visit func(at row, tally []byte) error) error {
	r.key = tallyKey(r.key, key, from, 0)
	return r.between(r.key, tallyKey(nil, key, to, 0), func(key, value []byte) error {
		at, _ := parseRow(key)
		return visit(at, value)
	})
}

// Tallies visits a link's tallies from one hour up to another. The tally of a whole day has the hour of its noon.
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
		next = afterLink(next, key)
		if err == nil && s.visibility == shown && s.Summary != (clicks.Summary{}) {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return r.rows.Error()
}

// Ranked visits the links that have counted or imported clicks, most clicks first, until visit returns false. If after
// is not nil, it begins after that position.
func (r *Reader) Ranked(after *link.Position, visit func(link.Position) bool) error {
	const countEnd = 1 + 8
	end := []byte{rankRow + 1}
	if after != nil {
		end = rankKey(nil, after.Clicks, after.Key)
	}
	for more := r.rows.SeekLT(end); more && r.rows.Key()[0] == rankRow; more = r.rows.Prev() {
		key := r.rows.Key()
		if !visit(link.Position{Clicks: int64(binary.BigEndian.Uint64(key[1:])), Key: string(key[countEnd:])}) {
			break
		}
	}
	return r.rows.Error()
}

// Rows visits the rows that a dump of some prefixes must hold. Each key and value is valid only during its visit.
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
