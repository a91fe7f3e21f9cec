package rest

import (
	"net/http"

	"shortring/internal/api"
	"shortring/router/internal/service/links"
)

func (a *API) historyRoutes() []route {
	return []route{
		{method: "GET", path: "/links/{key}/history", serve: a.linkHistory, parameters: []string{"limit", "cursor"}},
		{method: "POST", path: "/links/{key}/revert", serve: a.revertLink},
		{method: "POST", path: "/links/{key}/reclaim", serve: a.reclaimLink},
	}
}

func (a *API) linkHistory(c call) error {
	limit, err := c.count("limit", links.MaxHistoryPage)
	if err != nil {
		return err
	}
	page, err := a.Histories.History(c.Ctx, c.Caller, c.key(), limit, c.parameter("cursor"))
	return respond(c, http.StatusOK, page, err)
}

func (a *API) revertLink(c call) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	to, err := readBody[api.Revert](c)
	if err != nil {
		return err
	}
	link, err := a.Histories.Revert(c.Ctx, c.Caller, target, to)
	return respondLink(c, http.StatusOK, link, err)
}

func (a *API) reclaimLink(c call) error {
	request, err := readBody[api.NewLink](c)
	if err != nil {
		return err
	}
	link, err := a.Histories.Reclaim(c.Ctx, c.Caller, c.key(), request, c.header("Idempotency-Key"))
	return respondLink(c, http.StatusCreated, link, err)
}
