package leader

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

// The root holds a prefix's keys until that prefix has nodes of its own. They are then handed over in four steps:
//
//  1. The catalog marks the prefix as joining. The root has by then finished every write to
//     its keys, and refuses more, but goes on serving them.
//  2. The new group copies the records, tallies and rows through its own log.
//  3. That group marks the prefix as standby, which moves all traffic at once.
//  4. The root drops its copy.
//
// The catalog says which step is due, and each can be repeated, so after a crash either side just carries on.

const (
	// handedOverPerEntry is how many records or rows share one log entry.
	handedOverPerEntry = 256

	// memberPollInterval is how often a new group looks whether all its members vote yet.
	memberPollInterval = 100 * time.Millisecond
)

// ErrJoinEnded means that a handover was cancelled or has been finished.
var ErrJoinEnded = errors.New("the root's catalog has no such join")

// TakeOver copies this prefix's data from the root and then marks the prefix as standby (steps 2 and 3 of a handover).
// It does nothing unless the catalog says that the prefix is joining with this raft group.
func (j *Jobs) TakeOver(ctx context.Context, catalog *cluster.Catalog) error {
	entry := catalog.Prefix(j.Prefix)
	if entry.State != cluster.Joining || entry.Group != j.State.Saved().Group {
		return nil
	}
	// Wait until the raft group has all the members that the catalog lists, so that the copied keys are never on fewer
	// disks than were asked for.
	for members := j.Replica.Members(); !entry.Matches(members.Voters, members.NonVoters); members = j.Replica.Members() {
		if !pace.Wait(ctx, memberPollInterval) || j.Catalog.Current() != catalog {
			return nil
		}
	}
	root, err := j.Nodes.Leader(ctx, catalog.Prefix(cluster.Root))
	if err != nil {
		return fmt.Errorf("copy the parked keys: %w", err)
	}
	j.Logger.Info("handover: copying the parked keys")
	count, err := j.CopyParked(ctx, root, entry.Group)
	if err != nil {
		return fmt.Errorf("copy the parked keys: %w", err)
	}
	j.Logger.Info("handover: copied", "keys", count)

	err = j.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		latest := catalog.Prefix(j.Prefix)
		if latest.Group != entry.Group {
			return ErrJoinEnded
		}
		// If the prefix is no longer joining, an earlier try got through.
		if latest.State == cluster.Joining {
			catalog.SetState(j.Prefix, cluster.Standby, time.Now())
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("mark the prefix standby: %w", err)
	}
	j.Logger.Info("handover: the prefix is on this node")
	return nil
}

// CopyParked copies the records, tallies and rows that the root holds for this prefix into the joining group (step 2 of
// a handover), and returns how many records it copied.
func (j *Jobs) CopyParked(ctx context.Context, root wire.Shard, group string) (count int, err error) {
	records := recordBatch{commit: func(keys []string, records [][]byte) error {
		if j.Volume.Headroom() < 1 {
			return wire.ErrFull
		}
		defer j.Logger.Debug("handover: stored a batch")
		return j.setRecords(ctx, keys, records, count > state.MaxCopiedFiles)
	}}
	addRecord := func(key string, data []byte) error {
		count++
		if len(data) == 0 {
			// Leaving the record out would make its key free again.
			return fmt.Errorf("on the root, %s is a damaged record", ring.Path(key))
		}
		return records.add(key, data)
	}
	err = j.inLongView(ctx, func(ctx context.Context, view state.View) error {
		return view.Tallies(func(held *tallies.Reader) error {
			rows := parkedRows{jobs: j, held: held, batch: commandBatch{replica: j.Replica, limit: handedOverPerEntry}}
			_, err := wire.Pull(ctx, root, wire.DumpRequest{Parked: j.Prefix, Group: group}, wire.DumpSink{
				Begin: func(header wire.DumpHeader) error {
					j.inheritLosses(ctx, view.LossesIn(header))
					return nil
				},
				Row: func(key string, value []byte) error { return rows.add(ctx, table.Row{Key: key, Value: value}) },
				Add: addRecord,
			})
			if err != nil {
				return err
			}
			return errors.Join(rows.batch.flush(ctx), records.flush())
		})
	})
	return count, err
}

// parkedRows takes the root's tallies and rows of a prefix through this group's log.
// They replace what is there, and are never added to it, so a second copy changes nothing.
type parkedRows struct {
	jobs  *Jobs
	batch commandBatch
	// held reads the tallies that this group had before the copy.
	held *tallies.Reader
	// keepHeld is true while the rows are the tallies of a link for which this group already holds more clicks than
	// the root does. That happens when the root was restored from a backup older than this prefix's first handover.
	keepHeld bool
}

func (p *parkedRows) add(ctx context.Context, row table.Row) error {
	wanted, err := p.wants(row)
	switch {
	case err != nil:
		return err
	case p.jobs.Volume.Headroom() < 1:
		return wire.ErrFull
	case !wanted:
		return nil
	}
	return p.batch.extend(ctx, p.batch.commands.SetRow(row))
}

// wants reports whether a row is to be stored. It fails for a row that is malformed.
func (p *parkedRows) wants(row table.Row) (bool, error) {
	key := []byte(row.Key)
	if !tallies.IsKey(key) {
		return true, state.ValidateDumpedRow(row)
	}
	// A link's summary comes before its other tallies, and is the only row for which Check names the link.
	link, err := tallies.Check(key, row.Value)
	if err != nil {
		return false, state.ErrRowUnreadable
	}
	if link != "" {
		if p.keepHeld, err = p.held.HasMoreThan(link, row.Value); err != nil {
			return false, err
		}
	}
	return !p.keepHeld || !tallies.OfLink(key), nil
}

// inheritLosses tells every replica of this group that the data from the root lacks clicks or rows from before some
// time. A replica of format 1 cannot be told, so a failure does not hold up the handover.
func (j *Jobs) inheritLosses(ctx context.Context, losses wire.LossNote) {
	if losses.At.IsZero() && losses.RowsAt.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, node := range j.Catalog.Current().Prefix(j.Prefix).Replicas() {
		calls.Go(func() {
			if err := j.Nodes.Shard(node).NoteLoss(ctx, losses); err != nil {
				j.Logger.Warn("handover: a replica's stats will not say that the root had lost clicks", "node", node, "cause", err)
			}
		})
	}
	calls.Wait()
}

// DropHandedOver deletes the root's copy of each prefix that has been handed over (step 4 of a handover). A prefix that
// was dropped earlier costs only a look at an empty directory.
func (j *Jobs) DropHandedOver(ctx context.Context, catalog *cluster.Catalog) error {
	prefixes := catalog.HandedOver()
	if prefixes == "" {
		return nil
	}
	return j.inLongView(ctx, func(ctx context.Context, view state.View) error {
		for _, prefix := range []byte(prefixes) {
			if err := j.dropRecords(ctx, view, prefix); err != nil {
				return fmt.Errorf("drop the keys of prefix %c: %w", prefix, err)
			}
		}
		return errors.Join(j.dropTallies(ctx, view, prefixes), j.dropRows(ctx, view, prefixes))
	})
}

func (j *Jobs) dropRecords(ctx context.Context, view state.View, prefix byte) error {
	count := 0
	stale := recordBatch{commit: func(keys []string, _ [][]byte) error {
		j.Logger.Debug("handover: dropping a batch")
		count += len(keys)
		return j.setRecords(ctx, keys, make([][]byte, len(keys)), false)
	}}
	// The log entry carries each record that it drops, so the records count towards the size of a batch.
	if err := view.Records(prefix, stale.add); err != nil {
		return err
	}
	if err := stale.flush(); err != nil {
		return err
	}
	if count > 0 {
		j.Logger.Info("handover: dropped the root's copy", "prefix", string(prefix), "keys", count)
	}
	return nil
}

func (j *Jobs) dropTallies(ctx context.Context, view state.View, prefixes string) error {
	stale := commandBatch{replica: j.Replica, limit: agedPerEntry}
	err := view.Tallies(func(reader *tallies.Reader) error {
		// Removing a link's summary removes its tallies too.
		return reader.RowsWithoutTallies(prefixes, func(key, _ []byte) error {
			return stale.extend(ctx, stale.commands.SetRow(table.Row{Key: string(key)}))
		})
	})
	return errors.Join(err, stale.flush(ctx))
}

// dropRows removes the rows that belong to the prefixes. Those that belong to links have gone with the records.
// It takes a pass over the whole audit log, which is too much for each change of the catalog, so it remembers success.
func (j *Jobs) dropRows(ctx context.Context, view state.View, prefixes string) error {
	if dropped := j.droppedRows.Load(); dropped != nil && *dropped == prefixes {
		return nil
	}
	stale := commandBatch{replica: j.Replica, limit: agedPerEntry}
	for _, of := range table.All() {
		if of.Placement != table.WithPrefix {
			continue
		}
		err := view.Rows(of.Key(), table.After(of.Key()), func(row table.Row) error {
			if strings.IndexByte(prefixes, of.PrefixOf(row.Key)) < 0 {
				return ctx.Err()
			}
			return stale.extend(ctx, stale.commands.SetRow(table.Row{Key: row.Key}))
		})
		if err != nil {
			return err
		}
	}
	if err := stale.flush(ctx); err != nil {
		return err
	}
	j.droppedRows.Store(&prefixes)
	return nil
}
