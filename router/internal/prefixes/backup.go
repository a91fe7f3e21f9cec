package prefixes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Dumpable returns the prefix that is named, if it holds keys of its own.
func (s *Service) Dumpable(ctx context.Context, name string) (byte, error) {
	prefix, err := cluster.ParsePrefix(name)
	if err != nil {
		return 0, api.Invalid("prefix", err)
	}
	catalog, err := s.freshCatalog(ctx)
	if err == nil && catalog.Owner(prefix) != prefix {
		err = api.FieldErrorf(http.StatusNotFound, "prefix", "%c is parked, so its keys are in the dump of the root, %c", prefix, cluster.Root)
	}
	return prefix, err
}

// Dump has the prefix's best replica write a dump, in whole frames.
func (s *Service) Dump(ctx context.Context, prefix byte, to io.Writer) error {
	err := s.Shards.Dump(ctx, prefix, to)
	if errors.Is(err, wire.ErrMoved) {
		err = fmt.Errorf("%w: no replica that holds it answers", wire.ErrUnavailable)
	}
	return err
}

// RecordBackup notes when a whole backup began, unless a later one is known.
func (s *Service) RecordBackup(ctx context.Context, backup api.Backup) error {
	if backup.Began.IsZero() {
		return api.FieldErrorf(http.StatusBadRequest, "began", "must be a time, such as 2030-01-31T12:00:00Z")
	}
	// A caller whose clock is ahead must not put off the alert for an old backup.
	if now := s.Clock(); backup.Began.After(now) {
		backup.Began = now
	}
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if !backup.Began.After(catalog.LastBackup) {
			return errAsAsked
		}
		catalog.LastBackup = backup.Began.UTC()
		return nil
	})
	if errors.Is(err, errAsAsked) {
		return nil
	}
	return err
}
