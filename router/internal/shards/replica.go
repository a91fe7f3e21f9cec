package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/peers"
	"shortring/internal/wire"
)

const (
	// silenceLimit is three missed beats. It is what keeps an edit's delay under a second.
	silenceLimit = 3 * wire.BeatInterval

	// subscribeTimeout is how long a new stream may take to say its first word.
	subscribeTimeout = time.Second

	// refusalLasts spares a node that refuses connections one for every visit.
	refusalLasts = 20 * time.Millisecond
)

var errSilent = errors.New("it has gone silent")

// replica is one node of a prefix, and what this router knows of its health.
type replica struct {
	node   string
	remote wire.Shard
	// forget ends its stream for good.
	forget context.CancelFunc

	// hung says that it took a subscription and never answered. Calls then fail at
	// once, or every visit to a cached link would first wait out a timeout. Only its
	// next word ends that: a dead host's silence is broken by errors of the network.
	hung      atomic.Bool
	refusedAt atomic.Pointer[time.Time]
	// answering ends when the replica is found to be hung, and ends the writes that wait for it.
	answering atomic.Pointer[context.Context]
}

// awaitAnswers returns a function that ends the wait of all writes begun from now on.
func (r *replica) awaitAnswers() (abandon func()) {
	ctx, cancel := context.WithCancel(context.Background())
	r.answering.Store(&ctx)
	return cancel
}

// whileAnswering returns a context that also ends when the replica is found to be hung.
func (r *replica) whileAnswering(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(*r.answering.Load(), cancel)
	return ctx, func() { stop(); cancel() }
}

// follow keeps a change stream open. Every replica has one, so that the router
// knows at once which of them live and which leads.
func (g *group) follow(ctx context.Context, r *replica, abandonWrites func()) {
	for reported := false; ; {
		heard, err := g.subscribe(ctx, r, reported)
		if ctx.Err() != nil {
			return
		}
		if heard || !reported {
			g.set.logger.Warn("a shard does not answer; its cached links are still served", "prefix", string(g.prefix), "node", r.node, "cause", err)
		}
		reported = true
		silent := errors.Is(err, errSilent)
		if silent && !heard {
			r.hung.Store(true)
			abandonWrites()
			abandonWrites = r.awaitAnswers()
		}
		if silent {
			continue // it has had its wait
		}
		select {
		case <-time.After(wire.BeatInterval):
		case <-ctx.Done():
		}
	}
}

// subscribe follows one stream to its end, and reports whether it ever began.
func (g *group) subscribe(ctx context.Context, r *replica, wasLost bool) (heard bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(subscribeTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	defer g.note(r, nil)

	err = r.remote.Watch(ctx, func(news wire.News) error {
		watchdog.Reset(silenceLimit)
		r.hung.Store(false)
		// Another replica's changes are the same ones, sooner or later.
		if followed := g.note(r, &news.ReplicaState); followed == r || followed == nil {
			g.set.hear(news.Changes)
		}
		if !heard && wasLost {
			g.set.logger.Info("a shard answers", "prefix", string(g.prefix), "node", r.node)
		}
		heard = true
		return nil
	})
	return heard, cmp.Or(context.Cause(ctx), err)
}

// call makes one call, unless the replica is known not to be there.
func (r *replica) call(seconds prometheus.Observer, do func(wire.Shard) error) (err error) {
	start := time.Now()
	if refusedAt := r.refusedAt.Load(); r.hung.Load() || refusedAt != nil && start.Sub(*refusedAt) < refusalLasts {
		err = fmt.Errorf("%w: %w", wire.ErrUnavailable, peers.ErrUnreachable)
	} else if err = do(r.remote); errors.Is(err, peers.ErrUnreachable) {
		r.refusedAt.Store(new(time.Now()))
	} else {
		seconds.Observe(time.Since(start).Seconds())
	}
	return err
}
