package rest

import (
	"net/http"

	"shortring/router/internal/front/admission"
	"shortring/router/internal/service/links"
)

func (a *API) goLinkRoutes() []route {
	return []route{{method: "GET", path: "/links/{key}/similar", serve: a.similarLinks, cost: admission.Heavy}}
}

func (a *API) similarLinks(c call) error {
	similar, err := links.KeyFinder{Links: a.Links}.Similar(c.Ctx, c.Caller, c.key())
	return respond(c, http.StatusOK, similar, err)
}
