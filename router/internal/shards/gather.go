package shards

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/wire"
)

// gather asks every shard, at once, about the prefixes that it holds. If only is not empty, it asks just the shard of
// that prefix. It returns the answers and the prefixes of the shards that did not answer, and fails only if no shard
// does.
func gather[T any](
	ctx context.Context, s *Set, only string, ask func(g *group, prefixes string) (T, error),
) (answers []T, missing []string, err error) {
	var giveUp time.Time
	for {
		routes := s.currentRoutes()
		if routes.catalog == nil {
			return nil, nil, ErrNoCatalog
		}
		owners := routes.catalog.Owners()
		if only != "" {
			owners = []byte{routes.byPrefix[only[0]].prefix}
		}
		all := make([]T, len(owners))
		errs := make([]error, len(owners))
		var calls sync.WaitGroup
		for i, owner := range owners {
			prefixes := only
			if only == "" {
				prefixes = string(routes.catalog.OwnedBy(owner))
			}
			call := func() { all[i], errs[i] = ask(routes.byPrefix[owner], prefixes) }
			if i < len(owners)-1 {
				calls.Go(call)
			} else {
				call()
			}
		}
		calls.Wait()
		if errors.Is(errors.Join(errs...), wire.ErrMoved) && s.awaitMove(ctx, &giveUp) {
			continue
		}
		for i, err := range errs {
			if err == nil {
				answers = append(answers, all[i])
			} else {
				missing = append(missing, string(owners[i]))
			}
		}
		if len(answers) == 0 {
			return nil, nil, errs[0]
		}
		return answers, missing, nil
	}
}

// askBest asks the group's replicas in turn, best first, and returns the first answer.
func askBest[T any](g *group, seconds prometheus.Observer, ask func(wire.Shard) (T, error)) (answer T, err error) {
	err = wire.ErrMoved
	for _, r := range g.view.Load().ranked {
		err = r.call(seconds, func(remote wire.Shard) (err error) {
			answer, err = ask(remote)
			return err
		})
		if err == nil {
			return answer, nil
		}
	}
	return answer, fmt.Errorf("prefix %c: %w", g.prefix, err)
}
