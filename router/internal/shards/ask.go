package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// electionWait is how long calls wait for a new leader. Once a prefix has had no leader for that long, calls fail
	// at once until a leader is elected.
	electionWait = 4 * time.Second

	// retryPause is the longest wait between two tries of a call that needs a leader.
	retryPause = 50 * time.Millisecond
)

// leaderWait is one call's wait for a leader.
type leaderWait struct{ giveUp time.Time }

// await waits until the group's view changes or a short pause is over, and reports whether to try the call again.
func (p *leaderWait) await(ctx context.Context, seen *view) bool {
	now := time.Now()
	if p.giveUp.IsZero() {
		p.giveUp = now.Add(electionWait)
	}
	if !seen.mayGetLeader || now.After(p.giveUp) || seen.leader == nil && now.Sub(seen.leaderLost) > electionWait {
		return false
	}
	select {
	case <-seen.replaced:
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// leaderOrOnly returns the replica that gets the calls which need a leader, or nil if there is none.
func (v *view) leaderOrOnly() *replica {
	if v.only != nil {
		return v.only
	}
	return v.leader
}

// askLeader makes a call about count items on the leader. If the call fails as a whole, each item gets that error.
func (v *view) askLeader(seconds prometheus.Observer, count int, ask func(*replica) ([]wire.Result, error)) (results []wire.Result) {
	err := wire.ErrNoLeader
	leader := v.leaderOrOnly()
	if leader != nil {
		err = leader.call(seconds, func(wire.Shard) (err error) {
			results, err = ask(leader)
			return err
		})
	} else if v.full {
		err = wire.ErrFull
	}
	if err != nil {
		return slices.Repeat([]wire.Result{{Err: err}}, count)
	}
	return results
}

// retryable reports whether another leader, or the same one a moment later, may answer otherwise.
func retryable(result wire.Result) bool {
	return errors.Is(result.Err, wire.ErrNoLeader) || errors.Is(result.Err, wire.ErrUnavailable)
}

// worthRetrying reports whether any result may be different on another try: it is retryable, or it comes
// from a leader that has since left its group because its disk is full.
func (g *group) worthRetrying(seen *view, results []wire.Result) bool {
	return slices.ContainsFunc(results, func(result wire.Result) bool {
		if seen.only != nil {
			// The prefix has one replica, so no other could answer. Retry only if that replica does not lead yet.
			return errors.Is(result.Err, wire.ErrNoLeader)
		}
		return retryable(result) || errors.Is(result.Err, wire.ErrFull) && (seen.leader == nil || g.view.Load().leader != seen.leader)
	})
}

func (g *group) get(ctx context.Context, keys []string) []wire.Result {
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		results := seen.askLeader(g.getSeconds, len(keys), func(r *replica) ([]wire.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, wire.ReadTimeout)
			defer cancel()
			return r.remote.Get(ctx, keys)
		})
		if !g.worthRetrying(seen, results) || !wait.await(ctx, seen) {
			return g.withPrefixInErrors(results)
		}
	}
}

// put sends writes to the leader. After an unknown outcome it sends the same records again, which is harmless.
func (g *group) put(ctx context.Context, writes []wire.Write) []wire.Result {
	var unknown error
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		results := seen.askLeader(g.putSeconds, len(writes), func(r *replica) ([]wire.Result, error) {
			ctx, cancel := r.whileAnswering(ctx)
			defer cancel()
			return r.remote.Put(ctx, writes)
		})
		if g.worthRetrying(seen, results) && wait.await(ctx, seen) {
			if slices.ContainsFunc(results, func(result wire.Result) bool { return !wire.Refused(result.Err) }) {
				unknown = fmt.Errorf("%w: its leader changed, and the write may or may not be stored", wire.ErrUnavailable)
			}
			continue
		}
		for i := 0; i < len(results) && unknown != nil; i++ {
			if !resolvesUnknown(writes[i].Record, results[i]) {
				results[i] = wire.Result{Err: unknown}
			}
		}
		return g.withPrefixInErrors(results)
	}
}

// resolvesUnknown reports whether the result of a second try also shows what became of the first, whose outcome was
// unknown.
func resolvesUnknown(record link.Record, result wire.Result) bool {
	if !errors.Is(result.Err, wire.ErrConflict) {
		return result.Err == nil
	}
	// The caller of a create recognizes its own record by the request id in it. The caller of an edit cannot do so once
	// a later edit has replaced that record.
	stored, err := link.Decode(record.Key, result.Data)
	return err == nil && (record.Revision == 1 || stored.Revision == record.Revision)
}

// peek reads records for visits. It first asks the view's source, the replica whose change stream invalidates the
// cache. It then asks the other replicas about each key that the source could not answer.
func (g *group) peek(ctx context.Context, keys []string) []wire.Result {
	seen := g.view.Load()
	first := seen.source
	if seen.only != nil {
		first = seen.only
	}
	var results []wire.Result
	if first != nil {
		results = g.peekAt(ctx, first, keys)
	} else {
		results = slices.Repeat([]wire.Result{{Err: wire.ErrNoLeader}}, len(keys))
	}
	for i, key := range keys {
		if seen.only == nil && !isDefinite(results[i]) || errors.Is(results[i].Err, wire.ErrNoLeader) {
			// The search ignores the visit's own deadline, since only the next leader may know of a link that was just
			// made.
			results[i] = g.peekAtAny(context.WithoutCancel(ctx), key, first)
		}
	}
	return g.withPrefixInErrors(results)
}

// isDefinite reports whether a result says what is stored: a record, or that the key is absent.
func isDefinite(result wire.Result) bool {
	return result.Err == nil || errors.Is(result.Err, wire.ErrAbsent)
}

func (g *group) peekAt(ctx context.Context, r *replica, keys []string) (results []wire.Result) {
	err := r.call(g.getSeconds, func(remote wire.Shard) (err error) {
		results, err = remote.Peek(ctx, keys)
		return err
	})
	if err != nil {
		return slices.Repeat([]wire.Result{{Err: err}}, len(keys))
	}
	return results
}

// peekAtAny asks each replica in turn about a key, until one gives a definite answer. It waits for an election if that
// may help.
func (g *group) peekAtAny(ctx context.Context, key string, tried *replica) wire.Result {
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		failure := wire.Result{Err: wire.ErrNoLeader}
		someLacksLeader := false
		ranked := slices.Clone(seen.ranked)
		if i := slices.Index(ranked, tried); i >= 0 {
			// The replica that has failed already is asked last, since it may hang.
			ranked = append(slices.Delete(ranked, i, i+1), tried)
		}
		for _, r := range ranked {
			limited, cancel := context.WithTimeout(ctx, wire.ReadTimeout)
			result := g.peekAt(limited, r, []string{key})[0]
			cancel()
			if isDefinite(result) {
				// A record from another replica may be older than the source's change stream, so it must not be cached
				// as fresh.
				source := g.view.Load().source
				if result.Err == nil && source != nil && source != r {
					g.set.invalidate(key, 0)
				}
				return result
			}
			// An election is worth waiting for only if some replica answers, since one that is down will not lead soon.
			someLacksLeader = someLacksLeader || errors.Is(result.Err, wire.ErrNoLeader)
			// The leader's error is the one to return. With no leader, an error that says the prefix has moved is kept.
			if r == seen.leader || !isMoving(failure) && seen.leader == nil {
				failure = result
			}
		}
		if !someLacksLeader || !retryable(failure) || !wait.await(ctx, seen) {
			return failure
		}
	}
}

// withPrefixInErrors adds the group's prefix to each error that is a failure of the shard.
func (g *group) withPrefixInErrors(results []wire.Result) []wire.Result {
	for i, result := range results {
		if !isDefinite(result) && !errors.Is(result.Err, wire.ErrConflict) {
			results[i].Err = fmt.Errorf("prefix %c: %w", g.prefix, result.Err)
		}
	}
	return results
}
