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
	// electionWait is how long calls wait for a new leader. After that they fail at once, until there is one.
	electionWait = 4 * time.Second

	retryPause = 50 * time.Millisecond
)

// leaderWait is one call's wait for a leader.
type leaderWait struct{ giveUp time.Time }

// await waits for news of the group, and reports whether another try is worth it.
func (p *leaderWait) await(ctx context.Context, seen *view) bool {
	now := time.Now()
	if p.giveUp.IsZero() {
		p.giveUp = now.Add(electionWait)
	}
	if !seen.mayElect || now.After(p.giveUp) || seen.leader == nil && now.Sub(seen.leaderLost) > electionWait {
		return false
	}
	select {
	case <-seen.replaced:
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// ofLeader asks the leader about count keys, and gives each the call's failure, if it has one.
func (v *view) ofLeader(seconds prometheus.Observer, count int, ask func(*replica) ([]wire.Result, error)) (results []wire.Result) {
	err, leader := wire.ErrNoLeader, v.leader
	if v.only != nil {
		leader = v.only
	}
	if leader != nil {
		err = leader.call(seconds, func(wire.Shard) (err error) { results, err = ask(leader); return err })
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

// unanswered reports whether any result may be different on another try: it is retryable, or it comes
// from a leader that has since left its group because its disk is full.
func (g *group) unanswered(seen *view, results []wire.Result) bool {
	return slices.ContainsFunc(results, func(result wire.Result) bool {
		if seen.only != nil { // no other could answer in its place
			return errors.Is(result.Err, wire.ErrNoLeader)
		}
		return retryable(result) || errors.Is(result.Err, wire.ErrFull) && (seen.leader == nil || g.view.Load().leader != seen.leader)
	})
}

func (g *group) get(ctx context.Context, keys []string) []wire.Result {
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		results := seen.ofLeader(g.getSeconds, len(keys), func(r *replica) ([]wire.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, wire.ReadTimeout)
			defer cancel()
			return r.remote.Get(ctx, keys)
		})
		if !g.unanswered(seen, results) || !wait.await(ctx, seen) {
			return g.named(results)
		}
	}
}

// put sends the very same records again after an unknown outcome, which is harmless.
func (g *group) put(ctx context.Context, writes []wire.Write) []wire.Result {
	var unknown error
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		results := seen.ofLeader(g.putSeconds, len(writes), func(r *replica) ([]wire.Result, error) {
			ctx, cancel := r.whileAnswering(ctx)
			defer cancel()
			return r.remote.Put(ctx, writes)
		})
		if g.unanswered(seen, results) && wait.await(ctx, seen) {
			if slices.ContainsFunc(results, func(result wire.Result) bool { return !wire.Refused(result.Err) }) {
				unknown = fmt.Errorf("%w: its leader changed, and the write may or may not be stored", wire.ErrUnavailable)
			}
			continue
		}
		for i := 0; i < len(results) && unknown != nil; i++ {
			if !settles(writes[i].Record, results[i]) {
				results[i] = wire.Result{Err: unknown}
			}
		}
		return g.named(results)
	}
}

// settles reports whether a second try's answer also says what became of the first.
func settles(record link.Record, result wire.Result) bool {
	if !errors.Is(result.Err, wire.ErrConflict) {
		return result.Err == nil
	}
	// A new link knows its own work by its request id. An edit cannot, once another has followed it.
	stored, err := link.Decode(record.Key, result.Data)
	return err == nil && (record.Revision == 1 || stored.Revision == record.Revision)
}

// peek reads for a visit: from the replica that is followed, or else from any that has the link.
func (g *group) peek(ctx context.Context, keys []string) []wire.Result {
	seen := g.view.Load()
	first := seen.followed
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
		if seen.only == nil && !final(results[i]) || errors.Is(results[i].Err, wire.ErrNoLeader) {
			// Past the visit's own deadline, since a link that was just made is known only to the next leader.
			results[i] = g.peekAround(context.WithoutCancel(ctx), key, first)
		}
	}
	return g.named(results)
}

func final(result wire.Result) bool {
	return result.Err == nil || errors.Is(result.Err, wire.ErrAbsent)
}

func (g *group) peekAt(ctx context.Context, r *replica, keys []string) (results []wire.Result) {
	if err := r.call(g.getSeconds, func(remote wire.Shard) (err error) { results, err = remote.Peek(ctx, keys); return err }); err != nil {
		return slices.Repeat([]wire.Result{{Err: err}}, len(keys))
	}
	return results
}

func (g *group) peekAround(ctx context.Context, key string, tried *replica) wire.Result {
	for wait := (leaderWait{}); ; {
		seen, failure, mayPass := g.view.Load(), wire.Result{Err: wire.ErrNoLeader}, false
		ranked := slices.Clone(seen.ranked)
		if i := slices.Index(ranked, tried); i >= 0 { // last, since it may hang
			ranked = append(slices.Delete(ranked, i, i+1), tried)
		}
		for _, r := range ranked {
			limited, cancel := context.WithTimeout(ctx, wire.ReadTimeout)
			result := g.peekAt(limited, r, []string{key})[0]
			cancel()
			if final(result) {
				// It may be older than the stream that is followed, so it must not be cached as fresh.
				if now := g.view.Load(); result.Err == nil && now.followed != nil && now.followed != r {
					g.set.void(key, 0)
				}
				return result
			}
			// A leader's word stands, and a replica that is not there will not lead soon.
			if mayPass = mayPass || errors.Is(result.Err, wire.ErrNoLeader); r == seen.leader || !moving(failure) && seen.leader == nil {
				failure = result
			}
		}
		if !mayPass || !retryable(failure) || !wait.await(ctx, seen) {
			return failure
		}
	}
}

func (g *group) named(results []wire.Result) []wire.Result {
	for i, result := range results {
		if !final(result) && !errors.Is(result.Err, wire.ErrConflict) {
			results[i].Err = fmt.Errorf("prefix %c: %w", g.prefix, result.Err)
		}
	}
	return results
}
