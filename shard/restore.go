package shard

import (
	"context"
	"errors"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

// Restore fills a new folder from the dumps that read gives it, keeping each key's
// highest revision. The replica takes its prefix's place when it starts. Of the
// config, only Folder, Logger and LooseLimit count.
func Restore(ctx context.Context, config Config, read func(wire.DumpSink) error) error {
	return whileStopped(config, func(s *replica) error {
		if s.talliesBroken.Load() {
			return errNoTallies
		}
		var dumps, records int64
		var last wire.DumpHeader
		rows := tallyCopy{into: s.tallies}
		err := read(wire.DumpSink{
			Begin: func(header wire.DumpHeader) error {
				dumps, records = dumps+1, header.Records
				last = header
				return errors.Join(rows.flush(), s.tallies.Fill((*tallies.Writer).Clear)) // only the last dump's count
			},
			Tally: rows.add,
			Add: func(key string, data []byte) error {
				if s.headroom() < 1 {
					return wire.ErrFull
				}
				record, err := link.Decode(key, data)
				if err != nil {
					record, data = link.Record{Key: key}, lostRecord
				}
				// Of two that are as new the later wins, since only a whole dump has proved its checksum.
				if dumps > 1 {
					stored, _ := s.store.Get(key) // with none, it does not decode
					if held, err := link.Decode(key, stored); err == nil && held.Revision > record.Revision {
						return errors.Join(rows.follow(held), ctx.Err())
					}
				}
				if err := rows.follow(record); err != nil {
					return err
				}
				if err := s.write(key, data, records > copiedFiles); err != nil {
					return err
				}
				return ctx.Err()
			},
		})
		if err = errors.Join(err, rows.flush()); err != nil {
			return err
		}
		state := s.stateOfDump(last)
		state.Index = 0 // The dump's index is of another log.
		if err := s.tallies.SetState(state); err != nil {
			return err
		}
		if err := s.standAlone(ctx, cluster.NewID(), journal.Restored); err != nil {
			return err
		}
		s.restoreClock(last)
		s.loadCatalog()
		return nil
	})
}
