package state

import (
	"context"
	"errors"
	"strings"

	"shortring/fsstore"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

// purgesPerRound bounds the links, and the ranges of rows, that one round takes.
const purgesPerRound = 10_000

// purgeRound holds the erased links and rows whose bytes one round of purging removes from the stores' files.
type purgeRound struct {
	state *State
	links []meta.Purge
	// rowStarts holds the starts of keys under which rows were erased.
	rowStarts []string
}

func (s *State) newPurgeRound() (*purgeRound, error) {
	round := &purgeRound{state: s}
	var err error
	if round.links, err = s.indexes.Purges(purgesPerRound); err != nil {
		return round, err
	}
	err = s.tables().read(func(rows *rowReader) error {
		return rows.scan(rangeOf(purgeNotePrefix), false, func(note table.Row) bool {
			start, _ := strings.CutPrefix(note.Key, purgeNotePrefix)
			round.rowStarts = append(round.rowStarts, start)
			return len(round.rowStarts) < purgesPerRound
		})
	})
	return round, err
}

// Purge does one round of rewriting the stores' files, so that they keep nothing of what has been erased.
// Every replica does so for itself.
func (v View) Purge(ctx context.Context) error {
	s := v.state
	if s.indexesLost.Load() || s.clicks.broken.Load() {
		// One of the stores is about to be replaced.
		return nil
	}
	// The notes are read between two entries, so that every store has had each erasure that they tell of.
	s.applying.Lock()
	round, err := s.newPurgeRound()
	applied := s.applied.Load()
	s.applying.Unlock()
	if err != nil || len(round.links)+len(round.rowStarts) == 0 {
		return err
	}
	if s.config.Volume.Headroom() < 1 {
		return wire.ErrFull
	}
	if err := s.Log().NoteErased(applied); err != nil {
		return err
	}
	return errors.Join(round.purgeLinks(ctx), round.purgeRows(ctx))
}

func (r *purgeRound) purgeLinks(ctx context.Context) error {
	if len(r.links) == 0 {
		return nil
	}
	s := r.state
	keys := make([]string, len(r.links))
	for i, erased := range r.links {
		keys[i] = erased.Key
	}
	purgeClicks := func(db *tallies.DB) error { return db.Purge(ctx, keys, pace.New(tallySchedule)) }
	if err := errors.Join(s.records.Purge(ctx, keys), s.clicks.use(purgeClicks)); err != nil {
		return err
	}
	// A link that had no row when it was erased may have had some earlier, whose bytes are still in the files.
	if err := s.records.PurgeRows(ctx, rangesOfLinks(keys)); err != nil {
		return err
	}
	// The indexes are purged last, because they hold the list of links that still await a purge.
	if err := s.indexes.Purge(ctx, r.links); err != nil {
		return err
	}
	s.logger.Info("purged erased links from the stores", "links", len(keys))
	return nil
}

// rangesOfLinks returns the ranges that hold the rows of some links, in all tables.
func rangesOfLinks(keys []string) (ranges []fsstore.RowRange) {
	for _, of := range table.All() {
		if of.Placement != table.WithLink {
			continue
		}
		for _, key := range keys {
			ranges = append(ranges, rangeOf(of.Under(key)))
		}
	}
	return ranges
}

// purgeRows removes the bytes of erased rows from the pack's files, and then deletes the notes that asked for that. It
// first marks the notes as taken. An erasure during the purge sets its note afresh, and so keeps it for the next round.
// A crash leaves the notes in place.
func (r *purgeRound) purgeRows(ctx context.Context) error {
	if len(r.rowStarts) == 0 {
		return nil
	}
	const taken = "taken"
	s := r.state
	notes := make([]table.Row, len(r.rowStarts))
	ranges := make([]fsstore.RowRange, len(r.rowStarts))
	for i, start := range r.rowStarts {
		notes[i] = table.Row{Key: purgeNote(start).Key, Value: []byte(taken)}
		ranges[i] = rangeOf(start)
	}
	s.applying.Lock()
	err := s.tables().write(notes...)
	s.applying.Unlock()
	if err := errors.Join(err, s.records.PurgeRows(ctx, ranges)); err != nil {
		return err
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	return s.tables().read(func(rows *rowReader) error {
		var done []table.Row
		for _, note := range notes {
			value, err := rows.get(note.Key)
			if err != nil {
				return err
			}
			if string(value) == taken {
				done = append(done, table.Row{Key: note.Key})
			}
		}
		return s.tables().write(done...)
	})
}

// PurgesWaiting returns how many erased links and ranges of rows await a purge. It counts no further than one round.
func (v View) PurgesWaiting() int64 {
	if v.state.indexesLost.Load() {
		return 0
	}
	round, _ := v.state.newPurgeRound() // Damage is for the scrub to find.
	return int64(len(round.links) + len(round.rowStarts))
}

// NoteErasuresInLog tells the log if erasures await a purge of the stores. Purge does so too, but a round of it may be
// long in coming.
func (v View) NoteErasuresInLog() error {
	if v.PurgesWaiting() == 0 {
		return nil
	}
	return v.state.Log().NoteErased(v.state.applied.Load())
}
