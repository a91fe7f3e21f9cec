package limits

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/bucket"
	"shortring/internal/cluster"
)

// Routes is a set of the kinds of request that rules are about. They are kinds of work
// and not paths, so that a rule holds in every API and in the console alike.
type Routes uint16

// The routes. A request is on several: a create is also a write, and a call of the API.
const (
	API Routes = 1 << iota
	Read
	Write
	Create
	Stats
	PublicCreate
	Redirect
	NotFound
	FailedLogin
	FailedPassword
)

// strangers are the routes on which the address is all that tells one caller from another.
const strangers = PublicCreate | NotFound | FailedLogin | FailedPassword

// claimsPerAddress is how many clients of an untrusted proxy it takes to empty that proxy's bucket.
const claimsPerAddress = 4

// What a rule keeps a bucket for.
const (
	ByToken   = "token"
	ByAddress = "address"
	ByLink    = "link"
	ByRoute   = "route"
)

type route struct {
	name string
	bit  Routes
	by   []string
}

// A flood that needs no token is limited by each router alone, unless a rule by route asks otherwise.
var routes = []route{
	{"api", API, []string{ByToken, ByAddress, ByRoute}},
	{"read", Read, []string{ByToken, ByAddress, ByRoute}},
	{"write", Write, []string{ByToken, ByAddress, ByRoute}},
	{"create", Create, []string{ByToken, ByAddress, ByRoute}},
	{"stats", Stats, []string{ByToken, ByAddress, ByRoute}},
	{"public-create", PublicCreate, []string{ByAddress, ByRoute}},
	{"redirect", Redirect, []string{ByAddress, ByRoute}},
	{"not-found", NotFound, []string{ByAddress}},
	{"failed-login", FailedLogin, []string{ByAddress}},
	{"failed-password", FailedPassword, []string{ByAddress, ByLink}},
}

func routeNamed(name string) route {
	if i := slices.IndexFunc(routes, func(r route) bool { return r.name == name }); i >= 0 {
		return routes[i]
	}
	return route{}
}

// RouteNames lists the names of the routes that a rule can be about.
func RouteNames() []string {
	names := make([]string, len(routes))
	for i, r := range routes {
		names[i] = r.name
	}
	return names
}

// BucketKinds lists what a rule on the named route can keep buckets for, with the default first.
// It returns nil if there is no such route.
func BucketKinds(route string) []string {
	return routeNamed(route).by
}

// Default returns the built-in rule of this name, if there is one.
func Default(name string) (cluster.Limit, bool) {
	limit, ok := defaults[name]
	return limit, ok
}

// defaults apply unless the catalog has a rule of the same name.
var defaults = map[string]cluster.Limit{
	"guessing":       {Route: "not-found", By: ByAddress, Count: 60, Per: time.Minute, Burst: 200},
	"logins":         {Route: "failed-login", By: ByAddress, Count: 10, Per: time.Minute, Burst: 30},
	"passwords":      {Route: "failed-password", By: ByAddress, Count: 5, Per: time.Minute, Burst: 10},
	"link-passwords": {Route: "failed-password", By: ByLink, Count: 20, Per: time.Minute, Burst: 100},
	"public":         {Route: "public-create", By: ByAddress, Count: 10, Per: time.Minute, Burst: 20},
	"public-daily":   {Route: "public-create", By: ByAddress, Count: 500, Per: 24 * time.Hour, Burst: 500},
	"public-total":   {Route: "public-create", By: ByRoute, Count: 20, Per: time.Second, Burst: 200},
}

// rule is a limit that is in force.
type rule struct {
	cluster.Limit
	name string
	bit  Routes
	rate bucket.Rate
	// byClaim says that the rule has a bucket for each client that an address claims to forward for.
	byClaim bool
	// id changes with the limit, which so begins with full buckets.
	id      uint64
	limiter *Limiter
	refused prometheus.Counter
}

func (r *rule) shared() bool {
	return r.By == ByToken || r.By == ByRoute
}

type ruleSet struct {
	// covered holds every route that has a rule.
	covered Routes
	rules   []rule
}

// InForce returns all rules by name: those of the catalog, and the defaults that the catalog does not replace.
func InForce(catalog *cluster.Catalog) map[string]cluster.Limit {
	all := maps.Clone(defaults)
	maps.Copy(all, catalog.Limits)
	return all
}

func (l *Limiter) compile(catalog *cluster.Catalog) *ruleSet {
	set := &ruleSet{}
	for name, limit := range InForce(catalog) {
		bit := routeNamed(limit.Route).bit
		if limit.Off || bit == 0 {
			continue
		}
		set.covered |= bit
		set.rules = append(set.rules, l.newRule(name, limit))
		if limit.By == ByAddress && bit&strangers != 0 {
			set.rules = append(set.rules, l.newClaimRule(name, limit))
		}
	}
	// A router's own rules come first, so that what they refuse is never asked of the root.
	rank := map[bool]int{false: 0, true: 1}
	slices.SortFunc(set.rules, func(a, b rule) int { return cmp.Or(rank[a.shared()]-rank[b.shared()], cmp.Compare(a.name, b.name)) })
	return set
}

func (l *Limiter) newRule(name string, limit cluster.Limit) rule {
	return rule{
		Limit: limit, name: name, bit: routeNamed(limit.Route).bit, limiter: l, refused: l.refused.WithLabelValues(name),
		rate: bucket.Rate{PerSecond: float64(limit.Count) / limit.Per.Seconds(), Burst: float64(limit.Burst)},
		id:   maphash.String(l.seed, name) ^ maphash.Comparable(l.seed, limit),
	}
}

// newClaimRule holds each client of an untrusted proxy, such as a CDN, to a part of that proxy's bucket, so that one
// cannot spend it for all. The whole bucket still applies, so whoever makes clients up gains nothing.
func (l *Limiter) newClaimRule(name string, limit cluster.Limit) rule {
	limit.Per *= claimsPerAddress
	limit.Burst = (limit.Burst + claimsPerAddress - 1) / claimsPerAddress
	part := l.newRule(name, limit)
	part.byClaim = true
	return part
}
