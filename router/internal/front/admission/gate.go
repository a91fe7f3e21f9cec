// Package admission lets a call in: it says who is calling, holds the call to the rate
// limits, charges it to the budget and has it wait its turn. Every API and the console come through here.
package admission

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/bucket"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

// CallTimeout bounds a call's wait for shards.
const CallTimeout = 10 * time.Second

// Work is what a call does, as the routes of the rate limits.
type Work = limits.Routes

// The kinds of work. Exempt is for an admin's changes to the limits themselves.
const (
	Exempt   Work = 0
	Reading       = limits.API | limits.Read
	Summing       = Reading | limits.Stats
	Writing       = limits.API | limits.Write
	Creating      = Writing | limits.Create
)

const knownTokens = 1 << 16

// knownFor is how long a token is remembered at an address.
var knownFor = bucket.Rate{PerSecond: 1 / (24 * time.Hour).Seconds(), Burst: 1}

// Config is what a gate needs.
type Config struct {
	Accounts *accounts.Service
	Budget   *budget.Budget
	Limiter  *limits.Limiter
	Site     links.Site
	Hosts    *cluster.Derived[hosts.Table]
	// Visits counts the redirects that have been answered, for which writes make way.
	Visits func() float64
	// Public lets anyone make a link.
	Public  bool
	Clock   link.Clock
	Metrics prometheus.Registerer
}

// Gate is safe for concurrent use.
type Gate struct {
	Config
	seed maphash.Seed
	// known holds the tokens that have lately been used from each address.
	known *bucket.Table
	turns *turns
	shed  prometheus.Counter
}

// New returns an open gate.
func New(config Config) *Gate {
	return &Gate{
		Config: config, seed: maphash.MakeSeed(), known: bucket.NewTable(knownTokens), turns: newTurns(config.Visits),
		shed: promauto.With(config.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "shortring_writes_shed_total", Help: "Writes that got 503 because too many were waiting.",
		}),
	}
}

// Request is a call that wants in.
type Request struct {
	HTTP *fasthttp.RequestCtx
	Work Work
	// Cost is 0 for what the work implies.
	Cost Cost
	// Identify says who is calling, or fails with 401. It is nil if the caller gives no proof.
	Identify func(context.Context) (access.User, error)
	// Bulk has it wait until few other bulk calls are running. It then counts as one request until it calls Charge.
	Bulk bool
}

// Bearer identifies the user whose token has this secret, or is nil if that is empty.
func (g *Gate) Bearer(secret string) func(context.Context) (access.User, error) {
	return identifyBy(g.Accounts.Authenticate, secret)
}

// Session identifies the user whose session has this secret, or is nil if that is empty.
func (g *Gate) Session(secret string) func(context.Context) (access.User, error) {
	return identifyBy(g.Accounts.AuthenticateSession, secret)
}

func identifyBy(authenticate func(context.Context, string, bool) (access.User, error), secret string) func(context.Context) (access.User, error) {
	if secret == "" {
		return nil
	}
	return func(ctx context.Context) (access.User, error) {
		mayAskRoot := ctx.Value(lockedOut{}) == nil
		return authenticate(ctx, secret, mayAskRoot)
	}
}

// lockedOut marks the context of an address that has failed too often. The root is not asked about its tokens.
type lockedOut struct{}

// ErrNoToken refuses a caller who gives no proof.
var ErrNoToken = api.FieldErrorf(http.StatusUnauthorized, "Authorization", `must be "Bearer" and a token`)

// Call is a request that has been let in.
type Call struct {
	Ctx    context.Context
	HTTP   *fasthttp.RequestCtx
	Caller links.Caller

	limiter *limits.Limiter
	work    Work
	who     limits.Who
}

// Serve runs serve if the request may come in.
func (g *Gate) Serve(request Request, serve func(Call) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), CallTimeout)
	defer cancel()
	call := Call{HTTP: request.HTTP, limiter: g.Limiter, work: request.Work, who: g.Limiter.WhoSent(request.HTTP)}
	user, err := access.Public, error(nil)
	switch {
	case request.Identify != nil: // a bad token is never taken for none
		user, err = g.identify(ctx, request, call.who)
	case g.Public && request.Work == Creating && !request.Bulk:
		call.work |= limits.PublicCreate
	default:
		err = ErrNoToken
	}
	if err != nil {
		return err
	}
	if request.Work == Exempt && !access.May(user, access.ManageLimits, access.Shared) {
		call.work = Reading
	}
	call.who.User = user.ID
	call.who.Token = limitedAs(user)
	call.Ctx, call.Caller = shards.ActingAs(ctx, user), links.Caller{User: user, Site: g.Site.ReachedAt(string(request.HTTP.Host()), request.HTTP.IsTLS()).With(g.Hosts.Current())}
	if err := call.take(1); err != nil {
		return err
	}
	release, err := g.wait(ctx, request, user)
	if err != nil {
		if request.Work&limits.Write != 0 && !errors.Is(err, budget.ErrTooLarge) {
			g.shed.Inc()
		}
		g.Limiter.Refund(call.work, call.who)
		return err
	}
	defer release()
	call.Ctx = budget.With(call.Ctx, g.Budget.Of(request.HTTP))
	return serve(call)
}

// limitedAs returns the id whose bucket a caller draws from under a rate limit by token. A session counts as the token that
// it was begun with. All sessions that a user began through a provider share one bucket, so signing in again gains nothing.
func limitedAs(user access.User) string {
	if user.Via == "" && user.Session != "" {
		return user.ID
	}
	return user.Via
}

// identify refuses an address that has failed too often, whether or not it is right this time. Only
// a token that has been used there before gets past, so that one broken script locks nobody out.
func (g *Gate) identify(ctx context.Context, request Request, who limits.Who) (access.User, error) {
	now := g.Clock()
	if g.Limiter.Exhausted(limits.FailedLogin, who) {
		ctx = context.WithValue(ctx, lockedOut{}, true)
	}
	user, err := request.Identify(ctx)
	problem, _ := errors.AsType[*api.Problem](err)
	failed := problem != nil && problem.Status == http.StatusUnauthorized
	if err != nil && !failed {
		return user, err
	}
	pair := maphash.String(g.seed, user.ID+user.Via) ^ maphash.Comparable(g.seed, limits.Subscriber(who.Address))
	var verdict limits.Verdict
	if failed {
		verdict = g.Limiter.Take(limits.FailedLogin, who, 1)
	} else if g.known.Level(pair, knownFor, now) == knownFor.Burst {
		verdict = g.Limiter.Check(limits.FailedLogin, who)
	}
	if verdict.Refused() {
		verdict.Announce(request.HTTP)
		return access.User{}, verdict.Err()
	}
	if !failed {
		g.known.Update(pair, knownFor, now, func(float64) float64 { return 0 })
	}
	return user, err
}

func (c Call) take(cost int) error {
	verdict := c.limiter.Take(c.work, c.who, cost)
	verdict.Announce(c.HTTP)
	return verdict.Err()
}

// Charge has a bulk call count as one request for each of its items.
func (c Call) Charge(items int) error {
	c.limiter.Refund(c.work, c.who)
	return c.take(items)
}
