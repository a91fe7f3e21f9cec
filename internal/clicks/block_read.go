package clicks

import (
	"bytes"
	"encoding/binary"
	"slices"

	"shortring/internal/varint"
)

// Block reads the rows of a block in order. Its zero value can be given a block with Open.
type Block struct {
	day   Hour
	names []readName
	rows  []byte
	err   error

	// Key and Hour are those of the row that Next has moved to.
	Key  []byte
	Hour Hour
	body []byte

	tally Tally
}

// readName is a name of a block that is being read.
type readName struct {
	dimension Dimension
	text      []byte
}

// Open begins to read a block of the day that begins at an hour. It keeps the block, and does not copy it.
func (b *Block) Open(day Hour, block []byte) {
	count, rest := varint.CutNumber(block)
	b.day = day
	b.names = b.names[:0]
	b.err = ErrDamaged
	for ; count > 0 && len(rest) > 0 && rest[0] < byte(Dimensions); count-- {
		name := readName{dimension: Dimension(rest[0])}
		name.text, rest = varint.CutText(rest[1:])
		if len(name.text) == 0 || len(name.text) > MaxNameBytes {
			return
		}
		b.names = append(b.names, name)
	}
	if count == 0 {
		b.rows = rest
		b.err = nil
	}
}

// cutRow takes apart the first of some rows. The body is empty if the row is malformed.
func cutRow(rows []byte) (key []byte, hourOfDay byte, body, rest []byte) {
	key, rest = varint.CutText(rows)
	if len(key) == 0 || len(rest) == 0 || rest[0] >= hoursPerDay {
		return nil, 0, nil, nil
	}
	hourOfDay = rest[0]
	body, rest = varint.CutText(rest[1:])
	return key, hourOfDay, body, rest
}

// cutCounts returns the clicks and the bots at the start of a body, and the rest. That is empty if they are malformed.
func cutCounts(body []byte) (clicks, bots int64, rest []byte) {
	if len(body) > 2 && body[0]|body[1] < 0x80 {
		return int64(body[0]), int64(body[1]), body[2:]
	}
	r := reader{data: body}
	clicks = r.number()
	bots = r.number()
	if r.err != nil {
		return 0, 0, nil
	}
	return clicks, bots, r.data
}

// eachLongName visits the places and the clicks in a body's second list of names.
func (b *Block) eachLongName(long []byte, visit func(place, clicks int64)) error {
	for len(long) > 0 {
		var place, clicks int64
		place, long = varint.CutNumber(long)
		clicks, long = varint.CutNumber(long)
		if place < 0 || place >= int64(len(b.names)) || clicks < 0 {
			return ErrDamaged
		}
		visit(place, clicks)
	}
	return nil
}

// Next moves to the next row. It returns false at the end, and after an error.
func (b *Block) Next() bool {
	if len(b.rows) == 0 || b.err != nil {
		return false
	}
	var hourOfDay byte
	b.Key, hourOfDay, b.body, b.rows = cutRow(b.rows)
	b.Hour = b.day + Hour(hourOfDay)
	if len(b.body) == 0 {
		b.err = ErrDamaged
	}
	return b.err == nil
}

// Err returns ErrDamaged if some part of the block that was read is malformed.
func (b *Block) Err() error {
	return b.err
}

// AppendTally appends the present row as an encoded tally. That is of no use if Err then returns an error.
func (b *Block) AppendTally(to []byte) []byte {
	clicks, bots, rest := cutCounts(b.body)
	short, rest := varint.CutText(rest)
	long, rest := varint.CutText(rest)
	visitors, rest := varint.CutText(rest)
	seconds, size := binary.Varint(rest)
	if size <= 0 || len(short) > 0 && int(slices.Max(short)) >= len(b.names) {
		b.err = ErrDamaged
		return to
	}
	t := &b.tally
	t.Reset()
	t.Summary = Summary{Clicks: clicks, Bots: bots, Last: b.day.Start().Unix() + seconds}
	count := func(place, clicks int64) {
		name := b.names[place]
		t.addNarrow(int(name.dimension), 0, string(name.text), clicks)
	}
	for _, place := range short {
		count(int64(place), clicks)
	}
	b.err = b.eachLongName(long, count)
	return append(t.AppendTo(to), visitors...)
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
