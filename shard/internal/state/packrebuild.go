package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// This file deals with a pack that cannot be opened. A running replica waits to copy its prefix from another.
// A check rebuilds the pack from Pebble's table files, if those are intact.

// isPackUnopened reports whether damage to the pack is why the stores did not open.
func isPackUnopened(err error) bool {
	return errors.Is(err, disk.ErrManifest) || errors.Is(err, disk.ErrTableLost)
}

// withPackRemedy adds the operator's next step to the error of a pack that cannot be opened.
func withPackRemedy(folder *cluster.Folder, err error) error {
	repair := "shortring check --repair --data " + folder.Path(".")
	switch {
	case errors.Is(err, disk.ErrManifest):
		return fmt.Errorf("%w; with the node stopped, run: %s", err, repair)
	case errors.Is(err, disk.ErrTableLost):
		return fmt.Errorf("%w; put that file back, or let another replica replace the pack; with neither, go on without the table by: %s",
			err, repair)
	}
	return err
}

// awaitOtherPack lets the replica go on without its stores, if another replica may be able to replace the pack.
// Otherwise it returns the cause.
func (s *State) awaitOtherPack(cause error) error {
	tail, err := s.ReadTail()
	if err != nil || s.readOnly.Load() || tail.Members.IsOnlyVoter(s.node) || len(s.otherReplicas()) == 0 {
		return errors.Join(cause, err)
	}
	// With the indexes marked as lost, no counts are reported.
	s.indexesLost.Store(true)
	s.damage.notePack()
	s.damage.packUnopened.Store(&cause)
	return nil
}

// mayRebuildPack reports whether a check may answer this error by rebuilding the pack. If a table file is lost, a
// rebuild loses what that file held, so it is only for a prefix that has no other replica to copy from.
func mayRebuildPack(config Config, err error) bool {
	if !errors.Is(err, disk.ErrTableLost) {
		return errors.Is(err, disk.ErrManifest)
	}
	catalog := config.Catalog.Current()
	return catalog != nil && len(catalog.Prefix(config.Folder.Identity.Prefix[0]).Replicas()) <= 1
}

// rebuildPack replaces the pack of a stopped shard by one that is made from its table files.
func rebuildPack(ctx context.Context, config Config, cause error, logger *slog.Logger) (Finding, error) {
	folder := config.Folder
	room, _, err := config.Volume.Read(time.Now())
	if err != nil {
		return Finding{}, err
	}
	needed := disk.DirBytes((&disk.Real{}).Pebble(), folder.Path(packDir))
	if room.FreeBytes < needed+room.ReserveBytes/2 {
		return Finding{}, fmt.Errorf("%w: a new pack needs %d bytes beside the old one", wire.ErrFull, needed)
	}
	fresh := folder.Path(packDir + salvagedSuffix)
	if err := os.RemoveAll(fresh); err != nil {
		return Finding{}, err
	}
	// Only the root ever deletes keys, and only once it has handed their prefix over.
	catalog, prefix := config.Catalog.Current(), folder.Identity.Prefix[0]
	keep := func(key string) bool {
		return prefix != cluster.Root || catalog == nil || catalog.Owner(ring.Prefix(key)) == prefix
	}
	options := fsstore.RebuildOptions{Keep: keep, Newer: newerRecord, Logger: logger}
	leftOut, err := fsstore.RebuildPack(ctx, folder.Path("."), fresh, options)
	if errors.Is(err, fsstore.ErrDamaged) {
		err = fmt.Errorf("%w; with a table damaged too, the pack cannot be rebuilt: replace the node, or restore its prefix", err)
	}
	if err != nil {
		return Finding{}, errors.Join(err, os.RemoveAll(fresh))
	}
	detail := "its list of tables was damaged, and it is rebuilt from the tables"
	if errors.Is(cause, disk.ErrTableLost) {
		detail = "a table was lost, and it is rebuilt from the rest, so an edit of a packed link that only that table held may be undone"
	}
	detail += "; the old one is in " + folder.Path(packDir+damagedSuffix)
	if len(leftOut) > 0 {
		slices.Sort(leftOut)
		detail += ". These tables are not whole, as after a crash, and are left out: " + strings.Join(leftOut, ", ")
	}
	return Finding{Part: PartPack, Detail: detail, Repaired: true}, putSalvagedInPlace(folder, packDir)
}

// newerRecord returns the later of two records. A mark that the record is lost wins,
// since the other value may be the very record that the mark keeps from being served.
func newerRecord(key string, a, b []byte) []byte {
	first, firstErr := link.Decode(key, a)
	second, secondErr := link.Decode(key, b)
	if firstErr != nil || secondErr == nil && first.Revision >= second.Revision {
		return a
	}
	return b
}

// verifyRebuiltPack compares a rebuilt pack with the indexes, since nothing else can tell whether a table file was
// missing. A key that the pack lacks is reserved. A record that the indexes do not know is old, and is marked as lost.
func (c *checker) verifyRebuiltPack(ctx context.Context) error {
	s := c.state
	if err := errors.Join(c.uncoverFiles(), c.distrustRows(errors.Is(c.packRebuiltFor, disk.ErrTableLost))); err != nil {
		return err
	}
	if err := s.coverFiles(ctx, ctx.Err); err != nil || s.totals().Index != s.applied.Load() || s.indexesLost.Load() {
		return err
	}
	pending, err := s.pendingRecords()
	if err != nil {
		return err
	}
	err = c.eachIndexEntry(func(entry meta.Entry) error {
		if _, isPending := pending[entry.Key()]; isPending || ctx.Err() != nil {
			return ctx.Err()
		}
		return c.markIfOld(entry)
	})
	if meta.Damaged(err) {
		// Damage to the indexes is reported later in the check.
		return nil
	}
	return errors.Join(err, s.records.Sync())
}

// markIfOld marks a packed record as lost if it does not match the index entry for its key, which shows that the record
// is out of date.
func (c *checker) markIfOld(entry meta.Entry) error {
	s := c.state
	key := entry.Key()
	data, _ := s.read(key) // If there is none, it does not decode.
	record, err := link.Decode(key, data)
	if err != nil || entry.Of(record) {
		return nil
	}
	if loose, err := s.records.Loose(key); loose || err != nil {
		return err
	}
	return s.write(key, markedAsLost(data), true)
}
