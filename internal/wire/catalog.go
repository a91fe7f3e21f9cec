package wire

import (
	"cmp"
	"context"
	"errors"

	"shortring/internal/access"
	"shortring/internal/cluster"
)

// ReadCatalog returns the root's catalog.
func ReadCatalog(ctx context.Context, root Records) (*cluster.Catalog, error) {
	record, err := Get(ctx, root, cluster.CatalogKey)
	if err != nil {
		return nil, err
	}
	return cluster.CatalogIn(record)
}

// WriteCatalog stores a catalog whose revision is one past the root's.
func WriteCatalog(ctx context.Context, root Records, catalog *cluster.Catalog) error {
	record, err := catalog.Record()
	if err == nil {
		_, err = Put(ctx, root, record)
	}
	return err
}

// ChangeCatalog is ChangeCatalogAs for what shortring does by itself.
func ChangeCatalog(ctx context.Context, root Records, change func(*cluster.Catalog) error) (*cluster.Catalog, error) {
	return ChangeCatalogAs(ctx, root, access.User{}, change)
}

// ChangeCatalogAs applies a user's change to the root's catalog and returns the result.
// If someone else got in first it starts again, so change may run many times.
func ChangeCatalogAs(ctx context.Context, root Records, by access.User, change func(*cluster.Catalog) error) (*cluster.Catalog, error) {
	for ctx.Err() == nil {
		stored, err := Get(ctx, root, cluster.CatalogKey)
		if err != nil {
			return nil, err
		}
		before, beforeErr := cluster.CatalogIn(stored)
		catalog, err := cluster.CatalogIn(stored)
		if err := cmp.Or(beforeErr, err); err != nil {
			return nil, err
		}
		if err := change(catalog); err != nil {
			return nil, err
		}
		catalog.Revision++
		record, err := catalog.Record()
		if err == nil {
			_, err = PutOne(ctx, root, Write{Record: record, Audit: cluster.Events(by, before, catalog)})
		}
		if !errors.Is(err, ErrConflict) {
			return catalog, err
		}
	}
	return nil, ctx.Err()
}
