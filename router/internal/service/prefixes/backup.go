package prefixes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Dumpable returns the prefix that is named, if it holds keys of its own.
func (s *Service) Dumpable(ctx context.Context, name string) (byte, error) {
	prefix, catalog, err := s.lookUp(ctx, name)
	if err == nil && catalog.Owner(prefix) != prefix {
		err = api.FieldErrorf(http.StatusNotFound, "prefix", "%c is parked, so its keys are in the dump of the root, %c", prefix, cluster.Root)
	}
	return prefix, err
}

// Dump has the replica that lacks the least write a dump, in whole frames.
func (s *Service) Dump(ctx context.Context, prefix byte, to io.Writer) error {
	survey := s.Nodes.Survey(ctx, s.Catalog.Current().Prefix(prefix))
	if survey.Err != nil {
		return survey.Err
	}
	sources := slices.DeleteFunc(survey.Replicas, func(replica wire.Report) bool { return replica.Err != nil })
	source := slices.MinFunc(sources, func(a, b wire.Report) int {
		return cmp.Or(cmp.Compare(shortfall(a), shortfall(b)), a.Rank(b.ReplicaState))
	})
	err := s.Nodes.Shard(source.Node).Dump(ctx, wire.DumpRequest{AwaitCurrent: true}, to)
	if errors.Is(err, wire.ErrMoved) {
		err = fmt.Errorf("%w: no replica that holds it answers", wire.ErrUnavailable)
	}
	return err
}

// shortfall ranks what a replica's dump would lack. Links count for more than clicks. A damaged
// record does not count, since the dump takes it from another replica.
func shortfall(replica wire.Report) int {
	switch {
	case replica.Role == wire.Idle:
		return 4
	case replica.PackDamaged:
		return 3
	case replica.Role < wire.Current:
		return 2
	case replica.TalliesPartial:
		return 1
	}
	return 0
}

// RecordBackup notes when a whole backup began, unless a later one is known.
func (s *Service) RecordBackup(ctx context.Context, backup api.Backup) error {
	if backup.Began.IsZero() {
		return api.FieldErrorf(http.StatusBadRequest, "began", "must be a time, such as 2030-01-31T12:00:00Z")
	}
	// A caller whose clock is ahead must not put off the alert for an old backup.
	now := s.Clock()
	if backup.Began.After(now) {
		backup.Began = now
	}
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		// A time that is still to come was noted by a wrong clock, and must not outrank every later backup.
		if !backup.Began.After(catalog.LastBackup) && !catalog.LastBackup.After(now.Add(time.Minute)) {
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
