package clicks

import (
	"bytes"
	"encoding/binary"
)

// A block holds the tallies that some links have in one day, in the order of the links' keys and then of the hours. It
// names each country, referrer and so on only once, so it is smaller than the tallies and far quicker to add up.
//
// It begins with the number of names, and each name's dimension and text. Each row then has a link's key as a text, one
// byte for the hour of the day, and a body as a text. A body holds:
//
//   - The clicks and the bots.
//   - The last click, in seconds after the day began, as a signed number.
//   - The number of counts. Each is twice the place of its name. If the name has only some of the clicks, 1 is added to
//     that, and their number follows.
//   - The visitors, as in a tally.

// blockName is a name in one dimension.
type blockName struct {
	dimension Dimension
	text      string
}

// BlockWriter makes a block. Its zero value is ready for use.
type BlockWriter struct {
	places      map[blockName]int64
	names, rows []byte

	tally Tally
	body  []byte
}

// Add adds an encoded tally, which must come after all that were added before, and in the same day.
func (w *BlockWriter) Add(key []byte, hour Hour, tally []byte) error {
	w.tally.Reset()
	added, err := w.tally.mergeAllButVisitors(tally)
	if err != nil {
		return err
	}
	body := appendNumber(appendNumber(w.body[:0], added.Clicks), added.Bots)
	body = binary.AppendVarint(body, added.Last-hour.Midnight().Start().Unix())
	names := 0
	for _, counts := range w.tally.counts {
		names += len(counts)
	}
	body = appendNumber(body, int64(names))
	for dimension, counts := range w.tally.counts {
		for _, count := range counts {
			place := w.placeOf(blockName{dimension: Dimension(dimension), text: count.Name})
			if count.Clicks == added.Clicks {
				body = appendNumber(body, 2*place)
			} else {
				body = appendNumber(appendNumber(body, 2*place+1), count.Clicks)
			}
		}
	}
	body = append(body, added.Visitors...)
	w.body = body
	w.rows = appendText(append(appendText(w.rows, key), byte(hour-hour.Midnight())), body)
	return nil
}

func (w *BlockWriter) placeOf(name blockName) int64 {
	place, known := w.places[name]
	if known {
		return place
	}
	if w.places == nil {
		w.places = map[blockName]int64{}
	}
	place = int64(len(w.places))
	w.places[name] = place
	w.names = appendText(appendNumber(w.names, int64(name.dimension)), name.text)
	return place
}

// Bytes returns about how large the block is so far. It is 0 if no tally has been added.
func (w *BlockWriter) Bytes() int {
	return len(w.names) + len(w.rows)
}

// Finish returns the block, and empties the writer.
func (w *BlockWriter) Finish() []byte {
	block := appendNumber(make([]byte, 0, binary.MaxVarintLen32+w.Bytes()), int64(len(w.places)))
	block = append(append(block, w.names...), w.rows...)
	clear(w.places)
	w.names = w.names[:0]
	w.rows = w.rows[:0]
	return block
}

// Block reads the rows of a block in order. Its zero value can be given a block with Open.
type Block struct {
	day   Hour
	names []readName
	rows  reader

	// Key and Hour are those of the row that Next has moved to.
	Key  []byte
	Hour Hour
	body []byte

	tally Tally
}

// readName is a name of a block that is being read, with the clicks that have been added up for it.
type readName struct {
	dimension Dimension
	text      []byte
	clicks    int64
}

// Open begins to read a block of the day that begins at an hour. It keeps the block, and does not copy it.
func (b *Block) Open(day Hour, block []byte) {
	b.day = day
	b.rows = reader{data: block}
	b.names = b.names[:0]
	for left := b.rows.number(); left > 0 && b.rows.err == nil; left-- {
		dimension := b.rows.number()
		text := b.rows.text()
		if dimension >= int64(Dimensions) || len(text) == 0 || len(text) > MaxNameBytes {
			b.rows.err = ErrDamaged
		}
		b.names = append(b.names, readName{dimension: Dimension(dimension), text: text})
	}
}

// Next moves to the next row. It returns false at the end, and after an error.
func (b *Block) Next() bool {
	r := &b.rows
	if len(r.data) == 0 || r.err != nil {
		return false
	}
	b.Key = r.text()
	hour := r.number()
	b.Hour = b.day + Hour(hour)
	b.body = r.text()
	if len(b.Key) == 0 || hour >= hoursPerDay {
		r.err = ErrDamaged
	}
	return r.err == nil
}

// Err returns ErrDamaged if some part of the block that was read is malformed.
func (b *Block) Err() error {
	return b.rows.err
}

// readRow decodes the present row, and calls count for each of its names. After an error, which Err then returns, the
// result is of no use.
func (b *Block) readRow(count func(name *readName, clicks int64)) (added Added) {
	r := reader{data: b.body}
	added.Clicks = r.number()
	added.Bots = r.number()
	seconds, size := binary.Varint(r.data)
	if size <= 0 {
		r.err = ErrDamaged
	}
	r.data = r.data[max(0, size):]
	added.Last = int64(b.day)*secondsPerHour + seconds
	for left := r.number(); left > 0 && r.err == nil; left-- {
		coded := r.number()
		clicks := added.Clicks
		if coded&1 != 0 {
			clicks = r.number()
		}
		if coded>>1 >= int64(len(b.names)) {
			r.err = ErrDamaged
			break
		}
		count(&b.names[coded>>1], clicks)
	}
	added.Visitors = r.data
	if r.err != nil {
		b.rows.err = r.err
	}
	return added
}

// AppendTally appends the present row as an encoded tally.
func (b *Block) AppendTally(to []byte) []byte {
	t := &b.tally
	t.Reset()
	added := b.readRow(func(name *readName, clicks int64) {
		t.counts[name.dimension] = append(t.counts[name.dimension], Count{Name: string(name.text), Clicks: clicks})
	})
	t.Summary = added.Summary
	return append(t.AppendTo(to), added.Visitors...)
}

// CheckBlock returns an error if a block is malformed, or if its last link is not the given one.
func CheckBlock(day Hour, block, lastKey []byte) error {
	var (
		b     Block
		tally []byte
		sum   Tally
		key   []byte
	)
	for b.Open(day, block); b.Next(); key = b.Key {
		tally = b.AppendTally(tally[:0])
		sum.Reset()
		if _, err := sum.Merge(tally); err != nil || bytes.Compare(b.Key, key) < 0 {
			return ErrDamaged
		}
	}
	if !bytes.Equal(key, lastKey) {
		return ErrDamaged
	}
	return b.Err()
}
