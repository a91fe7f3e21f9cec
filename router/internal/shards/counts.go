package shards

import (
	"context"
	"fmt"
	"strings"

	"shortring/internal/wire"
)

// Counts holds the number of links that are not deleted, and the clicks that those were imported with.
type Counts struct{ Links, ImportedClicks int64 }

// Counts adds up the counts that the shards keep, so it reads no link. It fails unless every shard answers. While a
// prefix is handed over, its keys count twice.
func (s *Set) Counts(ctx context.Context) (sum Counts, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	statuses, missing, err := gather(ctx, s, "", func(g *group, _ string) (wire.Status, error) {
		return askBest(g, g.listSeconds, func(remote wire.Shard) (wire.Status, error) {
			status, err := remote.Status(ctx)
			if err == nil && status.Uncounted {
				err = fmt.Errorf("%w: its links are not counted yet", wire.ErrUnavailable)
			}
			return status, err
		})
	})
	if err != nil {
		return sum, err
	}
	for _, status := range statuses {
		sum.Links += status.Links
		sum.ImportedClicks += status.ImportedClicks
	}
	return sum, NoneMissing(missing)
}

// NoneMissing returns an error that names the prefixes whose shards did not answer, or nil if there are none. Callers
// use it when a result would be wrong without those shards.
func NoneMissing(missing []string) error {
	if len(missing) > 0 {
		return fmt.Errorf("%w: these prefixes did not answer: %s", wire.ErrUnavailable, strings.Join(missing, " "))
	}
	return nil
}
