package shard

import (
	"context"
	"errors"
	"os"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// OldRecords are a prefix's records in a backup that is whole.
type OldRecords struct {
	Taken time.Time
	Each  func(visit func(key string, data []byte) error) error
}

var errHasPeers = errors.New("this prefix has other replicas, whose records are newer than a backup's; " +
	"run check --repair without --backup and start the node, which then mends itself. If they are lost, run shortring recover first")

// onlyCopy reports whether no other replica could mend this one.
func (s *replica) onlyCopy() bool {
	return s.alone() && (len(s.others()) == 0 || s.state().Claim != "")
}

// repairOnlyCopy does for a replica that has no peer what a peer would.
func (s *replica) repairOnlyCopy(ctx context.Context, options CheckOptions) error {
	err := s.walk(ctx, cluster.AllPrefixes, func(string, []byte) error { return nil })
	if err != nil && !errors.Is(err, wire.ErrUnreadable) {
		return err
	}
	// With neither indexes nor a backup, nothing knows which keys were in the damaged blocks, and they would look free.
	if s.damage.inPack.Load() && (!s.metaLost.Load() || options.Backup != nil) {
		if err := s.salvagePack(ctx); err != nil {
			return err
		}
		options.Report(Finding{Part: PartPack, Repaired: true, Detail: "it had a damaged block, and all that can be read is in a new one; the old one is in " +
			s.folder.Path(packDir+damagedSuffix) + ". A key in that block which neither the indexes nor a backup know may be given out again"})
	}
	if options.Backup == nil {
		return nil
	}
	return s.takeOldRecords(ctx, *options.Backup, options.Report)
}

func (s *replica) salvagePack(ctx context.Context) error {
	fresh := s.folder.Path(packDir + salvagedSuffix)
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	if err := s.store.SalvagePack(ctx, fresh, s.knownKeys, lostRecord); err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	if err := s.uncover(); err != nil {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	_ = s.closeStores() // the old pack may fail its last flush, and the new one has all that it held
	if err := putSalvagedInPlace(s.folder, packDir); err != nil {
		return err
	}
	s.damage.clear()
	if err := s.openStores(false); err != nil {
		return err
	}
	return s.replay(ctx)
}

// knownKeys visits each key that the indexes have, several times.
func (s *replica) knownKeys(visit func(key string) error) (err error) {
	if s.prefix == cluster.Root {
		err = visit(cluster.CatalogKey)
	}
	for from, more := meta.Entry(nil), !s.metaLost.Load(); more && err == nil; more = from != nil {
		var entries []meta.Entry
		entries, from, err = s.meta.Entries(from)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i].Key())
		}
	}
	return err
}

// takeOldRecords stores each record of a backup of which there is no intact one here. No key ever goes, so one that is absent was lost.
func (s *replica) takeOldRecords(ctx context.Context, old OldRecords, report func(Finding)) error {
	catalog := s.catalog.Current()
	err := old.Each(func(key string, data []byte) error {
		if catalog != nil && catalog.Owner(ring.Prefix(key)) != s.prefix {
			return ctx.Err()
		}
		_, ourErr := s.readRecord(key)
		if ourErr == nil {
			return ctx.Err()
		}
		if _, err := link.Decode(key, data); err != nil {
			if errors.Is(ourErr, wire.ErrAbsent) {
				return s.write(key, lostRecord, false)
			}
			return nil
		}
		if s.headroom() < 1 {
			return wire.ErrFull
		}
		missing := errors.Is(ourErr, wire.ErrAbsent) || s.fileIsGone(key)
		if err := s.write(key, data, false); err != nil {
			return err
		}
		report(Finding{Part: PartRecord, Name: key, Repaired: true, Missing: missing,
			Detail: "it is taken from the backup, and may be old: any edit or delete since " + old.Taken.Format(time.RFC3339) + " is undone"})
		return ctx.Err()
	})
	return errors.Join(err, s.store.Sync())
}
