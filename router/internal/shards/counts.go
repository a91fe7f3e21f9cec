package shards

import (
	"context"
	"fmt"
	"strings"

	"shortring/internal/wire"
)

// Counts is what the shards keep count of, over all links that are not deleted.
type Counts struct{ Links, ImportedClicks int64 }

// Counts reads no link, and fails unless every shard answers. While a prefix is handed over, its keys count twice.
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
		sum.Links, sum.ImportedClicks = sum.Links+status.Links, sum.ImportedClicks+status.ImportedClicks
	}
	return sum, NoneMissing(missing)
}

// NoneMissing is for answers that would be wrong without some prefixes.
func NoneMissing(missing []string) error {
	if len(missing) > 0 {
		return fmt.Errorf("%w: these prefixes did not answer: %s", wire.ErrUnavailable, strings.Join(missing, " "))
	}
	return nil
}
