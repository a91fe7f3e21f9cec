package shard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const catalogTimeout = 15 * time.Second

// storedCatalog returns the catalog in this replica's own record. The stores must be in use.
func (s *replica) storedCatalog() (*cluster.Catalog, error) {
	data, err := s.read(cluster.CatalogKey)
	if err != nil {
		return nil, err
	}
	record, err := link.Decode(cluster.CatalogKey, data)
	if err != nil {
		return nil, err
	}
	return cluster.CatalogIn(record)
}

// loadCatalog lets a root start that has lost its saved copy.
func (s *replica) loadCatalog() {
	if s.prefix != cluster.Root || !s.state().Whole {
		return
	}
	if catalog, err := s.storedCatalog(); err == nil {
		s.catalog.Adopt(catalog)
	}
}

// changeCatalog has the root's leader make a change, and acts on the result at once.
func (s *replica) changeCatalog(ctx context.Context, change func(*cluster.Catalog) error) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	root, err := s.nodes.Leader(ctx, s.catalog.Current().Prefix(cluster.Root))
	if err != nil {
		return fmt.Errorf("find the root: %w", err)
	}
	changed, err := wire.ChangeCatalog(ctx, root, change)
	if err == nil {
		s.catalog.Adopt(changed)
	}
	return err
}

// catchUpCatalog stores the newest catalog that the root has seen, if its record
// is older or damaged, as after its folder is put back from a copy. Changes that
// were built on the old one would in time replace the true catalog everywhere.
func (s *replica) catchUpCatalog(ctx context.Context, newest *cluster.Catalog) error {
	stored, err := s.storedCatalog()
	if err == nil && !newest.After(stored.Version) {
		return nil
	}
	if errors.Is(err, wire.ErrUnreadable) && s.mend(ctx, cluster.CatalogKey) {
		return s.catchUpCatalog(ctx, newest)
	}
	if err := s.beforeRead().confirm(ctx); err != nil {
		return err
	}
	s.logger.Warn("the root's catalog is old or damaged, and is replaced by the newest copy", "revision", newest.Revision)
	return s.storeCatalog(ctx, newest)
}

// outrankCatalog stores a change to the newest catalog in a new epoch. The clock
// puts that past any epoch of which this root has not heard, and keeps two roots from a tie.
func (s *replica) outrankCatalog(ctx context.Context, change func(*cluster.Catalog) error) error {
	record, err := s.catalog.Current().Record()
	if err != nil {
		return err
	}
	next, err := cluster.CatalogIn(record) // a copy that may be changed
	if err != nil {
		return err
	}
	if stored, err := s.storedCatalog(); err == nil {
		next.Revision = max(next.Revision, stored.Revision)
	}
	next.Version = cluster.Version{Epoch: max(next.Epoch+1, time.Now().UnixMicro()), Revision: next.Revision + 1}
	if err := change(next); err != nil {
		return err
	}
	return s.storeCatalog(ctx, next)
}

func (s *replica) storeCatalog(ctx context.Context, catalog *cluster.Catalog) error {
	record, err := catalog.Record()
	if err != nil {
		return err
	}
	data, err := record.Encode()
	if err != nil {
		return err
	}
	return s.setRecords(ctx, []string{cluster.CatalogKey}, [][]byte{data}, false)
}

var errCatalogBehind = fmt.Errorf("%w: the root is catching up with a newer catalog", wire.ErrUnavailable)

// forksCatalog reports whether the record is a catalog whose revision another already has.
func forksCatalog(newest *cluster.Catalog, record link.Record) bool {
	return record.Key == cluster.CatalogKey && newest != nil && record.Revision <= newest.Revision
}
