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

// maxPasswordWait bounds how long a try waits for its turn. It is within the time that a stop gives requests.
const maxPasswordWait = 20 * time.Second

const (
	// A preview of more than smallPreviewBytes takes long enough to make that it must wait for a turn.
	smallPreviewBytes = 2 << 10
	// previewCopies allows for a URL that is escaped, shown twice, and copied as the page grows.
	previewCopies = 24
)

// unlock reports whether the visitor has sent the link's password, and otherwise answers them.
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

// tryPassword holds a try to the limits, and reports whether it is right. Only a wrong guess stays counted.
func (h *Handler) tryPassword(ctx *fasthttp.RequestCtx, entry *cache.Entry) (bool, error) {
	who := h.Limiter.WhoSent(ctx)
	who.Link = entry.Key()
	trier := password.Trier{Link: who.Link, Address: who.Address, Claimed: who.Claimed, Agent: sha256.Sum256(ctx.UserAgent())}
	deadline := time.Now().Add(maxPasswordWait)
	leave, err := h.passwordLines.Enter(trier, maxPasswordWait)
	if err != nil {
		return false, err
	}
	defer leave()

	try := h.Limiter.TryPassword(ctx, who, time.Until(deadline))
	if err := h.obey(ctx, try.Verdict); err != nil {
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

// preview shows where a link leads, unless that is its secret. It is no click.
func (h *Handler) preview(ctx *fasthttp.RequestCtx, entry *cache.Entry) {
	if entry.Options.Password != "" {
		h.Pages.Preview(ctx, api.Preview{PasswordProtected: true})
		return
	}
	var shown api.Preview
	if plan := entry.Options; plan.MaxClicks == 0 { // or it could be had without spending a click
		shown = api.Preview{LongURL: entry.Location, Host: link.HostOf(entry.Location), OtherURLs: plan.Others[:len(plan.Rules)]}
	}
	if bytes := previewBytes(shown); bytes > smallPreviewBytes && h.Budget.AwaitRender(ctx, previewCopies*bytes) != nil {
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
