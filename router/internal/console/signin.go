package console

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/gate"
	"shortring/router/internal/session"
)

const codeLifetime = time.Hour

// codes holds the one-time links that this router has made. It makes one at its start, if any.
type codes struct {
	unused sync.Map
}

type code struct {
	secret string
	ends   time.Time
}

// OneTimePath returns a path on this router that signs in, once and within an hour, with the token that has this secret.
func (k *Console) OneTimePath(secret string) string {
	text := rand.Text()
	k.codes.unused.Store(text, code{secret: secret, ends: k.Gate.Clock().Add(codeLifetime)})
	return address(signInPath, "code", text)
}

func (k *Console) showSignIn(ctx *fasthttp.RequestCtx) error {
	typed := formOf(ctx.QueryArgs())
	if typed.Has("code") && ctx.IsGet() {
		held, _ := k.codes.unused.LoadAndDelete(typed.Get("code"))
		if unused, _ := held.(code); k.Gate.Clock().Before(unused.ends) && k.begin(ctx, unused.secret, "") == nil {
			return nil
		}
		if _, signedIn := k.sessions.Get(ctx); signedIn {
			return goTo(ctx, linksPath)
		}
		typed.fail(api.Errorf(http.StatusForbidden, "that link has been used, or is over an hour old; sign in with a token"))
	}
	return k.sendSignIn(ctx, typed)
}

func (k *Console) sendSignIn(ctx *fasthttp.RequestCtx, typed *form) error {
	typed.Set("token", "") // a page never holds one
	send(ctx, typed.status(), "sign-in", view[struct{}]{frame: frame{Title: "Sign in", Form: typed, Done: done[typed.Get("done")]}})
	return nil
}

func (k *Console) signIn(ctx *fasthttp.RequestCtx) error {
	typed := formOf(ctx.PostArgs())
	err := k.begin(ctx, strings.TrimSpace(typed.Get("token")), typed.Get("next"))
	if err == nil {
		return nil
	}
	if gate.ProblemOf(err).Status == http.StatusUnauthorized {
		err = api.FieldErrorf(http.StatusForbidden, "token", "is unknown, or has been revoked")
	}
	typed.fail(err)
	return k.sendSignIn(ctx, typed)
}

// begin signs in with a token, if it is good, and goes on to a page of the console.
func (k *Console) begin(ctx *fasthttp.RequestCtx, secret, next string) error {
	return k.Gate.Serve(gate.Request{HTTP: ctx, Work: gate.Reading, Identify: k.Gate.Bearer(secret)}, func(c gate.Call) error {
		k.sessions.Set(ctx, session.New(secret), secure(c))
		return goTo(ctx, ownPage(next))
	})
}

// ownPage returns the path if it is the console's, and otherwise its first page.
func ownPage(path string) string {
	if !strings.HasPrefix(path, "/admin/") || strings.Contains(path, "..") || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return linksPath
	}
	return path
}

// secure reports whether the browser came over https. A false claim only costs the claimant their cookie.
func secure(c gate.Call) bool {
	header := &c.HTTP.Request.Header
	return c.HTTP.IsTLS() || string(header.Peek("X-Forwarded-Proto")) == "https" || strings.HasPrefix(string(header.Peek("Origin")), "https:") ||
		strings.HasPrefix(c.Caller.Site.ShortURL(""), "https://"+string(c.HTTP.Host())+"/")
}

func (k *Console) signOut(ctx *fasthttp.RequestCtx) error {
	k.sessions.Clear(ctx)
	return goTo(ctx, address(signInPath, "done", "out"))
}
