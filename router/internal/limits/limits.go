// Package limits holds the rate limits: their rules, the check, and the operations that change them.
//
// A check is local and waits for nothing. Buckets by address and by link are each
// router's own. Those by token and by route are the root's, which leases out their tokens.
package limits

import (
	"hash/maphash"
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/bucket"
	"shortring/internal/cluster"
	"shortring/internal/link"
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
	Clock   link.Clock
	Metrics prometheus.Registerer
}

// Limiter is safe for concurrent use.
type Limiter struct {
	clock   link.Clock
	seed    maphash.Seed
	rules   *cluster.Derived[ruleSet]
	own     *bucket.Table
	shared  *leases
	refused *prometheus.CounterVec
}

// Start returns a limiter that runs until Close.
func Start(config Config) *Limiter {
	l := &Limiter{
		clock: config.Clock, seed: maphash.MakeSeed(), own: bucket.NewTable(ownBuckets), shared: startLeases(config),
		refused: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_rate_limited_total", Help: "Requests that a rate limit refused.",
		}, []string{"rule"}),
	}
	l.rules = cluster.Derive(config.Catalog, l.compile)
	for name := range defaults {
		l.refused.WithLabelValues(name)
	}
	return l
}

// Close stops the leasing.
func (l *Limiter) Close() {
	l.shared.close()
}

// Who is behind a request, as far as that is known.
type Who struct {
	Address     netip.Addr
	User, Token string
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
	return l.judge(on, who, float64(cost), float64(cost))
}

// Check says what Take would for one request, and counts nothing.
func (l *Limiter) Check(on Routes, who Who) Verdict {
	return l.judge(on, who, 1, 0)
}

// Refund undoes a Take of one request that was allowed.
func (l *Limiter) Refund(on Routes, who Who) {
	l.refund(l.rules.Current().rules, on, who, 1)
}

func (l *Limiter) judge(on Routes, who Who, need, cost float64) (strictest Verdict) {
	rules, now := l.rules.Current().rules, l.clock()
	for i := range rules {
		r := &rules[i]
		if !r.applies(on, who) || strictest.Refused() && r.shared() {
			continue
		}
		verdict := l.draw(r, who, now, min(need, r.rate.Burst), cost)
		if verdict.Refused() && !strictest.Refused() {
			l.refund(rules[:i], on, who, cost)
			cost = 0 // the rest are only asked how long their wait is
		}
		strictest = strictest.Stricter(verdict)
	}
	if strictest.Refused() {
		l.refused.WithLabelValues(strictest.rule.name).Inc()
	}
	return strictest
}

func (r *rule) applies(on Routes, who Who) bool {
	return r.bit&on != 0 && (r.User == "" || r.User == who.User) && (r.By != byToken || who.Token != "")
}

func (l *Limiter) refund(rules []rule, on Routes, who Who, cost float64) {
	for i := range rules {
		if rules[i].applies(on, who) && cost > 0 {
			l.draw(&rules[i], who, l.clock(), math.Inf(-1), -cost)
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
			verdict.wait = r.rate.Wait(need-tokens) + 1
		} else {
			verdict.left -= cost
		}
		return verdict.left
	})
	return verdict
}

func (l *Limiter) bucketOf(r *rule, who Who) uint64 {
	if r.By == byLink {
		return r.id ^ maphash.String(l.seed, who.Link)
	}
	return r.id ^ maphash.Comparable(l.seed, Subscriber(who.Address))
}

// Subscriber is the same for all addresses that count as one.
func Subscriber(address netip.Addr) [16]byte {
	bytes := address.As16()
	if address.Is6() {
		clear(bytes[subscriberBits/8:])
	}
	return bytes
}

// Verdict is what the strictest rule says of a request. The zero value is that of no rule.
type Verdict struct {
	rule *rule
	left float64
	wait time.Duration
}

// Refused reports whether the request must not be served.
func (v Verdict) Refused() bool {
	return v.wait > 0
}

// Stricter returns the verdict with the longer wait, or else with less left.
func (v Verdict) Stricter(other Verdict) Verdict {
	if v.rule == nil || other.rule != nil && (other.wait > v.wait || other.wait == v.wait && other.left < v.left) {
		return other
	}
	return v
}

func (v Verdict) seconds() int {
	return int(math.Ceil(v.wait.Seconds()))
}

// Announce sets the headers of a limited route.
func (v Verdict) Announce(header *fasthttp.ResponseHeader) {
	if v.rule == nil {
		return
	}
	var digits [20]byte
	set := func(name string, number int64) { header.SetBytesV(name, strconv.AppendInt(digits[:0], number, 10)) }
	set("X-RateLimit-Limit", v.rule.Burst)
	if v.Refused() {
		v.left = 0
		set("Retry-After", int64(v.seconds()))
	}
	set("X-RateLimit-Remaining", max(0, int64(v.left+slack)))
}

// Err returns the refusal, or nil.
func (v Verdict) Err() error {
	if !v.Refused() {
		return nil
	}
	return api.Errorf(http.StatusTooManyRequests, "the rate limit %q allows %s; try again in %d s", v.rule.name, FormatRate(v.rule.Limit), v.seconds())
}
