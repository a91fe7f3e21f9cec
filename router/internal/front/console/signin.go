package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/session"
	"shortring/router/internal/service/problems"
)

const codeLifetime = time.Hour

// codes holds the codes of this router's unused one-time sign-in links. A router makes at most one, when it starts.
type codes struct {
	unused sync.Map
}

type code struct {
	secret string
	ends   time.Time
}

// OneTimePath returns the path of a sign-in link for the token that has this secret. The link works once, within an
// hour, and only on this router.
func (k *Console) OneTimePath(secret string) string {
	text := rand.Text()
	k.codes.unused.Store(text, code{secret: secret, ends: k.Gate.Clock().Add(codeLifetime)})
	return k.Gate.Site.BasePath() + address(signInPath, "code", text)
}

func (k *Console) showSignIn(ctx *fasthttp.RequestCtx) error {
	typed := formOf(ctx.QueryArgs())
	if typed.Has("code") && ctx.IsGet() {
		held, _ := k.codes.unused.LoadAndDelete(typed.Get("code"))
		unused, _ := held.(code)
		if !k.Gate.Clock().Before(unused.ends) {
			// No token has this secret, so admission refuses it and counts a failed sign-in.
			unused.secret = rand.Text()
		}
		err := k.beginSession(ctx, unused.secret, "")
		if err == nil {
			return nil
		}
		status := problems.Of(err).Status
		if held != nil && (status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests) {
			// The session could not be stored, or a limit refused it, so the link may be tried again.
			k.codes.unused.Store(typed.Get("code"), held)
			typed.fail(err)
			return k.sendSignIn(ctx, typed)
		}
		if _, signedIn := k.sessions.Get(ctx); signedIn {
			return redirect(ctx, linksPath)
		}
		typed.fail(api.Errorf(http.StatusForbidden, "that link has been used, or is over an hour old; sign in with a token"))
	}
	return k.sendSignIn(ctx, typed)
}

type signInPage struct{ HasProvider bool }

func (k *Console) sendSignIn(ctx *fasthttp.RequestCtx, typed *form) error {
	typed.forgetSecrets()
	send(ctx, typed.status(), "sign-in", view[signInPage]{
		frame: frame{Title: "Sign in", Form: typed, Done: done[typed.Get("done")]}, Page: signInPage{HasProvider: k.Provider != nil},
	})
	return nil
}

func (k *Console) signIn(ctx *fasthttp.RequestCtx) (err error) {
	typed := formOf(ctx.PostArgs())
	if typed.Has("password") && typed.Get("token") == "" {
		err = passwordPages{k}.signIn(ctx, typed)
	} else {
		err = k.beginSession(ctx, strings.TrimSpace(typed.Get("token")), typed.Get("next"))
	}
	if err == nil {
		return nil
	}
	if problems.Of(err).Status == http.StatusUnauthorized {
		err = api.FieldErrorf(http.StatusForbidden, "token", "is unknown, has expired or has been revoked")
	}
	typed.fail(err)
	return k.sendSignIn(ctx, typed)
}

// beginSession starts a session if the token is valid, and redirects to the page of the console that next names.
func (k *Console) beginSession(ctx *fasthttp.RequestCtx, tokenSecret, next string) error {
	request := admission.Request{HTTP: ctx, Work: admission.Writing, Identify: k.Gate.Bearer(tokenSecret)}
	return serveSignIn(k, request, k.safeNextPage(next), func(c admission.Call) (string, error) {
		return k.Accounts.BeginSession(c.Ctx, c.Caller.User, k.browserOf(ctx))
	})
}

// serveSignIn has a sign-in admitted, gives the browser the session whose secret begin returns, and redirects to a page.
func serveSignIn(k *Console, request admission.Request, next string, begin func(admission.Call) (string, error)) error {
	return k.Gate.Serve(request, func(c admission.Call) error {
		return k.limitSignIns(c, func() error {
			if err := k.endReplacedSession(c); err != nil {
				return err
			}
			secret, err := begin(c)
			if err != nil {
				return err
			}
			k.sessions.Set(c.HTTP, session.New(secret), k.secure(c.HTTP))
			return redirect(c.HTTP, next)
		})
	})
}

// endReplacedSession ends the session that the browser already has, if any. A sign-in overwrites the cookie, so Sign
// out could not end that session afterwards.
func (k *Console) endReplacedSession(c admission.Call) error {
	replaced, _ := k.sessions.Get(c.HTTP)
	if replaced.Secret == "" {
		return nil
	}
	return k.Accounts.SignOut(c.Ctx, replaced.Secret)
}

// browserOf returns a short name for the request's browser, such as "Firefox on Linux", or "" if it is not recognized.
// The name is made of the parser's own words, so it holds nothing that the client chose freely.
func (k *Console) browserOf(ctx *fasthttp.RequestCtx) string {
	agent := k.Agents.Classify(visitor.AgentOf(&ctx.Request.Header))
	if agent.Browser == "" || agent.System == "" {
		return agent.Browser
	}
	return agent.Browser + " on " + agent.System
}

// signOut ends the session on every router. If that fails, it keeps the cookie, so that the browser can try again.
func (k *Console) signOut(ctx *fasthttp.RequestCtx) error {
	current, found := k.sessions.Get(ctx)
	if found && !hasCSRFToken(formOf(ctx.PostArgs()), current) {
		return errCrossSite
	}
	// A router that has no catalog cannot open the cookie, and so cannot know that there is no session to end.
	if current.Secret != "" || k.Accounts.Catalog.Current() == nil {
		within, cancel := context.WithTimeout(context.Background(), admission.CallTimeout)
		defer cancel()
		if err := k.Accounts.SignOut(within, current.Secret); err != nil {
			return api.Errorf(http.StatusServiceUnavailable,
				"your session has not ended, because the sign-out could not be stored: %v", err)
		}
	}
	k.sessions.Clear(ctx)
	return redirect(ctx, address(signInPath, "done", "out"))
}

// signInRoutes returns the routes by which people set a first password, and sign in and out. They are keyed by method
// and path, and need no session.
func (k *Console) signInRoutes() map[string]func(*fasthttp.RequestCtx) error {
	return map[string]func(*fasthttp.RequestCtx) error{
		"GET " + signInPath: k.showSignIn, "POST " + signInPath: k.signIn, "POST " + signOutPath: k.signOut,
		"GET " + api.InvitationPath: passwordPages{k}.showInvitation, "POST " + api.InvitationPath: passwordPages{k}.accept,
	}
}
