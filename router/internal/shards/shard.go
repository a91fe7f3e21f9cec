package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// silenceLimit is three missed beats. It is what keeps an edit's delay under a second.
	silenceLimit = 3 * wire.BeatInterval

	// subscribeTimeout is how long a new stream may take to say its first word.
	subscribeTimeout = time.Second

	// getTimeout leaves time to answer 503 within a second.
	getTimeout = 900 * time.Millisecond

	// refusalLasts spares a node that refuses connections one for every visit.
	refusalLasts = 20 * time.Millisecond
)

var errSilent = errors.New("it has gone silent")

// shard is one prefix's shard, and what this router knows of its health.
type shard struct {
	prefix byte
	remote wire.Shard
	epoch  atomic.Uint64

	// hung says that it took a subscription and never answered. Calls then fail at
	// once, or every visit to a cached link would first wait out a timeout. Only its
	// next word ends that: a dead host's silence is broken by errors of the network.
	hung      atomic.Bool
	refusedAt atomic.Pointer[time.Time]
	// answering ends when the shard is found to be hung, and ends the writes that wait for it.
	answering atomic.Pointer[context.Context]

	getSeconds, putSeconds, listSeconds prometheus.Observer
}

// newShard must be called with rerouting held.
func (s *Set) newShard(prefix byte, node string) *shard {
	seconds := s.seconds.MustCurryWith(prometheus.Labels{"prefix": string(prefix)})
	held := &shard{
		prefix: prefix, remote: s.nodes.Shard(node),
		getSeconds: seconds.WithLabelValues("get"), putSeconds: seconds.WithLabelValues("put"), listSeconds: seconds.WithLabelValues("list"),
	}
	if abandonWrites := held.awaitAnswers(); s.running.Err() == nil {
		s.workers.Go(func() { s.follow(held, abandonWrites) })
	}
	return held
}

// awaitAnswers returns a function that ends the wait of all writes begun from now on.
func (h *shard) awaitAnswers() (abandon func()) {
	ctx, cancel := context.WithCancel(context.Background())
	h.answering.Store(&ctx)
	return cancel
}

// follow keeps a change stream open.
func (s *Set) follow(held *shard, abandonWrites func()) {
	for reported := false; ; {
		heard, err := s.subscribe(held, reported)
		if s.running.Err() != nil {
			return
		}
		if heard || !reported {
			s.logger.Warn("a shard does not answer; its cached links are still served", "prefix", string(held.prefix), "cause", err)
		}
		reported = true
		silent := errors.Is(err, errSilent)
		if silent && !heard {
			held.hung.Store(true)
			abandonWrites()
			abandonWrites = held.awaitAnswers()
		}
		if silent {
			continue // it has had its wait
		}
		select {
		case <-time.After(wire.BeatInterval):
		case <-s.running.Done():
		}
	}
}

// subscribe follows one stream to its end, and reports whether it ever began.
func (s *Set) subscribe(held *shard, wasLost bool) (heard bool, err error) {
	ctx, cancel := context.WithCancelCause(s.running)
	defer cancel(nil)
	watchdog := time.AfterFunc(subscribeTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	defer held.epoch.Store(0)

	err = held.remote.Watch(ctx, func(changes []wire.Change) error {
		watchdog.Reset(silenceLimit)
		for _, change := range changes {
			if s.void(change.Key, change.Revision); change.Key == cluster.CatalogKey && change.Revision > s.catalog.Revision() {
				s.refreshing.ask()
			}
		}
		if heard {
			return nil
		}
		heard = true
		held.hung.Store(false)
		held.epoch.Store(s.lastEpoch.Add(1))
		if held.prefix == cluster.Root {
			s.refreshing.ask() // it may have changed while we were not listening
		}
		if wasLost {
			s.logger.Info("a shard answers", "prefix", string(held.prefix))
		}
		return nil
	})
	return heard, cmp.Or(context.Cause(ctx), err)
}

// call makes one call, unless the shard is known not to be there.
func (h *shard) call(seconds prometheus.Observer, do func() error) (err error) {
	start := time.Now()
	if refusedAt := h.refusedAt.Load(); h.hung.Load() || refusedAt != nil && start.Sub(*refusedAt) < refusalLasts {
		err = fmt.Errorf("%w: %w", wire.ErrUnavailable, cluster.ErrUnreachable)
	} else if err = do(); errors.Is(err, cluster.ErrUnreachable) {
		h.refusedAt.Store(new(time.Now()))
	} else {
		seconds.Observe(time.Since(start).Seconds())
	}
	return h.named(err)
}

func (h *shard) named(err error) error {
	if err == nil || errors.Is(err, wire.ErrAbsent) || errors.Is(err, wire.ErrConflict) {
		return err
	}
	return fmt.Errorf("prefix %c: %w", h.prefix, err)
}

// answerEach makes a call about count keys, and gives each the call's failure, if it has one.
func (h *shard) answerEach(seconds prometheus.Observer, count int, do func() ([]wire.Result, error)) (results []wire.Result) {
	if err := h.call(seconds, func() (err error) { results, err = do(); return err }); err != nil {
		return slices.Repeat([]wire.Result{{Err: err}}, count)
	}
	for i := range results {
		results[i].Err = h.named(results[i].Err)
	}
	return results
}

func (h *shard) get(ctx context.Context, keys []string) []wire.Result {
	if deadline, _ := ctx.Deadline(); time.Until(deadline) > getTimeout { // a visit's is shorter already
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, getTimeout)
		defer cancel()
	}
	return h.answerEach(h.getSeconds, len(keys), func() ([]wire.Result, error) { return h.remote.Get(ctx, keys) })
}

func (h *shard) put(ctx context.Context, records []link.Record) []wire.Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(*h.answering.Load(), cancel)()
	return h.answerEach(h.putSeconds, len(records), func() ([]wire.Result, error) { return h.remote.Put(ctx, records) })
}

func (h *shard) list(ctx context.Context, query wire.Query) (page wire.Page, err error) {
	err = h.call(h.listSeconds, func() (err error) { page, err = h.remote.List(ctx, query); return err })
	return page, err
}
