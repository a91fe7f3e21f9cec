package rest

import (
	"encoding/json"
	"net/http"
	"strconv"

	"shortring/internal/api"
	"shortring/router/internal/service/links"
)

func (a *API) importLinks(c call) error {
	// Each row is decoded separately, so that a malformed row does not fail the others.
	request, err := decodeStrictly[api.Import[json.RawMessage]](c.body())
	if err != nil {
		return err
	}
	if err := c.chargeItems("links", len(request.Links)); err != nil {
		return err
	}
	rows := make([]links.Row, len(request.Links))
	for i, raw := range request.Links {
		rows[i].Link, rows[i].Err = readQuickly(raw, api.ReadUsualLinkData)
	}
	results, err := a.Imports.Import(c.Ctx, c.Caller, rows, request.ImportMode)
	return respond(c, http.StatusOK, results, err)
}

func (a *API) exportLinks(c call) (err error) {
	query := api.ExportQuery{Tag: c.parameter("tag"), Owner: c.parameter("owner"), Team: c.parameter("team"), Cursor: c.parameter("cursor")}
	if typed := c.parameter("tombstones"); typed != "" {
		query.Tombstones, err = strconv.ParseBool(typed)
		if err != nil {
			return api.FieldErrorf(http.StatusBadRequest, "tombstones", "must be true or false")
		}
	}
	page, err := a.Links.Export(c.Ctx, c.Caller, query)
	return respond(c, http.StatusOK, page, err)
}
