package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

var errFormatChanged = fmt.Errorf("%w: the cluster moved to a new format during the dump; try again", wire.ErrUnavailable)

// DumpOptions says what to dump, and holds what only the replica knows.
type DumpOptions struct {
	// Header is the dump's header. Dump fills in the fields that come from the stores, and the caller all others.
	Header wire.DumpHeader
	// Prefixes are those whose data is dumped.
	Prefixes string
	// Repair tries to replace a damaged record by another replica's, and reports whether that worked.
	Repair func(key string) bool
	// StillValid is called after the records are written. If it returns an error, the dump fails.
	StillValid func() error
}

// Dump writes the tallies, the rows and the records of some prefixes.
func (v View) Dump(ctx context.Context, options DumpOptions, to io.Writer) error {
	d := &dump{state: v.state, options: options, out: wire.NewDumpWriter(to)}
	if err := d.writeHeaderAndRows(); err != nil {
		return err
	}
	if err := errors.Join(d.writeRecords(ctx), options.StillValid()); err != nil {
		return err
	}
	if !v.state.Saved().Whole {
		// The replica has begun to copy another replica's data, so the dumped records may be of any age.
		return errIncomplete
	}
	v.state.applying.Lock()
	ahead := max(v.state.applied.Load(), v.state.aheadUntil.Load())
	v.state.applying.Unlock()
	// If the accounts left the catalog after the rows were read, the dump would have them in neither place.
	mirrorVersion, err := v.MirrorVersion()
	if err != nil {
		return err
	}
	if d.mirrorVersion == (mirror.Version{}) && mirrorVersion != d.mirrorVersion && options.Prefixes == cluster.AllPrefixes {
		return errFormatChanged
	}
	return d.out.End(ahead)
}

// dump is one dump that is being written.
type dump struct {
	state   *State
	options DumpOptions
	out     *wire.DumpWriter
	// mirrorVersion is the version that the tables which routers copy had when the rows were dumped.
	mirrorVersion mirror.Version
}

func (d *dump) writeHeaderAndRows() error {
	rows, clicks, err := d.takeSnapshot()
	if err != nil {
		return err
	}
	defer rows.close()
	err = d.writeHeader(rows)
	if clicks != nil {
		if err == nil {
			err = clicks.Rows(d.options.Prefixes, func(key, value []byte) error {
				return errors.Join(d.state.clicks.stillUsable(), d.out.AddRow(string(key), value))
			})
		}
		err = d.state.clicks.closeReader(clicks, err)
	}
	if err != nil {
		return err
	}
	return rows.eachInTables(func(of *table.Table, row table.Row) error {
		if strings.IndexByte(d.options.Prefixes, of.PrefixOf(row.Key)) < 0 {
			return nil
		}
		return d.out.AddRow(row.Key, row.Value)
	})
}

// takeSnapshot fills in the header's index, and returns readers of the rows and the tallies as of that index.
// It fails while the tallies are being salvaged. If that salvage has failed, the reader of tallies is nil, so that the
// links can still be backed up.
func (d *dump) takeSnapshot() (rows *rowReader, clicks *tallies.Reader, err error) {
	s, header := d.state, &d.options.Header
	s.applying.Lock()
	defer s.applying.Unlock()
	header.Index = s.applied.Load()
	header.Format = s.catalog.Current().ClusterFormat()
	// The header gets the totals only if the indexes and the tallies are at the dump's log entry. A dump without totals
	// can serve as a backup, but cannot fill a replica.
	totals := s.totals()
	if totals.Index == header.Index && !s.indexesLost.Load() && s.clicks.index() == header.Index {
		header.Records = totals.Records
		if header.Totals, err = totals.Encode(); err != nil {
			return nil, nil, fmt.Errorf("encode the counts: %w", err)
		}
	}
	broken := s.clicks.broken.Load()
	if broken && !s.clicks.salvageFailed.Load() {
		return nil, nil, ErrNoTallies
	}
	header.TalliesPartial = broken || s.clicks.partial.Load()
	header.TalliesLostAt = s.clicks.lostAt()
	rows, err = s.tables().newReader()
	if err != nil || broken {
		return rows, nil, err
	}
	if clicks, err = s.clicks.newReader(); err != nil {
		rows.close()
		return nil, nil, err
	}
	return rows, clicks, nil
}

func (d *dump) writeHeader(rows *rowReader) (err error) {
	header := d.options.Header
	if d.mirrorVersion, err = rows.mirrorVersion(); err != nil {
		return err
	}
	lostAt, err := rows.lostAt()
	if err != nil {
		return err
	}
	header.RowsLostAt = &lostAt
	return d.out.Begin(header)
}

func (d *dump) writeRecords(ctx context.Context) error {
	s := d.state
	var written int64
	err := s.walk(ctx, d.options.Prefixes, func(key string, data []byte) error {
		if !link.System(key) {
			written++
		}
		if data == nil && d.options.Repair(key) {
			data, _ = s.read(key)
		}
		return d.out.Add(key, data)
	})
	if err != nil || d.options.Prefixes != cluster.AllPrefixes || written >= d.options.Header.Records {
		return err
	}
	// The dump has come out short. If records are gone it fails, and the next dump names them as damaged.
	gone, err := s.findGoneRecords(ctx, func() error { return errors.Join(d.out.Beat(), ctx.Err()) })
	if err == nil && gone > 0 {
		return fmt.Errorf("%w: %d records have been found to be gone", wire.ErrUnreadable, gone)
	}
	return err
}
