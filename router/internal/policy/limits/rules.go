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

// Routes is a set of the kinds of request that a rule can apply to. A route here is a kind of work rather than a URL
// path, so that one rule covers every API and the console.
type Routes uint16

// These are the routes. One request can be on several routes: a create is also a write and an API call.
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

// anonymousRoutes are the routes on which callers can be told apart only by their address.
const anonymousRoutes = PublicCreate | NotFound | FailedLogin | FailedPassword

// claimsPerAddress is the number of clients behind an untrusted proxy that it takes to empty the proxy's bucket.
const claimsPerAddress = 4

// These are the kinds of bucket. A rule has one bucket for each token, address or link, or one for its whole route.
const (
	ByToken   = "token"
	ByAddress = "address"
	ByLink    = "link"
	ByRoute   = "route"
)

// route describes one route: its name in rules, its bit in Routes, and the kinds of bucket that its rules may use.
type route struct {
	name string
	bit  Routes
	by   []string
}

// routes lists all routes, each with its default kind of bucket first. On the routes that need no token, each router
// limits a flood by itself, without calling the root, unless a rule keeps its bucket by route.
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

// routeNamed returns the route with the given name, or the zero value if there is none.
func routeNamed(name string) route {
	if i := slices.IndexFunc(routes, func(r route) bool { return r.name == name }); i >= 0 {
		return routes[i]
	}
	return route{}
}

// RouteNames returns the names of the routes that a rule can apply to.
func RouteNames() []string {
	names := make([]string, len(routes))
	for i, r := range routes {
		names[i] = r.name
	}
	return names
}

// BucketKinds returns the kinds of bucket that a rule on the named route may use, with the default first. It returns
// nil if there is no such route.
func BucketKinds(route string) []string {
	return routeNamed(route).by
}

// Default returns the built-in rule of this name, if there is one.
func Default(name string) (cluster.Limit, bool) {
	limit, ok := defaults[name]
	return limit, ok
}

// defaults are the built-in rules. Each applies unless the catalog has a rule of the same name.
var defaults = map[string]cluster.Limit{
	"guessing":       {Route: "not-found", By: ByAddress, Count: 60, Per: time.Minute, Burst: 200},
	"logins":         {Route: "failed-login", By: ByAddress, Count: 10, Per: time.Minute, Burst: 30},
	"passwords":      {Route: "failed-password", By: ByAddress, Count: 5, Per: time.Minute, Burst: 10},
	"link-passwords": {Route: "failed-password", By: ByLink, Count: 20, Per: time.Minute, Burst: 100},
	"public":         {Route: "public-create", By: ByAddress, Count: 10, Per: time.Minute, Burst: 20},
	"public-daily":   {Route: "public-create", By: ByAddress, Count: 500, Per: 24 * time.Hour, Burst: 500},
	"public-total":   {Route: "public-create", By: ByRoute, Count: 20, Per: time.Second, Burst: 200},
}

// rule is a limit that is in force, with the values that a check needs already computed.
type rule struct {
	cluster.Limit
	name string
	bit  Routes
	rate bucket.Rate
	// byClaim is true if the rule has a bucket for each client that an address claims to forward requests for.
	byClaim bool
	// id is a hash of the rule's name and limit, and is part of each bucket's name. A changed limit therefore starts
	// with full buckets.
	id      uint64
	limiter *Limiter
	refused prometheus.Counter
}

// shared reports whether all routers share the rule's buckets, which the root then holds.
func (r *rule) shared() bool {
	return r.By == ByToken || r.By == ByRoute
}

// ruleSet holds the rules of one version of the catalog, in the order in which they are checked.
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

// compile builds the set of rules for a catalog. It leaves out rules that are off or that name an unknown route.
func (l *Limiter) compile(catalog *cluster.Catalog) *ruleSet {
	set := &ruleSet{}
	for name, limit := range InForce(catalog) {
		bit := routeNamed(limit.Route).bit
		if limit.Off || bit == 0 {
			continue
		}
		set.covered |= bit
		set.rules = append(set.rules, l.newRule(name, limit))
		if limit.By == ByAddress && bit&anonymousRoutes != 0 {
			set.rules = append(set.rules, l.newClaimRule(name, limit))
		}
	}
	// Rules with local buckets come first, so that a request which they refuse never causes a call to the root.
	rank := map[bool]int{false: 0, true: 1}
	slices.SortFunc(set.rules, func(a, b rule) int {
		return cmp.Or(rank[a.shared()]-rank[b.shared()], cmp.Compare(a.name, b.name))
	})
	return set
}

func (l *Limiter) newRule(name string, limit cluster.Limit) rule {
	return rule{
		Limit: limit, name: name, bit: routeNamed(limit.Route).bit,
		limiter: l, refused: l.refused.WithLabelValues(name),
		rate: bucket.Rate{PerSecond: float64(limit.Count) / limit.Per.Seconds(), Burst: float64(limit.Burst)},
		id:   maphash.String(l.seed, name) ^ maphash.Comparable(l.seed, limit),
	}
}

// newClaimRule returns a rule that limits each client of an untrusted proxy, such as a CDN, to a fraction of the
// proxy's bucket, so that one client cannot empty the bucket for all the others. The proxy's own bucket still applies,
// so a sender gains nothing by inventing clients.
func (l *Limiter) newClaimRule(name string, limit cluster.Limit) rule {
	limit.Per *= claimsPerAddress
	limit.Burst = (limit.Burst + claimsPerAddress - 1) / claimsPerAddress
	part := l.newRule(name, limit)
	part.byClaim = true
	return part
}
