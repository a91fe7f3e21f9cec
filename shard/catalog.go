package shard

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// catchUpCatalog stores the newest catalog that the root has seen, if its record
// is older or damaged, as after its folder is put back from a copy. Changes that
// were built on the old one would in time replace the true catalog everywhere.
func (s *Shard) catchUpCatalog(ctx context.Context, newest *cluster.Catalog) error {
	stored, err := wire.Get(ctx, s, cluster.CatalogKey)
	if err == nil && stored.Revision >= newest.Revision || errors.Is(err, wire.ErrUnavailable) {
		return err
	}
	record, err := newest.Record()
	if err != nil {
		return err
	}
	data, err := record.Encode()
	if err != nil {
		return err
	}
	s.logger.Warn("the root's catalog is old or damaged, and is replaced by the newest copy", "revision", newest.Revision)
	return s.setRecords(ctx, []string{cluster.CatalogKey}, [][]byte{data}, false)
}

var errCatalogBehind = fmt.Errorf("%w: the root is catching up with a newer catalog", wire.ErrUnavailable)

// forksCatalog reports whether the record is a catalog whose revision another already has.
func forksCatalog(newest *cluster.Catalog, record link.Record) bool {
	return record.Key == cluster.CatalogKey && newest != nil && record.Revision <= newest.Revision
}
