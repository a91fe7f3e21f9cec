package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/readings"
)

// HasLink reports whether a link, in any state, answers a path. The path is as the client sent it, without the first
// slash. If HasLink cannot tell, it answers the request with the reason and returns an error.
func (h *Handler) HasLink(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) (bool, error) {
	v := visit{ctx: ctx, domain: domain}
	typed := readings.Of(path)
	defer typed.Release()
	for reading := range typed.All {
		entry, _, err := h.linkOf(&v, reading)
		if err != nil {
			if !errors.Is(err, errRefused) {
				h.Pages.Send(ctx, reply.Unavailable)
			}
			return false, err
		}
		if entry != nil {
			return true, nil
		}
	}
	return false, nil
}
