package state

import (
	"context"
	"errors"
	"time"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

// Restore fills a new folder from the dumps that read gives it. It keeps each key's highest revision, and the tallies
// and rows of the last dump. It returns the latest time that the backup shows to have come, or zero if it shows none.
func Restore(ctx context.Context, config Config, read func(wire.DumpSink) error) (trustedTime time.Time, err error) {
	err = whileStopped(config, func(s *State) error {
		if s.clicks.broken.Load() {
			return ErrNoTallies
		}
		r := &restore{state: s, clicks: tallyCopy{into: s.clicks.db}}
		err := read(wire.DumpSink{
			Begin: r.begin,
			Row:   splitRows(r.clicks.add, r.addRow),
			Add:   func(key string, data []byte) error { return errors.Join(r.addRecord(key, data), ctx.Err()) },
		})
		if err := errors.Join(err, r.clicks.flush()); err != nil {
			return err
		}
		if err := r.finish(ctx); err != nil {
			return err
		}
		trustedTime = s.newestTime()
		if r.header.TrustedTime != nil {
			trustedTime = *r.header.TrustedTime
		}
		return nil
	})
	return trustedTime, err
}

// restore takes the dumps of one prefix. A backup has several if the earlier ones were cut short.
type restore struct {
	state  *State
	clicks tallyCopy
	// dumps counts the dumps that have begun, and header is the header of the latest dump.
	dumps  int
	header wire.DumpHeader
}

func (r *restore) begin(header wire.DumpHeader) error {
	r.dumps++
	r.header = header
	if r.dumps == 1 {
		return nil
	}
	return errors.Join(
		r.clicks.flush(), r.state.clicks.db.Fill((*tallies.Writer).Clear), r.state.records.DeleteRows(fsstore.RowRange{}),
	)
}

func (r *restore) addRow(row table.Row) error {
	if err := ValidateDumpedRow(row); err != nil {
		return err
	}
	return r.state.tables().write(row)
}

func (r *restore) addRecord(key string, data []byte) error {
	s := r.state
	if s.config.Volume.Headroom() < 1 {
		return wire.ErrFull
	}
	record, err := link.Decode(key, data)
	if err != nil {
		record = link.Record{Key: key}
		data = lostRecord
	}
	// Of two records with the same revision the later one wins, since only the last dump has proved its checksum.
	if r.dumps > 1 {
		stored, _ := s.records.Get(key) // If there is none, it does not decode.
		if held, err := link.Decode(key, stored); err == nil && held.Revision > record.Revision {
			return r.match(held)
		}
	}
	if err := r.match(record); err != nil {
		return err
	}
	return s.write(key, data, r.header.Records > MaxCopiedFiles)
}

// match brings a link's tallies and rows into line with its record, which may have been erased, and even reclaimed,
// after they were dumped.
func (r *restore) match(record link.Record) error {
	if record.State != link.Erased && record.Lineage.ReclaimedAt == 0 {
		return r.clicks.match(record)
	}
	return errors.Join(r.clicks.match(record), r.state.tables().removeRowsIfErased(&record))
}

// finish makes the replica the only member of a new raft group, which tries to take over (claim) its prefix when it
// starts.
func (r *restore) finish(ctx context.Context) error {
	s := r.state
	clicksState := s.clicks.stateOfDump(r.header)
	clicksState.Index = 0 // The dump's index is of another log.
	err := errors.Join(
		s.clicks.db.SetState(clicksState),
		s.tables().setLostAt(rowsLostAtIn(r.header, clicksState)),
		s.Log().Update(markAsLatestFormat),
	)
	if err != nil {
		return err
	}
	if err := s.StandAlone(ctx, cluster.NewID(), journal.Restored); err != nil {
		return err
	}
	s.loadCatalog()
	return nil
}
