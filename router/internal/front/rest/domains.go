package rest

import (
	"net/http"

	"shortring/internal/api"
)

func (a *API) listDomains(c call) error {
	return respond(c, http.StatusOK, a.Domains.List(c.Caller), nil)
}

func (a *API) addDomain(c call) error {
	request, err := readBody[api.NewDomain](c)
	if err != nil {
		return err
	}
	domain, err := a.Domains.Add(c.Ctx, c.Caller, request)
	return respond(c, http.StatusCreated, domain, err)
}

func (a *API) editDomain(c call) error {
	fields, err := readBody[api.DomainFields](c)
	if err != nil {
		return err
	}
	domain, err := a.Domains.Edit(c.Ctx, c.Caller, c.pathPart("name"), fields)
	return respond(c, http.StatusOK, domain, err)
}

func (a *API) removeDomain(c call) error {
	return respondEmpty(c, a.Domains.Remove(c.Ctx, c.Caller, c.pathPart("name")))
}

func (a *API) loosenDomain(c call) error {
	step, err := readStep(c)
	if err != nil {
		return err
	}
	progress, err := a.Domains.Loosen(c.Ctx, c.Caller, c.pathPart("name"), step.Cursor)
	return respond(c, http.StatusOK, progress, err)
}
