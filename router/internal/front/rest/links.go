package rest

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/qr"
	"shortring/router/internal/service/links"
)

func (a *API) createLink(c call) error {
	request, err := readQuickly(c.body(), api.ReadUsualNewLink)
	if err != nil {
		return err
	}
	link, reused, err := a.Links.Create(c.Ctx, c.Caller, request, c.header("Idempotency-Key"))
	if reused {
		return respondLink(c, http.StatusOK, link, err)
	}
	return respondLink(c, http.StatusCreated, link, err)
}

func (a *API) listLinks(c call) (err error) {
	query := api.LinkQuery{Filter: c.filter(), TimeZone: c.parameter("tz"), Sort: c.parameter("sort"), Cursor: c.parameter("cursor")}
	query.Limit, err = c.count("limit", links.MaxPageSize)
	if err != nil {
		return err
	}
	query.Wait, err = c.count("wait", api.MaxWaitSeconds)
	if err != nil {
		return err
	}
	page, err := a.Links.List(c.Ctx, c.Caller, query)
	return respond(c, http.StatusOK, page, err)
}

func (a *API) getLink(c call) error {
	link, err := a.Links.Get(c.Ctx, c.Caller, c.key())
	return respondLink(c, http.StatusOK, link, err)
}

func (a *API) linkQR(c call) error {
	link, err := a.Links.Get(c.Ctx, c.Caller, c.key())
	if err != nil {
		return err
	}
	return qr.Send(c.HTTP, link, c.parameter("format"), c.parameter("size"))
}

func (a *API) editLink(c call) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	edit, err := readBody[api.LinkEdit](c)
	problem, _ := errors.AsType[*api.Problem](err)
	keyFields := []string{"key", "new_key", "alias", "custom_alias", "domain"}
	if problem != nil && slices.Contains(keyFields, problem.Field) {
		return api.FieldErrorf(http.StatusBadRequest, problem.Field, "cannot be edited: a key never changes, so create another link")
	}
	if err != nil {
		return err
	}
	link, err := a.Links.Edit(c.Ctx, c.Caller, target, edit)
	return respondLink(c, http.StatusOK, link, err)
}

func (a *API) deleteLink(c call) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	return respondEmpty(c, a.Links.Delete(c.Ctx, c.Caller, target))
}

func (a *API) restoreLink(c call) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	link, err := a.Links.Restore(c.Ctx, c.Caller, target)
	return respondLink(c, http.StatusOK, link, err)
}

func (a *API) eraseLink(c call) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	return respondEmpty(c, a.Links.Erase(c.Ctx, c.Caller, target))
}

// respondLink is like respond, and also sends the link's revision as the ETag.
func respondLink(c call, status int, link api.Link, err error) error {
	if err == nil {
		c.HTTP.Response.Header.Set("ETag", `"`+strconv.FormatUint(link.Revision, 10)+`"`)
		reply.Link(c.HTTP, status, &link)
	}
	return err
}

// key returns the key in the path, where "!" stands for "/".
func (c call) key() string {
	return strings.ReplaceAll(c.pathPart("key"), "!", "/")
}

// target returns the key in the path, and the revision that the If-Match header requires, if any.
func (c call) target() (links.Target, error) {
	target := links.Target{Key: c.key()}
	// An empty If-Match header is refused below, not treated as absent. Its sender wanted a conditional write, so it
	// must not overwrite whatever is stored.
	tags := c.HTTP.Request.Header.PeekAll("If-Match")
	if len(tags) == 0 || string(tags[0]) == "*" {
		return target, nil
	}
	// A proxy that compresses replies marks their ETags as weak, with "W/", so that mark is ignored.
	tag := strings.Trim(strings.TrimPrefix(string(tags[0]), "W/"), `"`)
	target.Revision, _ = strconv.ParseUint(tag, 10, 64)
	if target.Revision == 0 {
		return target, api.FieldErrorf(http.StatusBadRequest, "If-Match", `must be one revision, such as "3"`)
	}
	return target, nil
}
