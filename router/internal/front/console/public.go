package console

import (
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/front/admission"
)

// Front answers with the page on which anyone can shorten a link.
func (k *Console) Front(ctx *fasthttp.RequestCtx) {
	setSecurityHeaders(ctx)
	sendFront(ctx, formOf(ctx.QueryArgs()), nil)
}

func (k *Console) shortenInPublic(ctx *fasthttp.RequestCtx) error {
	if !k.Gate.Public {
		return errNoPage
	}
	typed := formOf(ctx.PostArgs())
	var made *api.Link
	typed.fail(k.Gate.Serve(admission.Request{HTTP: ctx, Work: admission.Creating}, func(c admission.Call) error {
		// Reuse is set so that reloading the page does not create a second link.
		link, _, err := k.Links.Create(c.Ctx, c.Caller, api.NewLink{LongURL: typed.Get("long_url"), Reuse: true}, "")
		if err == nil {
			made = &link
			typed.Del("long_url")
		}
		return err
	}))
	sendFront(ctx, typed, made)
	return nil
}

func sendFront(ctx *fasthttp.RequestCtx, typed *form, made *api.Link) {
	send(ctx, typed.status(), "front", view[*api.Link]{frame: frame{Title: "Shorten a link", Form: typed}, Page: made})
}
