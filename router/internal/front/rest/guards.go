package rest

import (
	"net/http"

	"shortring/internal/api"
	"shortring/router/internal/service/auditlog"
)

func (a *API) listLimits(c call) error {
	all, err := a.Limits.List(c.Caller.User)
	return respond(c, http.StatusOK, all, err)
}

func (a *API) setLimit(c call) error {
	fields, err := readBody[api.LimitFields](c)
	if err != nil {
		return err
	}
	limit, err := a.Limits.Set(c.Ctx, c.Caller.User, c.pathPart("name"), fields)
	return respond(c, http.StatusOK, limit, err)
}

func (a *API) removeLimit(c call) error {
	return respondEmpty(c, a.Limits.Remove(c.Ctx, c.Caller.User, c.pathPart("name")))
}

func (a *API) listAudit(c call) (err error) {
	query := api.AuditQuery{
		User: c.parameter("user"), Kind: c.parameter("kind"), Action: c.parameter("action"), Subject: c.parameter("subject"),
		From: c.parameter("from"), To: c.parameter("to"), Cursor: c.parameter("cursor"),
	}
	query.Limit, err = c.count("limit", auditlog.MaxPageSize)
	if err != nil {
		return err
	}
	page, err := a.AuditLog.List(c.Ctx, c.Caller.User, query)
	return respond(c, http.StatusOK, page, err)
}

func (a *API) eraseUser(c call) error {
	step, err := readStep(c)
	if err != nil {
		return err
	}
	progress, err := a.Steps.EraseUser(c.Ctx, c.Caller, c.pathPart("user"), step.Cursor)
	return respond(c, http.StatusOK, progress, err)
}
