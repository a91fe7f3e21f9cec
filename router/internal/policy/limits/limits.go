// Package limits checks requests against the rate limits. The package ratelimits changes their rules.
//
// A check is local and waits for nothing. Buckets by address and by link are each
// router's own. Those by token and by route are the root's, which leases out their tokens.
package limits

import (
	"hash/maphash"
	"log/slog"
	"math"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"shortring/internal/bucket"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/edge/visitor"
)

const (
	// ownBuckets take 4 MiB.
	ownBuckets = 1 << 18
	// One subscriber has a whole /64.
	subscriberBits = 64
	// slack forgives the rounding of a bucket to a time.
	slack = 1e-3
)

// Config is what a limiter needs.
type Config struct {
	Catalog *cluster.Copy
	Root    Root
	// Routers counts those that take requests on a route.
	Routers func(Routes) int
	Proxies visitor.Proxies
	// AnnounceProxy is given the address of a proxy that is not configured, and "" once there is no more sign of one.
	AnnounceProxy func(address string)
	Clock         link.Clock
	Logger        *slog.Logger
	Metrics       prometheus.Registerer
}

// Limiter is safe for concurrent use.
type Limiter struct {
	clock   link.Clock
	seed    maphash.Seed
	rules   *cluster.Derived[ruleSet]
	own     *bucket.Table
	guesses *bucket.Table
	shared  *leases
	refused *prometheus.CounterVec

	proxies visitor.Proxies
	alarm   *proxyAlarm
	// sleepers counts the visits that are waiting for a limit to let them pass.
	sleepers atomic.Int32
}

// Start returns a limiter that runs until Close.
func Start(config Config) *Limiter {
	l := &Limiter{
		clock: config.Clock, seed: maphash.MakeSeed(), own: bucket.NewTable(ownBuckets), shared: startLeases(config),
		guesses: bucket.NewTable(guessBuckets), proxies: config.Proxies, alarm: newProxyAlarm(config),
		refused: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_rate_limited_total", Help: "Requests that a rate limit refused.",
		}, []string{"rule"}),
	}
	l.rules = cluster.Derive(config.Catalog, l.compile)
	promauto.With(config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_rate_limit_root_away", Help: "1 while this router holds shared limits to its own share, since the root does not answer.",
	}, l.shared.rootAway)
	return l
}

// Close stops the leasing.
func (l *Limiter) Close() {
	l.shared.close()
	l.alarm.close()
}

// Who is behind a request, as far as that is known.
type Who struct {
	// Address, Claimed, Shared and Forwarded are as in visitor.Source.
	Address, Claimed  netip.Addr
	Shared, Forwarded bool
	User, Token       string
	// Link is the key of the one whose password is being tried.
	Link string
}

// Covers reports whether any rule is about one of the routes. It is cheap enough for every redirect.
func (l *Limiter) Covers(on Routes) bool {
	return l.rules.Current().covered&on != 0
}

// Take counts a request, as so many, against every rule on its routes; or against none, if one of them refuses.
// A cost above a rule's burst gets through a full bucket, and leaves a debt.
func (l *Limiter) Take(on Routes, who Who, cost int) Verdict {
	return l.judge(on, who, float64(cost), float64(cost)).counted()
}

// Check refuses an address that has failed too often, before it is known whether this request fails too. It counts
// nothing. It never refuses a shared address, since the failures may all have been someone else's.
func (l *Limiter) Check(on Routes, who Who) Verdict {
	if who.Shared {
		return Verdict{}
	}
	return l.judge(on, who, 1, 0).counted()
}

// Exhausted reports whether Take would refuse one request, and counts nothing.
func (l *Limiter) Exhausted(on Routes, who Who) bool {
	return l.judge(on, who, 1, 0).Refused()
}

// Owe counts a request that Check let through. Those that passed it together leave a debt, and so gain nothing.
func (l *Limiter) Owe(on Routes, who Who) {
	l.adjust(l.rules.Current().rules, on, who, 1)
}

// Refund undoes a Take of one request that was allowed.
func (l *Limiter) Refund(on Routes, who Who) {
	l.adjust(l.rules.Current().rules, on, who, -1)
}

func (l *Limiter) judge(on Routes, who Who, need, cost float64) (strictest Verdict) {
	rules, now := l.rules.Current().rules, l.clock()
	for i := range rules {
		r := &rules[i]
		if !r.applies(on, who) {
			continue
		}
		verdict := l.draw(r, who, now, min(need, r.rate.Burst), cost)
		if verdict.Refused() && !strictest.Refused() {
			l.adjust(rules[:i], on, who, -cost)
			cost = 0 // the rest are only asked how long their wait is
		}
		strictest = strictest.Stricter(verdict)
	}
	return strictest
}

func (r *rule) applies(on Routes, who Who) bool {
	switch {
	case r.bit&on == 0, r.User != "" && r.User != who.User:
		return false
	case r.By == ByToken:
		return who.Token != ""
	case r.By == ByLink:
		return who.Link != ""
	case r.byClaim:
		return who.Claimed.IsValid()
	}
	return true
}

// adjust takes the cost, or gives it back, whatever the buckets hold.
func (l *Limiter) adjust(rules []rule, on Routes, who Who, cost float64) {
	for i := range rules {
		if rules[i].applies(on, who) && cost != 0 {
			l.draw(&rules[i], who, l.clock(), math.Inf(-1), cost)
		}
	}
}

// draw takes the cost from a rule's bucket, if that holds what is needed.
func (l *Limiter) draw(r *rule, who Who, now time.Time, need, cost float64) Verdict {
	verdict := Verdict{rule: r}
	if r.shared() {
		verdict.left, verdict.wait = l.shared.draw(r, who, need, cost)
		return verdict
	}
	l.own.Update(l.bucketOf(r, who), r.rate, now, func(tokens float64) float64 {
		if verdict.left = tokens; tokens+slack < need {
			verdict.wait = max(1, r.rate.Wait(need-tokens))
		} else {
			verdict.left -= cost
		}
		return verdict.left
	})
	return verdict
}

func (l *Limiter) bucketOf(r *rule, who Who) uint64 {
	if r.By == ByLink {
		return r.id ^ maphash.String(l.seed, who.Link)
	}
	if r.byClaim {
		return r.id ^ maphash.Comparable(l.seed, [2][16]byte{Subscriber(who.Address), Subscriber(who.Claimed)})
	}
	return r.id ^ maphash.Comparable(l.seed, Subscriber(who.Address))
}

// Subscriber is the same for all addresses that count as one.
func Subscriber(address netip.Addr) [16]byte {
	bytes := address.As16()
	if address.Unmap().Is6() {
		clear(bytes[subscriberBits/8:])
	}
	return bytes
}
