package router_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

// muteShard has a change stream that sends heartbeats but never names a change, so only the router itself can
// invalidate its cache.
type muteShard struct {
	wire.Shard
	peeks atomic.Int64
	// loseAnswers makes writes fail with an unknown outcome after they have been stored.
	loseAnswers atomic.Bool
}

func (s *muteShard) Watch(ctx context.Context, hear func(wire.News) error) error {
	return s.Shard.Watch(ctx, func(news wire.News) error {
		news.Changes = nil
		return hear(news)
	})
}

func (s *muteShard) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	s.peeks.Add(1)
	return s.Shard.Peek(ctx, keys)
}

func (s *muteShard) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	results, err := s.Shard.Put(ctx, writes)
	if s.loseAnswers.Load() {
		return nil, wire.ErrUnavailable
	}
	return results, err
}

func TestAnEditShowsAtOnceOnTheRouterThatTookIt(t *testing.T) {
	const before, after = "https://example.com/before", "https://example.com/after"
	for name, prepare := range map[string]func(*testing.T, *muteShard){
		"an edit that succeeds":      func(*testing.T, *muteShard) {},
		"an edit of unknown outcome": func(_ *testing.T, shard *muteShard) { shard.loseAnswers.Store(true) },
		"an edit that another router has made already": func(t *testing.T, shard *muteShard) {
			t.Helper()
			_, err := wire.Put(t.Context(), shard, link.Record{Key: "k", URL: after, Revision: 2, State: link.Active})
			testkit.Must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			shard := &muteShard{Shard: shardtest.Start(t)}
			node := routertest.Start(t, shard)
			_, err := node.Client.CreateLink(t.Context(), api.NewLink{LongURL: before, Alias: "k"}, "")
			testkit.Must(t, err)
			testkit.Eventually(t, "the link is cached", func() bool {
				peeks := shard.peeks.Load()
				return node.Visit("/k").Status == http.StatusFound && shard.peeks.Load() == peeks
			})

			prepare(t, shard)
			_, err = node.Client.EditLink(t.Context(), "k", api.LinkEdit{LongURL: api.Some(after)}, 0)
			testkit.Equal(t, "the edit fails", err != nil, shard.loseAnswers.Load())
			testkit.Equal(t, "the next visit", node.Visit("/k").Header.Get("Location"), after)
		})
	}
}
