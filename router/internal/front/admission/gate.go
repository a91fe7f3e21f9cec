// Package admission decides whether and when a call may run. It authenticates the caller, applies the rate limits,
// charges the call to the memory budget, and makes it wait for a turn, which is a place among the limited number of
// calls that may run at a time. Every call of every API and of the console goes through this package.
package admission

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"strconv"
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

// CallTimeout limits the time of a call, including its waits for shards.
const CallTimeout = 10 * time.Second

// Work is what a call does, expressed as the routes of the rate limits that apply to it.
type Work = limits.Routes

// These are the kinds of work. Exempt is for an admin's changes to the rate limits, which no rule may prevent.
const (
	Exempt      Work = 0
	Reading          = limits.API | limits.Read
	Aggregating      = Reading | limits.Stats
	Writing          = limits.API | limits.Write
	Creating         = Writing | limits.Create
)

// knownTokens is the size of the table that remembers which tokens have been used from which addresses.
const knownTokens = 1 << 16

// knownFor sets how long the gate remembers that a token was used from an address. Each use empties a bucket that takes
// a day to refill, so the pair is known for as long as its bucket is not full.
var knownFor = bucket.Rate{PerSecond: 1 / (24 * time.Hour).Seconds(), Burst: 1}

// Config is what a gate needs.
type Config struct {
	Accounts *accounts.Service
	Budget   *budget.Budget
	Limiter  *limits.Limiter
	Site     links.Site
	Hosts    *cluster.Derived[hosts.Table]
	// Visits returns the total number of redirects that have been answered. Writes slow down while it rises fast.
	Visits func() float64
	// Public lets callers without a token create links.
	Public  bool
	Clock   link.Clock
	Metrics prometheus.Registerer
}

// Gate admits calls. It is safe for concurrent use.
type Gate struct {
	Config
	seed maphash.Seed
	// known has a bucket for each pair of a token and an address from which the token was recently used.
	known *bucket.Table
	turns *turns
	shed  prometheus.Counter
}

// New returns a gate that is ready to admit calls.
func New(config Config) *Gate {
	return &Gate{
		Config: config,
		seed:   maphash.MakeSeed(),
		known:  bucket.NewTable(knownTokens),
		turns:  newTurns(config.Visits),
		shed: promauto.With(config.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "shortring_writes_shed_total", Help: "Writes that got 503 because too many were waiting.",
		}),
	}
}

// Request describes a call that asks to be admitted.
type Request struct {
	HTTP *fasthttp.RequestCtx
	Work Work
	// Cost may be left 0, and then follows from Work.
	Cost Cost
	// Identify authenticates the caller, or fails with the status 401. It is nil if the caller sent no credentials.
	Identify func(context.Context) (access.User, error)
	// ByPassword says that the caller has just proved a password. Guesses at passwords have limits of their own, so the
	// wrong tokens that others have sent from the same address do not count against such a caller.
	ByPassword bool
	// Bulk makes the call wait until few other bulk calls are running. The rate limits count a bulk call as one request
	// until it calls Charge.
	Bulk bool
}

// Bearer returns a Request.Identify function that authenticates a token by its secret. It returns nil if the secret is
// empty.
func (g *Gate) Bearer(secret string) func(context.Context) (access.User, error) {
	return identifyBy(g.Accounts.Authenticate, secret)
}

// Session returns a Request.Identify function that authenticates a session by its secret. It returns nil if the secret
// is empty.
func (g *Gate) Session(secret string) func(context.Context) (access.User, error) {
	return identifyBy(g.Accounts.AuthenticateSession, secret)
}

func identifyBy(
	authenticate func(context.Context, string, bool) (access.User, error), secret string,
) func(context.Context) (access.User, error) {
	if secret == "" {
		return nil
	}
	return func(ctx context.Context) (access.User, error) {
		mayAskRoot := ctx.Value(lockedOut{}) == nil
		return authenticate(ctx, secret, mayAskRoot)
	}
}

// lockedOut is a context key that marks a call from an address with too many failed logins. The router does not ask the
// root about the token of such a call.
type lockedOut struct{}

// ErrNoToken refuses a caller who sent no credentials.
var ErrNoToken = api.FieldErrorf(http.StatusUnauthorized, "Authorization", `must be "Bearer" and a token`)

// Call is a request that has been admitted.
type Call struct {
	Ctx    context.Context
	HTTP   *fasthttp.RequestCtx
	Caller links.Caller

	limiter *limits.Limiter
	work    Work
	who     limits.Who
}

// Serve admits the request and runs serve, or returns the reason why the request is refused.
func (g *Gate) Serve(request Request, serve func(Call) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), CallTimeout)
	defer cancel()
	call := Call{HTTP: request.HTTP, limiter: g.Limiter, work: request.Work, who: g.Limiter.WhoSent(request.HTTP)}
	user := access.Public
	var err error
	switch {
	case request.Identify != nil: // A caller with an invalid token is refused, and never treated as anonymous.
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
	call.Ctx = shards.ActingAs(ctx, user)
	site := g.Site.ReachedAt(string(request.HTTP.Host()), request.HTTP.IsTLS()).With(g.Hosts.Current())
	call.Caller = links.Caller{User: user, Site: site}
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

// limitedAs returns the id of the bucket that a caller uses under a rate limit by token. A session counts as the token
// with which it was begun. A user's sign-ins with a password or through a provider, and all sessions that they begin,
// share one bucket, so signing in again does not reset the limit.
func limitedAs(user access.User) string {
	if user.Via == "" && user.ID != access.Public.ID {
		return user.ID
	}
	return user.Via
}

// identify authenticates the caller, and applies the rate limit on failed logins. An address that has failed too often
// is refused even if its credentials are valid this time. The exception is a token that was recently used from that
// address, so that one broken script does not lock out the other users there.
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
	} else if !request.ByPassword && g.known.Level(pair, knownFor, now) == knownFor.Burst {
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

// take counts the call as cost requests against the rate limits, and sets the rate-limit headers of the reply.
func (c Call) take(cost int) error {
	verdict := c.limiter.Take(c.work, c.who, cost)
	verdict.Announce(c.HTTP)
	return verdict.Err()
}

// Charge counts a bulk call as one request for each of its items, instead of as a single request.
func (c Call) Charge(items int) error {
	c.limiter.Refund(c.work, c.who)
	return c.take(items)
}

// AnnounceWait sets the header Retry-After if the error refuses a try at a user's password.
func AnnounceWait(ctx *fasthttp.RequestCtx, err error) {
	if refusal, refused := errors.AsType[limits.TooManyGuesses](err); refused {
		ctx.Response.Header.Set("Retry-After", strconv.Itoa(refusal.Seconds))
	}
}
