package console

import (
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

type problemPage struct {
	*api.Problem
	// Typed is the form that was refused, if someone had filled it in, and Path is where to send it again.
	Typed *form
	Path  string
	// SignedOut says that they must sign in first.
	SignedOut bool
}

var (
	errSignedOut   = api.Errorf(http.StatusForbidden, "you are signed out, so nothing was saved")
	errOtherSignIn = api.Errorf(http.StatusForbidden, "that form is from before you last signed in, so nothing was saved; check it, and send it again")
)

// refuse answers an error that no page has shown beside its field.
func (k *Console) refuse(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	protect(ctx) // an upload that is too large never gets to Serve
	page := problemPage{Problem: problem, Typed: filledForm(ctx), Path: string(ctx.URI().RequestURI())}
	current, _ := k.sessions.Get(ctx)
	switch {
	case problem.Status == http.StatusUnauthorized && page.Typed == nil:
		k.sessions.Clear(ctx)
		goToSignIn(ctx)
		return
	case problem.Status == http.StatusUnauthorized:
		k.sessions.Clear(ctx)
		page.Problem, page.SignedOut = errSignedOut, true
	case problem == errCrossSite && page.Typed != nil:
		page.Problem = errOtherSignIn
	}
	send(ctx, page.Status, "problem", view[problemPage]{frame: frame{Title: page.Title, Guard: current.Guard}, Page: page})
}

func goToSignIn(ctx *fasthttp.RequestCtx) {
	next := ""
	if ctx.IsGet() {
		next = string(ctx.URI().RequestURI())
	}
	_ = goTo(ctx, address(signInPath, "next", next))
}

// filledForm returns the posted form if it edits or makes something, and otherwise nil. The browser must vouch
// that it came from a page of ours, or another site could have us offer its form with this session's guard.
func filledForm(ctx *fasthttp.RequestCtx) *form {
	header := &ctx.Request.Header
	vouched := len(header.Peek("Sec-Fetch-Site")) > 0 || len(header.Peek("Origin")) > 0
	if !ctx.IsPost() || !vouched || crossSite(ctx) || string(ctx.Path()) == importPath {
		return nil
	}
	typed := postedForm(ctx)
	if !typed.Has("shown") && !typed.Has("once") {
		return nil
	}
	fields := 0
	for _, values := range typed.Values {
		fields += len(values)
	}
	if fields > maxParts { // no form of ours has so many, and anyone could have us render a huge page
		return nil
	}
	return typed
}

// Readable reports whether a posted field holds something that a person typed or chose, and may want to copy.
func (f field) Readable() bool {
	switch f.Name {
	case "shown", "once", "zone", "prefilled", "confirmed", "password":
		return false
	}
	return f.Value != "" && !strings.HasPrefix(f.Name, "keep_")
}
