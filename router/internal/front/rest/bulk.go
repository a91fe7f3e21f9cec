package rest

import (
	"encoding/json"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/problems"
)

const bulkPath = "/links/bulk"

// LargeBody tells admission how to recognize and authenticate the bulk calls, whose bodies may be over the usual limit.
func (a *API) LargeBody() admission.LargeBody {
	return admission.LargeBody{
		MaxBytes: api.MaxBulkBytes + maxBodyBytes, TooLarge: admission.ErrBodyTooLarge,
		Identify: a.identify, Refuse: reply.Problem,
		Matches: func(path string, _ int) bool {
			return strings.HasPrefix(path, basePath+bulkPath)
		},
	}
}

func (a *API) createLinks(c call) error {
	// Each link is decoded separately, so that a malformed link does not fail the others.
	request, err := decodeStrictly[api.BulkCreate[json.RawMessage]](c.body())
	if err != nil {
		return err
	}
	if err := c.chargeItems("links", len(request.Links)); err != nil {
		return err
	}
	wanted := make([]links.Wanted, len(request.Links))
	for i, raw := range request.Links {
		wanted[i].Link, wanted[i].Err = readQuickly(raw, api.ReadUsualNewLink)
	}
	outcomes, err := a.Links.CreateAll(c.Ctx, c.Caller, wanted, c.header("Idempotency-Key"))
	return respondAll(c, http.StatusCreated, outcomes, err)
}

func (a *API) editLinks(c call) error {
	edit, err := readBody[api.BulkEdit](c)
	if err != nil {
		return err
	}
	if err := c.chargeItems("keys", len(edit.Keys)); err != nil {
		return err
	}
	outcomes, err := a.Links.EditAll(c.Ctx, c.Caller, edit)
	return respondAll(c, http.StatusOK, outcomes, err)
}

func (a *API) deleteLinks(c call) error {
	request, err := readBody[api.BulkDelete](c)
	if err != nil {
		return err
	}
	if err := c.chargeItems("keys", len(request.Keys)); err != nil {
		return err
	}
	outcomes, err := a.Links.DeleteAll(c.Ctx, c.Caller.On(request.Domain), request.Keys)
	return respondAll(c, http.StatusNoContent, outcomes, err)
}

// chargeItems validates the number of items in a bulk call, and counts each item as one request against the rate
// limits.
func (c call) chargeItems(field string, count int) error {
	if count < 1 || count > api.MaxBulkItems {
		return api.FieldErrorf(http.StatusBadRequest, field, "has %d items, and must have from 1 to %d", count, api.MaxBulkItems)
	}
	return c.Charge(count)
}

// respondAll answers a bulk call with 200, and gives each item the status that a call for that item alone would have
// had. If err is not nil, it returns err and sends nothing.
func respondAll(c call, success int, outcomes []links.Outcome, err error) error {
	if err != nil {
		return err
	}
	results := make([]api.BulkResult, len(outcomes))
	for i := range outcomes {
		outcome := &outcomes[i]
		switch {
		case outcome.Err != nil:
			problem := problems.Of(outcome.Err)
			results[i] = api.BulkResult{Status: problem.Status, Error: problem}
		case outcome.Reused:
			results[i] = api.BulkResult{Status: http.StatusOK, Link: &outcome.Link}
		case success == http.StatusNoContent:
			results[i].Status = success
		default:
			results[i] = api.BulkResult{Status: success, Link: &outcome.Link}
		}
	}
	reply.BulkResults(c.HTTP, results)
	return nil
}
