package redirect

import (
	"crypto/sha256"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/visit/cache"
)

// maxPasswordWait limits how long a password attempt waits for its turn. It is within the time that a stopping router
// gives to requests.
const maxPasswordWait = 20 * time.Second

const (
	// A preview of more than smallPreviewBytes takes long enough to make that it must wait for a turn.
	smallPreviewBytes = 2 << 10
	// previewCopies is how many times its text a preview takes in memory. A URL is escaped, shown twice, and copied as
	// the page grows.
	previewCopies = 24
)

// unlock reports whether the visitor has sent the link's password. If not, it has answered the visit.
func (h *Handler) unlock(ctx *fasthttp.RequestCtx, entry *cache.Entry) bool {
	if !ctx.IsPost() {
		h.Pages.AskPassword(ctx)
		return false
	}
	right, err := h.tryPassword(ctx, entry)
	switch {
	case errors.Is(err, errRefused):
	case errors.Is(err, password.ErrBusy):
		h.Pages.Send(ctx, reply.TooManyPasswords)
	case err != nil:
		h.Pages.Send(ctx, reply.Unavailable)
	case !right:
		h.Pages.RefusePassword(ctx)
	}
	return right
}

// tryPassword applies the rate limits to a password attempt, and reports whether the password is right. Only a wrong
// password stays counted against the limits.
func (h *Handler) tryPassword(ctx *fasthttp.RequestCtx, entry *cache.Entry) (bool, error) {
	who := h.Limiter.WhoSent(ctx)
	who.Link = entry.Key()
	trier := password.Visitor{Link: who.Link, Address: who.Address, Claimed: who.Claimed, Agent: sha256.Sum256(ctx.UserAgent())}
	deadline := time.Now().Add(maxPasswordWait)
	leave, err := h.passwordLines.Enter(trier, maxPasswordWait)
	if err != nil {
		return false, err
	}
	defer leave()

	try := h.Limiter.TryPassword(ctx, who, time.Until(deadline))
	if err := h.enforce(ctx, try.Verdict); err != nil {
		return false, err
	}
	if !h.Limiter.Sleep(try.Delay) {
		try.Refund()
		return false, password.ErrBusy
	}
	right, err := h.checkPassword(string(ctx.PostArgs().Peek("password")), entry.Options.Password, who, try.First)
	if right || err != nil {
		try.Refund()
	}
	return right, err
}

// checkPassword compares a typed password with the stored hash. A visitor who is not known to have guessed wrong may go
// ahead of others in the wait for the hasher.
func (h *Handler) checkPassword(typed, stored string, who limits.Who, first bool) (bool, error) {
	possible := typed != "" && link.CheckPassword(typed) == nil
	switch {
	case !possible:
		return false, nil
	case who.Shared:
		return h.Passwords.MatchesFirst(typed, stored, password.Origin{Range: limits.Site(who.Address), Link: who.Link})
	case first:
		return h.Passwords.MatchesFirst(typed, stored, password.Origin{Range: limits.Site(who.Address)})
	}
	return h.Passwords.Matches(typed, stored)
}

// preview shows where a link leads, unless the link has a password, max_clicks or confirm. A preview is not
// counted as a click.
func (h *Handler) preview(ctx *fasthttp.RequestCtx, entry *cache.Entry) {
	if entry.Options.Password != "" {
		h.Pages.Preview(ctx, api.Preview{PasswordProtected: true})
		return
	}
	var shown api.Preview
	plan := entry.Options
	if !plan.HasButton() { // Otherwise the destination could be had without the button, and without consuming a click.
		shown = api.Preview{LongURL: entry.Location, Host: link.HostOf(entry.Location), OtherURLs: plan.LiveOthers()}
	}
	bytes := previewBytes(shown)
	if bytes > smallPreviewBytes && h.Budget.AwaitRender(ctx, previewCopies*bytes) != nil {
		h.Pages.Send(ctx, reply.Unavailable)
		return
	}
	h.Pages.Preview(ctx, shown)
}

// previewBytes returns about how much of a preview's page comes from the link.
func previewBytes(shown api.Preview) int {
	const markupBytes = 128
	bytes := len(shown.LongURL)
	for _, other := range shown.OtherURLs {
		bytes += markupBytes + len(other)
	}
	return bytes
}
