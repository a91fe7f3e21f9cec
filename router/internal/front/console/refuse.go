package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

type problemPage struct {
	*api.Problem
	// Typed is the refused form, or nil if the user had not filled one in. Path is where the form can be sent again.
	Typed *form
	Path  string
	// SignedOut is true if the user must sign in before sending the form again.
	SignedOut bool
	// SignOutFailed is true if the page must offer the button Sign out again.
	SignOutFailed bool
	// ReloadAfter, unless it is 0, is after how many seconds the browser asks again by itself.
	ReloadAfter int
	// Reclaim, unless it is empty, is where the user can reclaim the erased alias that they asked for.
	Reclaim string
}

var (
	errSignedOut   = api.Errorf(http.StatusForbidden, "you are signed out, so nothing was saved")
	errOtherSignIn = api.Errorf(http.StatusForbidden,
		"that form is from before you last signed in, so nothing was saved; check it, and send it again")
)

// refuse responds to an error that no page has shown itself. It sends the error page, which offers to send a filled-in
// form again. A signed-out user with no such form is redirected to the sign-in page instead.
func (k *Console) refuse(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	// Serve sets these headers too, but an upload that is too large never reaches Serve.
	setSecurityHeaders(ctx)
	page := problemPage{Problem: problem, Typed: k.filledForm(ctx), Path: string(ctx.URI().RequestURI())}
	current, _ := k.sessions.Get(ctx)
	page.Reclaim = historyPages{k.Services}.reclaimOffer(ctx, current.Secret, problem)
	switch {
	case problem.Status == http.StatusUnauthorized && page.Typed == nil:
		k.sessions.Clear(ctx)
		redirectToSignIn(ctx)
		return
	case problem.Status == http.StatusUnauthorized:
		k.sessions.Clear(ctx)
		page.Problem = errSignedOut
		page.SignedOut = true
	case problem.Status == http.StatusTooManyRequests:
		page.ReloadAfter = secondsToResume(ctx)
	case problem == errCrossSite && page.Typed != nil:
		page.Problem = errOtherSignIn
	case problem.Status == http.StatusServiceUnavailable && string(ctx.Path()) == signOutPath:
		page.SignOutFailed = true
		// A router that has no catalog cannot read the CSRF token from the cookie, so the button has the posted one.
		current.CSRFToken = fmt.Sprintf("%.64s", ctx.PostArgs().Peek("guard"))
	}
	send(ctx, page.Status, "problem", view[problemPage]{frame: frame{Title: page.Title, CSRFToken: current.CSRFToken}, Page: page})
}

func redirectToSignIn(ctx *fasthttp.RequestCtx) {
	next := ""
	if ctx.IsGet() {
		next = string(ctx.URI().RequestURI())
	}
	_ = redirect(ctx, address(signInPath, "next", next))
}

// filledForm returns the posted form if it edits or creates something, and otherwise nil. The browser's headers must
// show that the form came from a page of the console. Otherwise another site could make the error page offer that
// site's form with this session's CSRF token.
func (k *Console) filledForm(ctx *fasthttp.RequestCtx) *form {
	header := &ctx.Request.Header
	hasSiteHeader := len(header.Peek("Sec-Fetch-Site")) > 0 || len(header.Peek("Origin")) > 0
	if !ctx.IsPost() || !hasSiteHeader || k.crossSite(ctx) || string(ctx.Path()) == importPath {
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
	// No form of the console has this many fields. Without the limit, anyone could make the router render a huge page.
	if fields > maxParts {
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
