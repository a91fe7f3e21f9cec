package tallies

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"shortring/internal/clicks"
	"shortring/ring"
)

// A dump, and a log entry that carries rows, names them in a way that does not depend on the store's layout. Summaries
// and senders have their stored keys. A tally has the key of its link's summary, followed by its hour and its span.
// Each link's tallies come directly after its summary.

const tallySuffixBytes = 4 + 1

// The store keeps tallies by day, so a dump gathers those of several links at a time and sorts them by link. These
// bound such a group, and so its memory, since a link has at most one tally for each visit.
const (
	dumpedGroupLinks  = 4096
	dumpedGroupVisits = 50_000
)

func dumpedTallyKey[T string | []byte](to []byte, key T, hour clicks.Hour, span byte) []byte {
	return append(binary.BigEndian.AppendUint32(summaryKey(to, key), uint32(hour)), span)
}

// parseRow takes apart the key that a dump gives to a link's summary or tally.
func parseRow(key []byte) (r row, isOfLink bool) {
	if len(key) < 2 || key[0] != linkRow {
		return r, false
	}
	var suffix []byte
	r.link, suffix, isOfLink = bytes.Cut(key[1:], []byte{0})
	if len(suffix) == tallySuffixBytes {
		r.hour = clicks.Hour(binary.BigEndian.Uint32(suffix))
		r.span = suffix[tallySuffixBytes-1]
	}
	return r, isOfLink && len(r.link) > 0 && (len(suffix) == 0 || r.span == daySpan || r.span == hourSpan)
}

// Check returns an error if a row from a dump is malformed. If the row is a link's summary, Check also returns the
// link's key.
func Check(key, value []byte) (link string, err error) {
	r, isOfLink := parseRow(key)
	switch {
	case isOfLink && r.span == 0:
		_, err = decodeSummary(value)
		return string(r.link), err
	case isOfLink && r.hour <= math.MaxInt32:
		_, err = new(clicks.Tally).Merge(value)
	case len(key) != len(senderKey(0, 0)) || key[0] != senderRow || len(value) != binary.Size(lastBatch{}):
		err = clicks.ErrDamaged
	}
	return "", err
}

// OfLink reports whether a row of a dump is a link's, and not a sender's.
func OfLink(key []byte) bool {
	_, isOfLink := parseRow(key)
	return isOfLink
}

// IsKey reports whether a key in the log or in a dump is that of a row of this store, and not of a table.
func IsKey(key []byte) bool {
	return len(key) > 0 && (key[0] == linkRow || key[0] == senderRow)
}

// Set stores a row of a dump, or removes a summary or a sender if the value is empty. Setting a link's summary removes
// all of that link's tallies, so storing a link's rows a second time changes nothing. The tallies of a link whose
// summary is removed are never read again, and are removed when the link is settled.
func (w *Writer) Set(key, value []byte) (err error) {
	at, isOfLink := parseRow(key)
	if !isOfLink {
		return w.Copy(key, value)
	}
	if at.span != 0 {
		return w.setTally(at, value)
	}
	var next summary
	if len(value) > 0 {
		next, err = decodeSummary(value)
	}
	return errors.Join(err, w.reading(func(r *Reader) error {
		old, err := r.summary(at.link)
		w.replaceSummary(at.link, old, next)
		switch {
		case err != nil || old == (summary{}):
		case len(value) == 0 && !r.unmoved:
			w.markDue(at.link)
		default:
			_, err = w.removeTallies(r, clicks.LinksOf(string(at.link)), 0, math.MaxInt)
		}
		return err
	}))
}

// setTally stores a tally of a dump as the row's whole value where it can, and not as an operand. An earlier copy of
// the tally is then hidden even if damage takes away its removal.
func (w *Writer) setTally(at row, tally []byte) error {
	key := tallyKey(nil, at.link, at.hour, at.span)
	if at.span == hourSpan {
		w.set(key, tally)
		return nil
	}
	return w.reading(func(r *Reader) error {
		// Ageing may already have made the day from hours that came earlier in the dump.
		if r.rows.SeekGE(key) && bytes.Equal(r.rows.Key(), key) {
			w.merge(key, tally)
		} else {
			w.set(key, tally)
		}
		return r.rows.Error()
	})
}

// Copy stores a row of a dump in a store that was empty when the dump began. It is faster than Set, since it reads
// nothing.
func (w *Writer) Copy(key, value []byte) (err error) {
	at, isOfLink := parseRow(key)
	switch {
	case isOfLink && at.span == 0:
		var next summary
		next, err = decodeSummary(value)
		w.replaceSummary(at.link, summary{}, next)
	case isOfLink:
		// The tally is added, since ageing may already have made its day from hours that came earlier in the dump.
		w.key = tallyKey(w.key, at.link, at.hour, at.span)
		w.merge(w.key, value)
	case key[0] == senderRow:
		var last lastBatch
		if len(value) > 0 {
			_, err = binary.Decode(value, binary.BigEndian, &last)
		}
		w.setSender(key, last)
	case len(value) == 0:
		w.remove(key)
	default:
		w.set(key, value)
	}
	return err
}

// linkRanges returns the lower and upper bound of each range of keys in which the prefix's summaries lie.
func linkRanges(prefix byte) (bounds [][2][]byte) {
	for first := 1; first < math.MaxUint8; first++ {
		if ring.Prefix(string([]byte{byte(first)})) != prefix {
			continue
		}
		last := len(bounds) - 1
		if last >= 0 && int(bounds[last][1][1]) == first {
			bounds[last][1][1]++
		} else {
			bounds = append(bounds, [2][]byte{{linkRow, byte(first)}, {linkRow, byte(first + 1)}})
		}
	}
	return bounds
}

// RowsWithoutTallies visits the summaries and the senders of some prefixes. Each key and value is valid only during
// its visit, which must not use the reader.
func (r *Reader) RowsWithoutTallies(prefixes string, visit func(key, value []byte) error) error {
	return r.prefixRows(prefixes, visit, func(from, to []byte) error {
		return r.summaries(from, to, func([]byte, summary) error { return visit(r.rows.Key(), r.rows.Value()) })
	})
}

// Rows visits the rows that a dump of some prefixes must hold. Each key and value is valid only during its visit.
func (r *Reader) Rows(prefixes string, visit func(key, value []byte) error) error {
	return r.prefixRows(prefixes, visit, func(from, to []byte) error {
		for {
			group, err := r.nextGroup(from, to)
			if err != nil || len(group.keys) == 0 {
				return err
			}
			if err := group.dump(r, visit); err != nil {
				return err
			}
			from = afterLink(nil, group.keys[len(group.keys)-1])
		}
	})
}

// prefixRows goes through some prefixes. It gives each range of their summaries to visitLinks, and visits their
// senders.
func (r *Reader) prefixRows(prefixes string, visitSender func(key, value []byte) error, visitLinks func(from, to []byte) error) error {
	for _, prefix := range []byte(prefixes) {
		for _, bounds := range linkRanges(prefix) {
			if err := visitLinks(bounds[0], bounds[1]); err != nil {
				return err
			}
		}
		if err := r.between([]byte{senderRow, prefix}, []byte{senderRow, prefix + 1}, visitSender); err != nil {
			return err
		}
	}
	return nil
}

// dumpedGroup is some links that follow each other, with their summaries.
type dumpedGroup struct {
	keys      []string
	summaries []summary
}

// nextGroup returns the first links of a range. A link that is over the bound on visits makes a group by itself.
func (r *Reader) nextGroup(from, to []byte) (group dumpedGroup, err error) {
	var visits int64
	err = r.summaries(from, to, func(key []byte, s summary) error {
		visits += s.visits()
		if len(group.keys) == dumpedGroupLinks || len(group.keys) > 0 && visits > dumpedGroupVisits {
			return errEnough
		}
		s.unranked = 0
		group.keys = append(group.keys, string(key))
		group.summaries = append(group.summaries, s)
		return nil
	})
	return group, err
}

func (g dumpedGroup) dump(r *Reader, visit func(key, value []byte) error) error {
	if len(g.keys) == 1 {
		return g.dumpOnlyLink(r, visit)
	}
	held, err := g.gather(r, 0, endOfTime)
	for link := 0; link < len(g.keys) && err == nil; link++ {
		err = visit(summaryKey(nil, g.keys[link]), g.summaries[link].appendTo(nil))
		for ; err == nil && len(held) > 0 && string(held[0].link) == g.keys[link]; held = held[1:] {
			err = held[0].dump(visit)
		}
	}
	return err
}

// dumpOnlyLink dumps a group of one link a few days at a time, since that link may have any number of tallies.
func (g dumpedGroup) dumpOnlyLink(r *Reader, visit func(key, value []byte) error) error {
	const hoursAtOnce = 8 * hoursPerDay
	err := visit(summaryKey(nil, g.keys[0]), g.summaries[0].appendTo(nil))
	for from := clicks.Hour(0); from < endOfTime && err == nil; {
		var (
			held []heldTally
			to   clicks.Hour
		)
		to, err = r.firstDay(from+hoursAtOnce, tallyKinds...)
		if err == nil {
			held, err = g.gather(r, from, to)
		}
		for i := 0; i < len(held) && err == nil; i++ {
			err = held[i].dump(visit)
		}
		from = to
	}
	return err
}

// gather returns the group's tallies from one hour up to another, in the order of a dump.
func (g dumpedGroup) gather(r *Reader, from, to clicks.Hour) (held []heldTally, err error) {
	err = r.tallies(clicks.LinksOf(g.keys...), from, to, func(link int, at row, tally []byte) error {
		if g.summaries[link].visibility != erased {
			at.link = bytes.Clone(at.link)
			held = append(held, heldTally{row: at, tally: bytes.Clone(tally)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sortAndAddUp(held)
}

func (h heldTally) dump(visit func(key, value []byte) error) error {
	return visit(dumpedTallyKey(nil, h.link, h.hour, h.span), h.tally)
}
