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
	// silenceLimit is how long a change stream may be silent before it counts as broken: three beats. It keeps the time
	// for which a router can miss an edit under a second.
	silenceLimit = 3 * wire.BeatInterval

	// subscribeTimeout is how long a new change stream may take to send its first message.
	subscribeTimeout = time.Second

	// refusalBackoff is how long calls to a node fail at once after it could not be reached, so that not every visit
	// tries to connect.
	refusalBackoff = 20 * time.Millisecond
)

var errSilent = errors.New("it has gone silent")

// replica is one node of a prefix, and what this router knows of its health.
type replica struct {
	node   string
	remote wire.Shard
	// local says that the replica runs in this process.
	local bool
	// unsubscribe ends the replica's change stream for good.
	unsubscribe context.CancelFunc

	// hung says that a new change stream of the replica sent nothing in time. Calls to the replica then fail at once,
	// since every visit to a stale link would otherwise wait for a timeout first. Only a message from the replica
	// clears hung. A network error does not, because calls to a dead host sometimes fail quickly too.
	hung      atomic.Bool
	refusedAt atomic.Pointer[time.Time]
	// answering is a context that is cancelled when the replica is found to be hung. That aborts the writes which are
	// waiting for the replica.
	answering atomic.Pointer[context.Context]
}

// newAnswering stores a fresh context in r.answering, and returns the function that cancels that context.
func (r *replica) newAnswering() (abandon func()) {
	ctx, cancel := context.WithCancel(context.Background())
	r.answering.Store(&ctx)
	return cancel
}

// whileAnswering returns a context that also ends when the replica is found to be hung. A replica in this process
// cannot be cut off from it, so its writes are spared that cost, and end only by their outcome or their own deadline.
func (r *replica) whileAnswering(ctx context.Context) (_ context.Context, release func()) {
	if r.local {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(*r.answering.Load(), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// keepSubscribed keeps a replica's change stream open until the context ends. Every replica has a stream, so that the
// router knows at once which replicas are alive and which one leads.
func (g *group) keepSubscribed(ctx context.Context, r *replica, abandonWrites func()) {
	for reported := false; ; {
		received, err := g.subscribe(ctx, r, reported)
		if ctx.Err() != nil {
			return
		}
		if received || !reported {
			g.set.logger.Warn("a shard does not answer; its cached links are still served",
				"prefix", string(g.prefix), "node", r.node, "cause", err)
		}
		reported = true
		silent := errors.Is(err, errSilent)
		if silent && !received {
			r.hung.Store(true)
			abandonWrites()
			abandonWrites = r.newAnswering()
		}
		if silent {
			// Reconnect without a pause, since waiting for the silent stream has already taken time.
			continue
		}
		select {
		case <-time.After(wire.BeatInterval):
		case <-ctx.Done():
		}
	}
}

// subscribe reads one change stream until it ends, and reports whether it received any message.
func (g *group) subscribe(ctx context.Context, r *replica, wasLost bool) (received bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(subscribeTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	defer g.setState(r, nil)

	err = r.remote.Watch(ctx, func(news wire.News) error {
		watchdog.Reset(silenceLimit)
		r.hung.Store(false)
		// Apply changes only from the source (the replica that visits read from), or from any replica if there is no
		// source. The other replicas send the same changes sooner or later.
		source := g.setState(r, &news.ReplicaState)
		if source == r || source == nil {
			g.set.applyChanges(news.Changes)
		}
		if !received && wasLost {
			g.set.logger.Info("a shard answers", "prefix", string(g.prefix), "node", r.node)
		}
		received = true
		return nil
	})
	return received, cmp.Or(context.Cause(ctx), err)
}

// call makes one call and times it. It fails at once if the replica is hung, or could not be reached a moment ago.
func (r *replica) call(seconds prometheus.Observer, do func(wire.Shard) error) error {
	start := time.Now()
	refusedAt := r.refusedAt.Load()
	if r.hung.Load() || refusedAt != nil && start.Sub(*refusedAt) < refusalBackoff {
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, peers.ErrUnreachable)
	}
	err := do(r.remote)
	if errors.Is(err, peers.ErrUnreachable) {
		r.refusedAt.Store(new(time.Now()))
	} else {
		seconds.Observe(time.Since(start).Seconds())
	}
	return err
}
