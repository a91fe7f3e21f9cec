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

// Dumpable parses the name of a prefix, and checks that the prefix can be dumped. A parked prefix cannot, because its
// keys are stored on the root.
func (s *Service) Dumpable(ctx context.Context, name string) (byte, error) {
	prefix, catalog, err := s.lookUp(ctx, name)
	if err == nil && catalog.Owner(prefix) != prefix {
		err = api.FieldErrorf(http.StatusNotFound, "prefix",
			"%c is parked, so its keys are in the dump of the root, %c", prefix, cluster.Root)
	}
	return prefix, err
}

// Dump writes a dump of the prefix, in complete frames. It takes the dump from the replica that is missing the least
// data.
func (s *Service) Dump(ctx context.Context, prefix byte, to io.Writer) error {
	survey := s.Nodes.Survey(ctx, s.Catalog.Current().Prefix(prefix))
	if survey.Err != nil {
		return survey.Err
	}
	sources := slices.DeleteFunc(survey.Replicas, func(replica wire.Report) bool { return replica.Err != nil })
	source := slices.MinFunc(sources, func(a, b wire.Report) int {
		return cmp.Or(cmp.Compare(missingDataRank(a), missingDataRank(b)), a.Rank(b.ReplicaState))
	})
	err := s.Nodes.Shard(source.Node).Dump(ctx, wire.DumpRequest{AwaitCurrent: true}, to)
	if errors.Is(err, wire.ErrMoved) {
		err = fmt.Errorf("%w: no replica that holds it answers", wire.ErrUnavailable)
	}
	return err
}

// missingDataRank ranks a replica by how much its dump would lack. Lower is better, and missing links are worse than
// missing clicks. A damaged record does not count, because the dump takes that record from another replica.
func missingDataRank(replica wire.Report) int {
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

// RecordBackup stores in the catalog when a completed backup began, unless a later backup is already recorded.
func (s *Service) RecordBackup(ctx context.Context, backup api.Backup) error {
	if backup.Began.IsZero() {
		return api.FieldErrorf(http.StatusBadRequest, "began", "must be a time, such as 2030-01-31T12:00:00Z")
	}
	// The time is capped at the present, so that a caller whose clock is ahead cannot delay the alert that the last
	// backup is too old.
	now := s.Clock()
	if backup.Began.After(now) {
		backup.Began = now
	}
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		// A recorded time that is in the future came from a wrong clock. It is overwritten, or it would hide every
		// later backup.
		if !backup.Began.After(catalog.LastBackup) && !catalog.LastBackup.After(now.Add(time.Minute)) {
			return errNoChange
		}
		catalog.LastBackup = backup.Began.UTC()
		return nil
	})
	if errors.Is(err, errNoChange) {
		return nil
	}
	return err
}
