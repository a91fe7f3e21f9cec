package tallies

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/disk"
)

// A salvage fills an empty store from what is left of a damaged one. It copies only what cannot be derived, and mends
// the rest. Where a write is lost, the rows that it had removed or replaced show again, so the salvage also leaves out
// each row that others show to be out of date.

// salvagedWriteBytes is the size at which a salvage commits its batch.
const salvagedWriteBytes = 1 << 20

// SalvageSource is a damaged store that is not open, with the facts that only its owner knows.
type SalvageSource struct {
	Disk disk.Disk
	Dir  string
	// Marks visits the mark of each record that has one. It reports whether it could read all records.
	Marks func(visit func(Mark) error) (complete bool, err error)
	// Holds reports whether a link is still stored on this shard, and has not been handed over.
	Holds func(key []byte) bool
	// HasAuditLog says that the audit log of format 1 has not left the store yet.
	HasAuditLog bool
	// Progress is called for each row. Its error stops the salvage.
	Progress func() error
}

// Salvage fills a store that is empty, and that nobody else uses yet. It leaves the store partial, with the given time
// of the loss. The store's index is then no later than that of the damaged store, and the log can be applied from
// there.
func (db *DB) Salvage(from SalvageSource, at LossTime) (err error) {
	s := &salvage{SalvageSource: from, db: db}
	s.begin(storedState{})
	defer func() { err = errors.Join(err, s.close()) }()
	for _, step := range []func() error{s.storeMarks, s.copyRows, s.rankRebuiltLinks} {
		if err := step(); err != nil {
			return err
		}
	}
	return db.changeState(func(state *State) {
		state.Partial = true
		state.LostAt = max(state.LostAt, at)
	})
}

// salvage is one run of Salvage. Rows come to it in the order of their keys: the senders' spare rows, the days'
// blocks, the loose days, the hours' blocks, the loose hours, the summaries and the senders.
type salvage struct {
	SalvageSource
	db *DB
	w  *Writer

	// marks sees the store with only the records' marks in it. allMarks says that no record was unreadable.
	marks    *Reader
	allMarks bool
	// earlier sees the store with the rows of all kinds before kind, which is the kind that is being copied.
	earlier *Reader
	kind    byte

	link salvagedLink
	key  []byte
	// lastBlock is the key of the last block that was copied.
	lastBlock []byte
}

// salvagedLink gathers what is known of the link whose summary is being copied.
type salvagedLink struct {
	key []byte
	// stored is what is left of its summary.
	stored summary
	// rebuilt is its summary in the new store so far: its record's mark, and the sum of its tallies of the present
	// layout.
	rebuilt summary
	// unmoved is the sum of the tallies that it has in the layout of format 1.
	unmoved clicks.Summary
}

func (s *salvage) begin(state storedState) {
	s.w = &Writer{store: s.db.pebble.DB, batch: s.db.pebble.NewBatch(), next: state, history: &s.db.history, starts: &s.db.starts}
}

func (s *salvage) commit() error {
	err := errors.Join(s.w.commit(), s.w.batch.Close(), s.db.pebble.Err())
	s.db.saved = s.w.next
	s.db.state.Store(new(s.w.next))
	s.begin(s.w.next)
	return err
}

// step is called after each row.
func (s *salvage) step() error {
	if s.w.batch.Len() < salvagedWriteBytes {
		return s.Progress()
	}
	return errors.Join(s.commit(), s.Progress())
}

// renew replaces a reader by one that sees all that has been written so far.
func (s *salvage) renew(reader **Reader) (err error) {
	if err := errors.Join(s.commit(), closeIfOpen(reader)); err != nil {
		return err
	}
	*reader, err = s.db.Read()
	return err
}

func closeIfOpen(reader **Reader) error {
	open := *reader
	*reader = nil
	if open == nil {
		return nil
	}
	return open.Close()
}

func (s *salvage) close() error {
	return errors.Join(closeIfOpen(&s.marks), closeIfOpen(&s.earlier), s.w.batch.Close())
}

// storeMarks comes first, so that the tallies of erased links never reach the new store's files.
func (s *salvage) storeMarks() (err error) {
	s.allMarks, err = s.Marks(func(mark Mark) error {
		s.w.replaceSummary(mark.key, summary{}, mark.summary)
		return s.step()
	})
	if err != nil {
		return err
	}
	return s.renew(&s.marks)
}

func (s *salvage) copyRows() error {
	err := disk.Salvage(s.Disk.Pebble(), s.Dir, merger.Name, func(key []byte, writes []disk.Version) (err error) {
		if len(key) > 0 && key[0] != s.kind {
			s.kind = key[0]
			s.finishLink()
			err = s.renew(&s.earlier)
		}
		// Each write is checked by itself, so that one which does not decode costs none of the others.
		for i := 0; i < len(writes) && err == nil; i++ {
			if len(key) > 0 && checkStored(key, writes[i].Value) == nil {
				err = s.copyWrite(key, writes[i].Value)
			}
		}
		return errors.Join(err, s.step())
	})
	s.finishLink()
	return err
}

// copyWrite takes one well-formed write. It leaves out the ranks, and the lists and notes of the jobs in the
// background.
func (s *salvage) copyWrite(key, value []byte) error {
	switch key[0] {
	case stateKey[0]:
		s.copyState(value)
	case dayBlock, hourBlock:
		return s.copyBlock(key, value)
	case daySpan, hourSpan:
		at, _ := parseTally(key)
		return s.copyTally(at, value)
	case linkRow:
		at, _ := parseRow(key)
		return s.copyOfLink(at, value)
	case senderRow, spareSenderRow:
		return s.copySender(withKind(senderRow, key), value)
	case auditRow:
		if s.HasAuditLog {
			s.w.set(key, value)
		}
	}
	return nil
}

// copyState keeps the stored state if it can be decoded. If the latest is lost, the index is that of an earlier one, or
// 0. Applying the log from there counts nothing twice, since the senders' rows tell which batches the store has.
func (s *salvage) copyState(value []byte) {
	var state storedState
	if len(value) == binary.Size(shortState{}) {
		state.Index = binary.BigEndian.Uint64(value)
	} else if _, err := binary.Decode(value, binary.BigEndian, &state); err != nil {
		return
	}
	s.w.next.State = state.State
	s.w.next.Ageing = state.Ageing
}

// copySender keeps the later of a sender's two rows.
func (s *salvage) copySender(key, value []byte) error {
	var found lastBatch
	_, decodeErr := binary.Decode(value, binary.BigEndian, &found)
	kept, err := s.w.sender(key)
	if found.Sequence > kept.Sequence {
		s.w.setSender(key, found)
	}
	return errors.Join(decodeErr, err)
}

// copyBlock keeps the tallies of a block, as loose tallies.
func (s *salvage) copyBlock(key, block []byte) error {
	held, err := talliesOfRow(key, block)
	for i := 0; i < len(held) && err == nil; i++ {
		// Blocks overlap only if one of them was replaced, and its removal was lost.
		if bytes.Compare(blockKey(held[i].span, held[i].hour.Midnight(), held[i].link), s.lastBlock) > 0 {
			err = s.copyTally(held[i].row, held[i].tally)
		}
	}
	s.lastBlock = bytes.Clone(key)
	return err
}

// copyTally keeps a tally, and adds it to its link's summary.
func (s *salvage) copyTally(at row, tally []byte) error {
	mark, err := s.marks.summary(at.link)
	if err != nil || mark.visibility == erased || !s.Holds(at.link) || predates(mark.start, at, tally) {
		return err
	}
	for _, span := range slices.Compact([]byte{daySpan, at.span}) {
		s.key = tallyKey(s.key, at.link, at.hour, span)
		moved, err := s.mayInclude(s.key, tally)
		if err != nil || moved {
			return err
		}
	}
	added, err := s.storeTally(at, tally)
	s.key = summaryKey(s.key, at.link)
	s.w.merge(s.key, summary{Summary: added, unranked: added.Clicks}.appendTo(nil))
	return err
}

// mayInclude reports whether the tally that has been copied under a key may include another. If so, that one was most
// likely moved into a block or into its day, and only its removal was lost. If not, it holds clicks that came late.
func (s *salvage) mayInclude(key, tally []byte) (bool, error) {
	rows := s.earlier.rows
	if !rows.SeekGE(key) || !bytes.Equal(rows.Key(), key) {
		return false, rows.Error()
	}
	whole, _, wholeErr := clicks.CutSummary(rows.Value())
	part, _, partErr := clicks.CutSummary(tally)
	return part.Clicks <= whole.Clicks && part.Bots <= whole.Bots && part.Last <= whole.Last, errors.Join(wholeErr, partErr)
}

func (s *salvage) storeTally(at row, tally []byte) (added clicks.Summary, err error) {
	s.key = tallyKey(s.key, at.link, at.hour, at.span)
	s.w.merge(s.key, tally)
	added, _, err = clicks.CutSummary(tally)
	return added, err
}

// copyOfLink takes a write to a link's summary, or one of the tallies that format 1 stored after it.
func (s *salvage) copyOfLink(at row, value []byte) (err error) {
	if !s.Holds(at.link) {
		return nil
	}
	link := &s.link
	if !bytes.Equal(at.link, link.key) {
		s.finishLink()
		link.key = at.link
		link.rebuilt, err = s.earlier.summary(at.link)
	}
	switch {
	case err != nil:
	case at.span == 0:
		var write summary
		write, err = decodeSummary(value)
		link.stored = link.stored.plus(write)
	case link.rebuilt.start != 0:
		// Format 1 had no reclaims, so this tally is of the erased link.
	case link.rebuilt.visits() > 0:
		// The migration moves all tallies of a link at once, so this one has moved too, and only its removal was lost.
	case link.rebuilt.visibility != erased && link.stored.visibility != erased:
		var added clicks.Summary
		added, err = s.storeTally(at, value)
		link.unmoved.Add(added)
	}
	return err
}

// finishLink stores the summary of the link that was being copied. A lost write makes a total too low and never too
// high, so the higher of the stored one and the sum of the tallies is nearer the truth.
func (s *salvage) finishLink() {
	link := s.link
	s.link = salvagedLink{}
	if link.key == nil {
		return
	}
	next := link.rebuilt
	if next.start != 0 && link.stored.start != next.start {
		// The stored summary may be that of the erased link whose key this one has taken.
		link.stored = summary{}
	}
	if link.stored.visibility == erased || !s.allMarks && !next.isMarked() {
		next = link.stored
	}
	next.Summary = clicks.Summary{}
	if next.visibility != erased {
		next.Clicks = max(link.stored.Clicks, link.rebuilt.Clicks, link.unmoved.Clicks)
		next.Bots = max(link.stored.Bots, link.rebuilt.Bots, link.unmoved.Bots)
		next.Last = max(link.stored.Last, link.rebuilt.Last, link.unmoved.Last)
	} else if link.rebuilt.visits() > 0 {
		s.w.markDue(link.key) // Its record could not tell of the erasure, so its tallies have been copied.
	}
	s.w.replaceSummary(link.key, link.rebuilt, next)
}

// rankRebuiltLinks writes the rank rows of the links whose summaries were lost altogether.
func (s *salvage) rankRebuiltLinks() error {
	if err := s.renew(&s.earlier); err != nil {
		return err
	}
	err := s.earlier.summaries([]byte{linkRow}, []byte{linkRow + 1}, func(key []byte, rebuilt summary) error {
		s.w.replaceSummary(key, rebuilt, rebuilt)
		return s.step()
	})
	return errors.Join(err, s.commit())
}
