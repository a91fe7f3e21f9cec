package shard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestWriterInATightLoopStarvesNoOther(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m := g.leader()
	busyRouter, slowRouter := m.remote(), m.remote()
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() {
		for ctx.Err() == nil {
			_, _ = wire.ChangeCatalog(ctx, busyRouter, func(*cluster.Catalog) error { return nil }) // It only makes load.
		}
	})

	// More than one try is allowed, since a turn may run out on a busy machine.
	triesLeft := 3
	changed, err := wire.ChangeCatalog(ctx, slowRouter, func(catalog *cluster.Catalog) error {
		if triesLeft == 0 {
			return errors.New("the busy writer keeps getting in first")
		}
		triesLeft--
		// This writer is so slow that the other one comes round again before it is done.
		testkit.Eventually(t, "the busy writer has overtaken this one, or waits", func() bool {
			return m.catalog.Version().After(catalog.Version) || m.waiting.Load() > 0
		})
		catalog.Allowlist = true
		return nil
	})
	testkit.Must(t, err)
	testkit.Eventually(t, "the busy writer goes on", func() bool { return m.catalog.Version().After(changed.Version) })
	testkit.Equal(t, "the slow writer's change is kept", m.catalog.Current().Allowlist, true)
}

func newCatalogQueue() *catalogQueue {
	return &catalogQueue{mayAnswer: func() error { return nil }, turn: semaphore.NewWeighted(1)}
}

func TestTurnThatIsNeverEndedEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := newCatalogQueue()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		abandoned, err := queue.TakeCatalogTurn(ctx)
		testkit.Must(t, err)
		_, err = queue.TakeCatalogTurn(ctx)
		testkit.Must(t, err)
		testkit.Equal(t, "the second writer's wait", time.Since(began), turnLasts)

		// The first writer comes back late, and must not end the second one's turn.
		testkit.Must(t, queue.EndCatalogTurn(ctx, abandoned))
		third, err := queue.TakeCatalogTurn(ctx)
		testkit.Must(t, errors.Join(err, queue.EndCatalogTurn(ctx, third)))
		_, err = queue.TakeCatalogTurn(ctx)
		testkit.Must(t, err)
		testkit.Equal(t, "the wait for the third and the fourth turn", time.Since(began), 2*turnLasts)
	})
}

func TestTurnsComeInOrderAndTheirQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := newCatalogQueue()
		first, err := queue.TakeCatalogTurn(t.Context())
		testkit.Must(t, err)
		served := 0
		var writers sync.WaitGroup
		for i := range maxWaitingForTurn {
			writers.Go(func() {
				turn, err := queue.TakeCatalogTurn(t.Context())
				testkit.Equal(t, fmt.Sprint("writers that are served before writer ", i), served, i)
				served++
				wantError(t, "its turn", errors.Join(err, queue.EndCatalogTurn(t.Context(), turn)), nil)
			})
			synctest.Wait()
		}
		_, err = queue.TakeCatalogTurn(t.Context())
		wantError(t, "one writer too many", err, wire.ErrBusy)
		testkit.Must(t, queue.EndCatalogTurn(t.Context(), first))
		writers.Wait()
	})
}
