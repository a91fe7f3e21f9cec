package console

import (
	"context"
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/session"
	"shortring/router/internal/front/sso"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/problems"
	"shortring/router/internal/shards"
)

const (
	providerPath    = "/admin/oidc"
	callbackPath    = "/admin/oidc/callback"
	attemptLifetime = 15 * time.Minute
	// maxNextBytes limits the address to go to after the sign-in, so that the attempt fits in a browser's cookie.
	maxNextBytes = 2000
	// signInFailed is the log's message for a sign-in that failed through a fault of the provider or its settings.
	signInFailed = "a sign-in by OpenID Connect failed"
)

// attempt is the state of a sign-in while the user is at the OpenID Connect provider. It is kept in a cookie, so that
// any router can handle the callback.
type attempt struct {
	sso.Attempt
	// Next is the address to go to after the sign-in. It is not a string, because JSON would escape each & as six
	// bytes.
	Next []byte `json:"next"`
}

var errNoAttempt = api.Errorf(http.StatusForbidden, "that sign-in did not begin in this browser, or took over 15 minutes; try again")

// goToProvider redirects the browser to the provider's sign-in page. It answers a GET, because the content security
// policy forbids a form to lead to another site. A GET is safe here, since this step signs nobody in.
func (k *Console) goToProvider(ctx *fasthttp.RequestCtx) error {
	if k.Provider == nil {
		return errNoPage
	}
	if k.Accounts.Catalog.Current() == nil {
		return shards.ErrNoCatalog
	}
	next := k.safeNextPage(string(ctx.QueryArgs().Peek("next")))
	if len(next) > maxNextBytes {
		next = linksPath
	}
	// A forged Host header gains nothing, because the provider accepts only the registered callback URLs.
	page, begun, err := k.Provider.Begin(context.Background(), k.rootURL(ctx)+callbackPath, k.Accounts.TeamsHaveGroups())
	if err != nil {
		return k.refuseSignIn(ctx, next, err)
	}
	k.attempts.Set(ctx, attempt{Attempt: begun, Next: []byte(next)}, k.secure(ctx))
	return redirect(ctx, page)
}

func (k *Console) returnFromProvider(ctx *fasthttp.RequestCtx) error {
	if k.Provider == nil || !ctx.IsGet() {
		return errNoPage
	}
	query := formOf(ctx.QueryArgs())
	begun, found := k.attempts.Get(ctx)
	if !found || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(begun.State)) != 1 {
		// This does not count as a failed sign-in from the client's address, because any site can send a browser here.
		query.fail(errNoAttempt)
		query.Del("next")
		return k.sendSignIn(ctx, query)
	}
	k.attempts.Clear(ctx)
	who := k.Gate.Limiter.WhoSent(ctx)
	if verdict := k.Gate.Limiter.Check(limits.FailedLogin, who); verdict.Refused() {
		verdict.Announce(ctx)
		return k.refuseSignIn(ctx, string(begun.Next), verdict.Err())
	}
	secret, err := k.signInFromProvider(ctx, begun.Attempt, query)
	if err != nil {
		if problems.Of(err).Status == http.StatusForbidden {
			k.Gate.Limiter.Take(limits.FailedLogin, who, 1)
		}
		return k.refuseSignIn(ctx, string(begun.Next), err)
	}
	cookie := k.sessions
	cookie.Lifetime = accounts.ProviderSessionLifetime
	cookie.Set(ctx, session.New(secret), k.secure(ctx))
	return redirect(ctx, string(begun.Next))
}

// signInFromProvider completes the sign-in of the person whom the provider's answer names, and returns the secret of
// their new session. It refuses a person who has no role.
func (k *Console) signInFromProvider(ctx *fasthttp.RequestCtx, begun sso.Attempt, answer *form) (string, error) {
	if answer.Has("error") {
		return "", api.Errorf(http.StatusForbidden, "the provider did not sign you in, and said %.60q", answer.Get("error"))
	}
	person, err := k.Provider.Finish(context.Background(), begun, answer.Get("code"))
	if err != nil {
		// Only an admin can repair most of these faults, so they are logged. refuseSignIn logs those with status 503.
		if problems.Of(err).Status != http.StatusServiceUnavailable {
			k.Logger.Warn(signInFailed, "cause", err)
		}
		return "", err
	}
	if person.Role != "" {
		return k.beginProviderSession(ctx, accounts.Person{Login: person.Login, Name: person.Name, Role: person.Role, Groups: person.Groups})
	}
	within, cancel := context.WithTimeout(context.Background(), admission.CallTimeout)
	defer cancel()
	if err := k.Accounts.Dismiss(within, person.Login); err != nil {
		return "", err
	}
	return "", api.Errorf(http.StatusForbidden, "you have no role here: %s; ask an admin for one", person.WhyNot)
}

// beginProviderSession has the sign-in of a person admitted as a write, and returns the secret of their new session.
func (k *Console) beginProviderSession(ctx *fasthttp.RequestCtx, person accounts.Person) (secret string, err error) {
	identify := func(context.Context) (access.User, error) { return k.Accounts.CallerFor(person), nil }
	request := admission.Request{HTTP: ctx, Work: admission.Writing, Identify: identify}
	err = k.Gate.Serve(request, func(c admission.Call) error {
		return k.limitSignIns(c, func() (err error) {
			if err := k.endReplacedSession(c); err != nil {
				return err
			}
			secret, err = k.Accounts.SignIn(c.Ctx, person, k.browserOf(ctx))
			return err
		})
	})
	return secret, err
}

func (k *Console) refuseSignIn(ctx *fasthttp.RequestCtx, next string, err error) error {
	if problems.Of(err).Status == http.StatusServiceUnavailable {
		k.Logger.Warn(signInFailed, "cause", err)
	}
	typed := formOf(&fasthttp.Args{})
	typed.Set("next", next)
	typed.fail(err)
	return k.sendSignIn(ctx, typed)
}
