package tallies

import (
	"encoding/binary"
	"errors"
	"math"

	"shortring/internal/clicks"
)

const endOfTime = clicks.Hour(math.MaxUint32)

// spans lists the spans of tallies, and tallyKinds the kinds of all rows that hold tallies.
var (
	spans      = []byte{daySpan, hourSpan}
	tallyKinds = []byte{dayBlock, daySpan, hourBlock, hourSpan}
)

// tallyVisitor is given a tally of the link at some place among some links.
type tallyVisitor func(link int, at row, tally []byte) error

// blockVisitor is given a block, with its key taken apart. The links before the place from are not in the block.
type blockVisitor func(at row, block []byte, from int) error

// looseTallies visits the tallies that some links have from one hour up to another, and that are in no block. The
// reader stands on each tally's row.
func (r *Reader) looseTallies(links *clicks.Links, from, to clicks.Hour, visit tallyVisitor) error {
	inRange := func(link int, at row, tally []byte) error {
		if at.hour < from || at.hour >= to {
			return nil
		}
		return visit(link, at, tally)
	}
	for _, span := range spans {
		if err := r.walkDays(span, links, from.Midnight(), to, inRange); err != nil {
			return err
		}
	}
	if !r.unmoved {
		return nil
	}
	return r.unmovedTallies(links, inRange)
}

// walkDays visits the loose tallies of one span that some links have in each day from one on, up to an hour.
// Within a day the rows and the keys are in the same order, so whichever is behind skips ahead to the other. That costs
// one seek a day for a single link, and no more than a scan for all links.
func (r *Reader) walkDays(span byte, links *clicks.Links, day, to clicks.Hour, visit tallyVisitor) error {
	if links.Len() == 0 {
		return nil
	}
	link := 0
	for more := r.seekLink(span, day, links.Key(0)); more && r.rows.Key()[0] == span; {
		at, isTally := parseTally(r.rows.Key())
		if !isTally {
			return clicks.ErrDamaged
		}
		if at.hour.Midnight() != day {
			day = at.hour.Midnight()
			link = 0
		}
		var found bool
		link, found = links.Seek(link, at.link)
		switch {
		case day >= to:
			return nil
		case link == links.Len():
			more = r.seekLink(span, day+hoursPerDay, links.Key(0))
		case !found:
			more = r.seekLink(span, day, links.Key(link))
		default:
			tally, err := r.rows.ValueAndErr()
			if err == nil {
				err = visit(link, at, tally)
			}
			if err != nil {
				return err
			}
			more = r.rows.Next()
		}
	}
	return r.rows.Error()
}

// blocks visits the blocks that may hold tallies which some links have from one hour up to another.
func (r *Reader) blocks(links *clicks.Links, from, to clicks.Hour, visit blockVisitor) error {
	for _, span := range spans {
		if err := r.walkBlocks(blockKindOf(span), links, from.Midnight(), to, visit); err != nil {
			return err
		}
	}
	return nil
}

// walkBlocks is like walkDays for the blocks of one kind. A block is stored under its last link, so a seek for a link
// finds the only block of the day that may have it.
func (r *Reader) walkBlocks(kind byte, links *clicks.Links, day, to clicks.Hour, visit blockVisitor) error {
	for link := 0; links.Len() > 0 && day < to && r.seekLink(kind, day, links.Key(link)) && r.rows.Key()[0] == kind; {
		at, isBlock := parseBlock(r.rows.Key())
		if !isBlock {
			return clicks.ErrDamaged
		}
		if at.hour != day {
			day = at.hour
			link = 0
			continue
		}
		block, err := r.rows.ValueAndErr()
		if err == nil {
			err = visit(at, block, link)
		}
		if err != nil {
			return err
		}
		var found bool
		link, found = links.Seek(link, at.link)
		if found {
			link++
		}
		if link == links.Len() {
			day += hoursPerDay
			link = 0
		}
	}
	return r.rows.Error()
}

// tallies visits all tallies that some links have from one hour up to another, in no stated order. An hour may be
// visited twice, if clicks came for it after it was put in a block.
func (r *Reader) tallies(links *clicks.Links, from, to clicks.Hour, visit tallyVisitor) error {
	var (
		rows  clicks.Block
		tally []byte
	)
	err := r.blocks(links, from, to, func(at row, block []byte, link int) error {
		for rows.Open(at.hour, block); rows.Next() && link < links.Len(); {
			var found bool
			link, found = links.Seek(link, rows.Key)
			if !found || rows.Hour < from || rows.Hour >= to {
				continue
			}
			tally = rows.AppendTally(tally[:0])
			if err := rows.Err(); err != nil {
				return err
			}
			if err := visit(link, row{link: rows.Key, hour: rows.Hour, span: at.span}, tally); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	if err != nil {
		return err
	}
	return r.looseTallies(links, from, to, visit)
}

// AddUp adds the tallies that some links have in a sum's range to that sum. The links must not be erased. step is
// called between short pieces of the work, and its error ends it.
func (r *Reader) AddUp(sum *clicks.Sum, links *clicks.Shares, step func() error) error {
	const talliesPerStep = 64
	from, to := sum.Range()
	err := r.blocks(&links.Links, from, to, func(at row, block []byte, link int) error {
		return errors.Join(sum.AddBlock(links, link, at.hour, block), step())
	})
	if err != nil {
		return err
	}
	count := 0
	return r.looseTallies(&links.Links, from, to, func(link int, at row, tally []byte) error {
		err := sum.Add(links, link, at.hour, tally)
		count++
		if err != nil || count%talliesPerStep != 0 {
			return err
		}
		return step()
	})
}

func (r *Reader) seekLink(kind byte, day clicks.Hour, key []byte) bool {
	r.key = append(dayKey(r.key, kind, day), key...)
	return r.rows.SeekGE(r.key)
}

// firstDay returns the first day, from one on, that has a row of one of some kinds. It returns endOfTime if none has.
func (r *Reader) firstDay(from clicks.Hour, kinds ...byte) (day clicks.Hour, err error) {
	day = endOfTime
	for _, kind := range kinds {
		hasRow := r.seekLink(kind, from, nil) && r.rows.Key()[0] == kind
		switch {
		case r.rows.Error() != nil:
			return day, r.rows.Error()
		case hasRow && len(r.rows.Key()) <= dayKeyBytes:
			return day, clicks.ErrDamaged
		case hasRow:
			day = min(day, clicks.Hour(binary.BigEndian.Uint32(r.rows.Key()[1:])))
		}
	}
	return day, nil
}
