// Package limits checks requests against the rate limits. The package ratelimits changes the rules.
//
// A check runs on the router and never waits for another node. Each router has its own buckets for the rules by address
// and by link. The root holds the buckets for the rules by token and by route, and leases their tokens to the routers
// in the background.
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
	// localBuckets is the size of the table of buckets by address and by link, which takes 4 MiB.
	localBuckets = 1 << 18
	// subscriberBits is the length of the IPv6 prefix that counts as one address, because one subscriber gets a /64.
	subscriberBits = 64
	// roundingSlack is the fraction of a token that a bucket may lack and still allow a request. A bucket is stored as
	// a time, which causes small rounding errors.
	roundingSlack = 1e-3
)

// Config is what a limiter needs.
type Config struct {
	Catalog *cluster.Copy
	Root    Root
	// Routers returns the number of live routers that take requests on a route.
	Routers func(Routes) int
	Locator visitor.Locator
	// AnnounceProxy is called with the address of a proxy that is not configured, and with "" once there has been no
	// sign of such a proxy for an hour.
	AnnounceProxy func(address string)
	Clock         link.Clock
	Logger        *slog.Logger
	Metrics       prometheus.Registerer
}

// Limiter checks requests against the rules in the catalog. It is safe for concurrent use.
type Limiter struct {
	clock   link.Clock
	seed    maphash.Seed
	rules   *cluster.Derived[ruleSet]
	local   *bucket.Table
	guesses *bucket.Table
	shared  *leases
	refused *prometheus.CounterVec

	locator visitor.Locator
	alarm   *proxyAlarm
	// sleepers counts the visits that are waiting for a limit to let them pass.
	sleepers atomic.Int32

	signIns signInLimits
}

// Start returns a limiter that runs until Close.
func Start(config Config) *Limiter {
	l := &Limiter{
		clock:   config.Clock,
		seed:    maphash.MakeSeed(),
		local:   bucket.NewTable(localBuckets),
		shared:  startLeases(config),
		guesses: bucket.NewTable(guessBuckets),
		signIns: signInLimits{guesses: bucket.NewTable(signInBuckets), trusted: bucket.NewTable(trustedAddresses)},
		locator: config.Locator,
		alarm:   newProxyAlarm(config),
		refused: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_rate_limited_total", Help: "Requests that a rate limit refused.",
		}, []string{"rule"}),
	}
	l.rules = cluster.Derive(config.Catalog, l.compile)
	promauto.With(config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shortring_rate_limit_root_away",
		Help: "1 while this router holds shared limits to its own share, since the root does not answer.",
	}, l.shared.rootAway)
	return l
}

// Close stops the background calls to the root, and the timer of the proxy alarm.
func (l *Limiter) Close() {
	l.shared.close()
	l.alarm.close()
}

// Who identifies the sender of a request, as far as the sender is known.
type Who struct {
	// Address, Claimed, Shared and Forwarded are as in visitor.Source.
	Address, Claimed  netip.Addr
	Shared, Forwarded bool
	User, Token       string
	// Link is the key of the link whose password is being tried.
	Link string
}

// Covers reports whether any rule applies to one of the routes. It is cheap enough to call for every redirect.
func (l *Limiter) Covers(on Routes) bool {
	return l.rules.Current().covered&on != 0
}

// Take counts a request as cost requests against every rule on its routes. If any rule refuses the request, it is
// counted against none. A cost above a rule's burst is allowed if the bucket is full, and leaves the bucket in debt.
func (l *Limiter) Take(on Routes, who Who, cost int) Verdict {
	return l.decide(on, who, float64(cost), float64(cost)).countIfRefused()
}

// Check refuses an address that has failed too often, before it is known whether this request will fail too. It takes
// no tokens. It never refuses a shared address, because all the failures may have been another visitor's.
func (l *Limiter) Check(on Routes, who Who) Verdict {
	if who.Shared {
		return Verdict{}
	}
	return l.decide(on, who, 1, 0).countIfRefused()
}

// Exhausted reports whether Take would refuse one request. It takes no tokens.
func (l *Limiter) Exhausted(on Routes, who Who) bool {
	return l.decide(on, who, 1, 0).Refused()
}

// Charge counts a request that Check allowed, even if the buckets are empty. Requests that passed Check at the same
// time leave the buckets in debt, so a sender gains nothing by sending many at once.
func (l *Limiter) Charge(on Routes, who Who) {
	l.adjust(l.rules.Current().rules, on, who, 1)
}

// Refund undoes a Take of one request that was allowed.
func (l *Limiter) Refund(on Routes, who Who) {
	l.adjust(l.rules.Current().rules, on, who, -1)
}

// decide takes cost tokens from each applicable bucket if all of them hold need tokens, and otherwise takes none. It
// returns the verdict of the strictest rule.
func (l *Limiter) decide(on Routes, who Who, need, cost float64) (strictest Verdict) {
	rules := l.rules.Current().rules
	now := l.clock()
	for i := range rules {
		r := &rules[i]
		if !r.applies(on, who) {
			continue
		}
		verdict := l.draw(r, who, now, min(need, r.rate.Burst), cost)
		if verdict.Refused() && !strictest.Refused() {
			l.adjust(rules[:i], on, who, -cost)
			cost = 0 // The remaining rules are checked only to find the longest wait.
		}
		strictest = strictest.Stricter(verdict)
	}
	return strictest
}

// applies reports whether the rule limits a request from this sender on these routes.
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

// adjust takes cost tokens from each applicable bucket, however few it holds. A negative cost returns tokens.
func (l *Limiter) adjust(rules []rule, on Routes, who Who, cost float64) {
	for i := range rules {
		if rules[i].applies(on, who) && cost != 0 {
			l.draw(&rules[i], who, l.clock(), math.Inf(-1), cost)
		}
	}
}

// draw takes cost tokens from a rule's bucket if the bucket holds need tokens. Otherwise it returns a refusal.
func (l *Limiter) draw(r *rule, who Who, now time.Time, need, cost float64) Verdict {
	verdict := Verdict{rule: r}
	if r.shared() {
		verdict.left, verdict.wait = l.shared.draw(r, who, need, cost)
		return verdict
	}
	l.local.Update(l.bucketOf(r, who), r.rate, now, func(tokens float64) float64 {
		verdict.left = tokens
		if tokens+roundingSlack < need {
			verdict.wait = max(1, r.rate.Wait(need-tokens))
		} else {
			verdict.left -= cost
		}
		return verdict.left
	})
	return verdict
}

// bucketOf returns the name of the local bucket that a rule uses for a sender.
func (l *Limiter) bucketOf(r *rule, who Who) uint64 {
	if r.By == ByLink {
		return r.id ^ maphash.String(l.seed, who.Link)
	}
	if r.byClaim {
		return r.id ^ maphash.Comparable(l.seed, [2][16]byte{Subscriber(who.Address), Subscriber(who.Claimed)})
	}
	return r.id ^ maphash.Comparable(l.seed, Subscriber(who.Address))
}

// Subscriber returns a value that is equal for all addresses that the limits treat as one sender: an IPv4 address
// itself, or the /64 of an IPv6 address.
func Subscriber(address netip.Addr) [16]byte {
	bytes := address.As16()
	if address.Unmap().Is6() {
		clear(bytes[subscriberBits/8:])
	}
	return bytes
}
