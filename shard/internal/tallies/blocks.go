package tallies

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
	"shortring/internal/pace"
)

// A click is counted in a row of its own link and hour, which is called a loose tally. Once a day is over, its loose
// tallies are moved into blocks, which a report adds up several times as fast. A click that comes late makes a loose
// tally again, until the next such move. Each click is stored once, so a reader adds up whatever it finds.

const (
	// blockBytes is the size at which a block takes no more links. A link's tallies of one day are all in one block.
	blockBytes = 32 << 10

	// looseBytesPerWrite is about how much of loose tallies makes one block. No log entry is applied while it is moved.
	looseBytesPerWrite = 64 << 10
)

// heldTally is a tally in memory, with its key taken apart.
type heldTally struct {
	row
	tally []byte
}

// talliesIn returns all tallies of a block.
func talliesIn(at row, block []byte) (held []heldTally, err error) {
	var (
		rows   clicks.Block
		buffer []byte
	)
	for rows.Open(at.hour, bytes.Clone(block)); rows.Next(); {
		start := len(buffer)
		buffer = rows.AppendTally(buffer)
		held = append(held, heldTally{row: row{link: rows.Key, hour: rows.Hour, span: at.span}, tally: buffer[start:]})
	}
	return held, rows.Err()
}

// talliesOfRow returns the tallies in a row that is a loose tally or a block.
func talliesOfRow(key, value []byte) ([]heldTally, error) {
	if at, isTally := parseTally(key); isTally {
		return []heldTally{{row: at, tally: value}}, nil
	}
	if at, isBlock := parseBlock(key); isBlock {
		return talliesIn(at, value)
	}
	return nil, clicks.ErrDamaged
}

// sortAndAddUp puts tallies in the order of their links and hours, and adds up those that have the same link, hour and
// span.
func sortAndAddUp(held []heldTally) ([]heldTally, error) {
	compare := func(a, b heldTally) int {
		return cmp.Or(bytes.Compare(a.link, b.link), cmp.Compare(a.hour, b.hour), cmp.Compare(a.span, b.span))
	}
	slices.SortFunc(held, compare)
	kept := held[:0]
	for _, next := range held {
		if len(kept) == 0 || compare(kept[len(kept)-1], next) != 0 {
			kept = append(kept, next)
			continue
		}
		last := &kept[len(kept)-1]
		var sum clicks.Tally
		_, lastErr := sum.Merge(last.tally)
		_, nextErr := sum.Merge(next.tally)
		if err := cmp.Or(lastErr, nextErr); err != nil {
			return nil, err
		}
		last.tally = sum.AppendTo(nil)
	}
	return kept, nil
}

// storeBlocks stores sorted tallies of one span and day as blocks. No other block may lie among their links.
func (w *Writer) storeBlocks(held []heldTally) error {
	var block clicks.BlockWriter
	for i, one := range held {
		if err := block.Add(one.link, one.hour, one.tally); err != nil {
			return err
		}
		left := len(held) - 1 - i
		// A few tallies that are left over stay in this block, since a block of their own would be mostly names.
		if left == 0 || block.Bytes() >= blockBytes && left > len(held)/4 && !bytes.Equal(one.link, held[i+1].link) {
			w.set(blockKey(one.span, one.hour.Midnight(), one.link), block.Finish())
		}
	}
	return nil
}

// takeBlock removes a block, and returns its tallies. The block's old bytes are purged, since they could not be found
// if one of its links were erased later.
func (w *Writer) takeBlock(at row, block []byte) ([]heldTally, error) {
	key := blockKey(at.span, at.hour, at.link)
	w.remove(key)
	w.noteForPurge(key[:len(key)-1])
	return talliesIn(at, block)
}

// HasLooseBefore reports whether some day before the given one has loose tallies.
func (r *Reader) HasLooseBefore(day clicks.Hour) (bool, error) {
	first, err := r.firstDay(0, spans...)
	return first < day, err
}

// MakeBlocks moves the loose tallies of all days before the given one into blocks.
func (db *DB) MakeBlocks(ctx context.Context, before clicks.Hour, pacer *pace.Pacer) error {
	if db.Unmoved() {
		return nil
	}
	for _, span := range spans {
		var first clicks.Hour
		err := db.reading(func(r *Reader) (err error) {
			first, err = r.firstDay(0, span)
			return err
		})
		move := blockMove{from: dayKey(nil, span, first), to: dayKey(nil, span, before), ended: first >= before}
		for err == nil && !move.ended {
			err = errors.Join(db.Fill(move.step), ctx.Err())
			pacer.Step()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// blockMove moves the loose tallies in a range of keys into blocks.
type blockMove struct {
	from, to []byte
	ended    bool
}

// step moves the first few tallies that are left. They join the block among whose links they lie, if there is one.
func (m *blockMove) step(w *Writer) error {
	return w.reading(func(r *Reader) error {
		m.ended = !r.rows.SeekGE(m.from) || bytes.Compare(r.rows.Key(), m.to) >= 0
		if m.ended {
			return r.rows.Error()
		}
		start := bytes.Clone(r.rows.Key())
		first, isTally := parseTally(start)
		if !isTally {
			return clicks.ErrDamaged
		}
		day := first.hour.Midnight()
		held, end, err := w.takeBlockAround(r, first)
		if err != nil {
			return err
		}
		loose, err := r.someLoose(start, end)
		if err != nil {
			return err
		}
		m.from = afterLinkInDay(first.span, day, loose[len(loose)-1].link)
		held, err = sortAndAddUp(append(held, loose...))
		if err != nil {
			return err
		}
		w.noteForPurge(dayKey(nil, first.span, day))
		return errors.Join(w.storeBlocks(held), w.batch.DeleteRange(start, m.from, nil))
	})
}

// takeBlockAround takes the block that a loose tally belongs in, if there is one. It also returns the key at which the
// loose tallies that belong with it end.
func (w *Writer) takeBlockAround(r *Reader, loose row) (held []heldTally, end []byte, err error) {
	day := loose.hour.Midnight()
	kind := blockKindOf(loose.span)
	// Without the upper bound, a seek that finds no block would pass over all the loose tallies that were removed so
	// far.
	bounds := pebble.IterOptions{LowerBound: append(dayKey(nil, kind, day), loose.link...), UpperBound: dayKey(nil, kind, day+hoursPerDay)}
	blocks, err := r.rows.Clone(pebble.CloneOptions{IterOptions: &bounds})
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, blocks.Close()) }()
	if !blocks.First() {
		return nil, dayKey(nil, loose.span, day+hoursPerDay), nil
	}
	at, isBlock := parseBlock(blocks.Key())
	if !isBlock {
		return nil, nil, clicks.ErrDamaged
	}
	held, err = w.takeBlock(at, blocks.Value())
	return held, afterLinkInDay(loose.span, day, at.link), err
}

// afterLinkInDay returns the first key past the rows of some kind that a link has in a day.
func afterLinkInDay(kind byte, day clicks.Hour, link []byte) []byte {
	return append(append(dayKey(nil, kind, day), link...), 1)
}

// someLoose returns the loose tallies of the first few links in a range of keys.
func (r *Reader) someLoose(from, to []byte) (held []heldTally, err error) {
	buffer := make([]byte, 0, 2*looseBytesPerWrite)
	err = r.between(from, to, func(key, tally []byte) error {
		start := len(buffer)
		buffer = append(append(buffer, key...), tally...)
		at, isTally := parseTally(buffer[start : start+len(key)])
		switch {
		case !isTally:
			return clicks.ErrDamaged
		case start >= looseBytesPerWrite && !bytes.Equal(at.link, held[len(held)-1].link):
			return errEnough
		}
		held = append(held, heldTally{row: at, tally: buffer[start+len(key):]})
		return nil
	})
	return held, err
}
