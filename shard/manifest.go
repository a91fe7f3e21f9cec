package shard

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

// This file deals with a pack that cannot be opened. A running replica copies
// its prefix from another. A check rebuilds the pack from its tables, if those are whole.

// packUnopened reports whether damage to the pack is why the stores did not open.
func packUnopened(err error) bool {
	return errors.Is(err, disk.ErrManifest) || errors.Is(err, disk.ErrTableLost)
}

// mayRebuildPack reports whether a check may answer this error by rebuilding the pack. After the loss of a table
// that loses what the table held, so it is only for a prefix that has no other replica to copy from.
func mayRebuildPack(folder *cluster.Folder, err error) bool {
	if !errors.Is(err, disk.ErrTableLost) {
		return errors.Is(err, disk.ErrManifest)
	}
	catalog := cluster.OpenCopy(folder, slog.New(slog.DiscardHandler)).Current()
	return catalog != nil && len(catalog.Prefix(folder.Identity.Prefix[0]).Replicas()) <= 1
}

// withPackRemedy adds the next step to the error of a pack that cannot be opened.
func withPackRemedy(folder *cluster.Folder, err error) error {
	repair := "shortring check --repair --data " + folder.Path(".")
	switch {
	case errors.Is(err, disk.ErrManifest):
		return fmt.Errorf("%w; with the node stopped, run: %s", err, repair)
	case errors.Is(err, disk.ErrTableLost):
		return fmt.Errorf("%w; put that file back, or let another replica replace the pack; with neither, go on without the table by: %s", err, repair)
	}
	return err
}

// awaitOtherPack lets a start go on without its stores, if another replica may be able to replace the pack. If not, it returns the cause.
func (s *replica) awaitOtherPack(cause error) error {
	if _, err := s.readTail(); err != nil || s.readOnly || s.alone() || len(s.others()) == 0 {
		return errors.Join(cause, err)
	}
	s.metaLost.Store(true) // so that no counts are reported
	s.damage.notePack()
	s.damage.unopened.Store(&cause)
	s.setTrouble(cause)
	return nil
}

// replaceUnopenedPack pulls, once another replica is current and sound. Until then it returns the cause.
func (s *replica) replaceUnopenedPack(ctx context.Context, cause error) error {
	if !s.awaitBegun(ctx) {
		return nil
	}
	if !s.canPullPack() {
		return cause
	}
	s.logger.Warn("replica: the pack is damaged, so the records are copied again")
	if err := s.mustPull(true); err != nil {
		return err
	}
	s.damage.unopened.Store(nil)
	return s.pull(ctx)
}

// rebuildPack replaces the pack of a stopped shard by one that is made from its tables.
func rebuildPack(ctx context.Context, folder *cluster.Folder, cause error, logger *slog.Logger) (Finding, error) {
	room := volume{dir: folder.Path(".")}
	latest, _, err := room.read(time.Now())
	if err != nil {
		return Finding{}, err
	}
	needed := disk.DirBytes((&disk.Real{}).Pebble(), folder.Path(packDir))
	if latest.freeBytes < needed+latest.reserveBytes/2 {
		return Finding{}, fmt.Errorf("%w: a new pack needs %d bytes beside the old one", wire.ErrFull, needed)
	}
	fresh := folder.Path(packDir + salvagedSuffix)
	if err := os.RemoveAll(fresh); err != nil {
		return Finding{}, err
	}
	// Only the root ever deletes keys, once it has handed their prefix over.
	catalog, prefix := cluster.OpenCopy(folder, logger).Current(), folder.Identity.Prefix[0]
	keep := func(key string) bool {
		return prefix != cluster.Root || catalog == nil || catalog.Owner(ring.Prefix(key)) == prefix
	}
	leftOut, err := fsstore.RebuildPack(ctx, folder.Path("."), fresh, fsstore.RebuildOptions{Keep: keep, Newer: newerRecord, Logger: logger})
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

// newerRecord prefers a record that is marked as lost, since the other may be the old one that the mark keeps from being served.
func newerRecord(key string, a, b []byte) []byte {
	first, firstErr := link.Decode(key, a)
	second, secondErr := link.Decode(key, b)
	if firstErr != nil || secondErr == nil && first.Revision >= second.Revision {
		return a
	}
	return b
}

// verifyRebuiltPack holds a rebuilt pack against the indexes, since nothing else can tell whether a table was missing.
// A key that it lacks is taken again. A record that is not the one which the indexes know is old, and is marked as lost.
func (s *replica) verifyRebuiltPack(ctx context.Context) error {
	if err := s.uncover(); err != nil {
		return err
	}
	if err := s.coverFiles(ctx); err != nil || s.totals().Index != s.applied.Load() || s.metaLost.Load() {
		return err
	}
	pending, err := s.rewind(s.applied.Load())
	if err != nil {
		return err
	}
	for from := meta.Entry(nil); ctx.Err() == nil; {
		entries, next, err := s.meta.Entries(from)
		if meta.Damaged(err) {
			return nil // the check reports that
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			if _, isPending := pending[entries[i].Key()]; !isPending {
				err = s.markIfOld(entries[i])
			}
		}
		if err != nil || next == nil {
			return errors.Join(err, s.store.Sync())
		}
		from = next
	}
	return ctx.Err()
}

func (s *replica) markIfOld(entry meta.Entry) error {
	key := entry.Key()
	data, _ := s.read(key) // with none, it does not decode
	record, err := link.Decode(key, data)
	if err != nil || entry.Of(record) {
		return nil
	}
	if loose, err := s.store.Loose(key); loose || err != nil {
		return err
	}
	return s.write(key, slices.Concat(lostRecord, []byte("\n"), data), true)
}
