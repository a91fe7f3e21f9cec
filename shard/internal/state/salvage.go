package state

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

// OldRecords is a prefix's data in a backup that has been verified.
type OldRecords struct {
	Taken time.Time
	// Each visits the records, and EachRow the rows of the tallies and of the tables.
	Each, EachRow func(visit func(key string, data []byte) error) error
}

var errHasPeers = errors.New("this prefix has other replicas, whose records are newer than a backup's; " +
	"run check --repair without --backup and start the node, which then repairs itself. If they are lost, run shortring recover first")

// otherReplicas returns the other nodes that the catalog gives this prefix.
func (s *State) otherReplicas() []string {
	return slices.DeleteFunc(s.ownEntry().Replicas(), func(node string) bool { return node == s.node })
}

// isOnlyCopy reports whether no other replica could repair this one.
func (c *checker) isOnlyCopy() bool {
	s := c.state
	return s.Tail().Members.IsOnlyVoter(s.node) && (len(s.otherReplicas()) == 0 || s.Saved().Claim != "")
}

// repairOnlyCopy repairs a replica that has no peer to copy from. It salvages a damaged pack, and takes lost records
// and rows from the backup, if one was given.
func (c *checker) repairOnlyCopy(ctx context.Context) error {
	s := c.state
	// These two passes are only to find out whether the pack is damaged.
	err := s.walk(ctx, cluster.AllPrefixes, func(string, []byte) error { return nil })
	if err := ignore(wire.ErrUnreadable, err); err != nil {
		return err
	}
	var damagedTables []Finding
	if err := inspectRows(s, func(finding Finding) { damagedTables = append(damagedTables, finding) }, ctx.Err); err != nil {
		return err
	}
	// With neither indexes nor a backup, nothing knows which keys were in the damaged blocks, and they would look free.
	if s.damage.inPack.Load() && (!s.indexesLost.Load() || c.Backup != nil) {
		if err := c.salvagePack(ctx, damagedTables); err != nil {
			return err
		}
	}
	if c.Backup == nil {
		return nil
	}
	return errors.Join(c.takeOldRecords(ctx), c.takeOldRows(ctx), s.records.Sync())
}

// salvagePack replaces a damaged pack by a new one with all that can be read.
func (c *checker) salvagePack(ctx context.Context, damagedTables []Finding) error {
	s := c.state
	fresh := s.folder.Path(packDir + salvagedSuffix)
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	if err := s.records.SalvagePack(ctx, fresh, c.eachKnownKey, lostRecord); err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	if err := c.uncoverFiles(); err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	_ = s.closeStores() // The old pack may fail its last flush, but the new one has all that it held.
	if err := putSalvagedInPlace(s.folder, packDir); err != nil {
		return err
	}
	s.damage.clear()
	if err := s.openStores(false); err != nil {
		return err
	}
	if err := s.replay(ctx); err != nil {
		return err
	}
	if len(damagedTables) > 0 {
		if err := c.distrustRows(true); err != nil {
			return err
		}
	}
	c.Report(Finding{Part: PartPack, Repaired: true, Detail: "it had a damaged block, and all that can be read is in a new one; " +
		"the old one is in " + s.folder.Path(packDir+damagedSuffix) +
		". A key in that block which neither the indexes nor a backup know may be given out again"})
	for _, finding := range damagedTables {
		finding.Repaired = true
		finding.Detail = "its rows in that block are lost, unless a router's copy of the accounts or --backup has them"
		c.Report(finding)
	}
	return nil
}

// uncoverFiles makes the next coverFiles note every record's file in the pack again. It is for a pack that may have
// lost those notes, by which a vanished file is noticed.
func (c *checker) uncoverFiles() error {
	return c.state.Log().Update(func(saved *journal.State) { saved.Covered = false })
}

// distrustRows marks the pack's rows as possibly old, so that any router's copy of the mirrored tables (the accounts)
// replaces the root's. With someLost, it also records that rows may be missing.
func (c *checker) distrustRows(someLost bool) error {
	s := c.state
	var err error
	if someLost {
		err = s.tables().noteLoss(s.config.Now())
	}
	if s.prefix == cluster.Root && s.catalog.Current().ClusterFormat() >= format.Tables {
		err = errors.Join(err, s.tables().distrustMirror())
	}
	// A replay of the log would give the tables that routers copy their old version back, so the checkpoint moves past
	// those entries.
	return errors.Join(err, s.checkpointWhileStopped())
}

// eachKnownKey visits each key that the indexes have, several times.
func (c *checker) eachKnownKey(visit func(key string) error) error {
	s := c.state
	if s.prefix == cluster.Root {
		if err := visit(cluster.CatalogKey); err != nil {
			return err
		}
	}
	if s.indexesLost.Load() {
		return nil
	}
	return c.eachIndexEntry(func(entry meta.Entry) error { return visit(entry.Key()) })
}

func (c *checker) eachIndexEntry(visit func(meta.Entry) error) error {
	var from meta.Entry
	for {
		entries, next, err := c.state.indexes.Entries(from)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i])
		}
		if err != nil || next == nil {
			return err
		}
		from = next
	}
}

// takeOldRecords stores each record of the backup of which this replica has no intact copy.
// No key is ever given up, so one that is absent here was lost.
func (c *checker) takeOldRecords(ctx context.Context) error {
	s := c.state
	return c.Backup.Each(func(key string, data []byte) error {
		if !s.ownsKey(key) {
			return ctx.Err()
		}
		_, ourErr := s.readRecord(key)
		if ourErr == nil {
			return ctx.Err()
		}
		isAbsent := errors.Is(ourErr, wire.ErrAbsent)
		if _, err := link.Decode(key, data); err != nil {
			if isAbsent {
				return s.write(key, lostRecord, false)
			}
			return nil
		}
		if s.config.Volume.Headroom() < 1 {
			return wire.ErrFull
		}
		missing := isAbsent || s.fileIsGone(key)
		if err := s.write(key, data, false); err != nil {
			return err
		}
		c.Report(Finding{Part: PartRecord, Name: key, Repaired: true, Missing: missing,
			Detail: "it is taken from the backup, and may be old: any edit or delete since " +
				c.Backup.Taken.Format(time.RFC3339) + " is undone"})
		return ctx.Err()
	})
}

// takeOldRows stores the backup's rows that this replica lacks, if it has lost rows since the backup was taken.
// It leaves out mirrored rows, since an absent one may be a revoked token, and rows that may have been erased.
func (c *checker) takeOldRows(ctx context.Context) error {
	s := c.state
	return s.tables().read(func(rows *rowReader) error {
		lostAt, err := rows.lostAt()
		if err != nil || !lostAt.After(c.Backup.Taken) {
			return err
		}
		return c.Backup.EachRow(func(key string, value []byte) error {
			row := table.Row{Key: key, Value: value}
			if table.Validate(row) != nil || !c.mayTakeOldRow(row) {
				return ctx.Err()
			}
			if held, err := rows.get(key); held != nil || err != nil {
				return err
			}
			return s.tables().write(row)
		})
	})
}

func (c *checker) mayTakeOldRow(row table.Row) bool {
	of := table.Of(row.Key)
	if of.Mirrored || of.User != nil || !c.state.ownsKey(string(of.PrefixOf(row.Key))) {
		return false
	}
	return View{state: c.state}.checkOwner(row) == nil
}
