package rest

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/stats"
)

func (a *API) listTags(c call) error {
	limit, limitErr := c.count("limit", stats.MaxTagsPerPage)
	patience, patienceErr := c.patience()
	asCSV, formatErr := c.wantsCSV()
	if err := cmp.Or(limitErr, patienceErr, formatErr); err != nil {
		return err
	}
	if asCSV {
		limit = cmp.Or(limit, stats.MaxTagsPerPage)
	}
	page, err := a.Stats.ListTags(c.Ctx, c.Caller, api.TagQuery{
		Prefix: c.parameter("prefix"), Owner: c.parameter("owner"), Team: c.parameter("team"),
		Limit: limit, Cursor: c.parameter("cursor"), Patience: patience,
	})
	if err != nil || !asCSV {
		return respondReport(c, page, err)
	}
	return respondTagsCSV(c, page)
}

// respondTagsCSV answers with a page of tags as CSV. A table has no place for the cursor, so that goes in a header. Nor
// has it one for missing prefixes, so a page that lacks some is refused.
func respondTagsCSV(c call, page api.TagPage) error {
	if len(page.MissingPrefixes) > 0 {
		return api.Errorf(http.StatusServiceUnavailable, "these prefixes did not answer: %s; format=json gives the tags of the others",
			strings.Join(page.MissingPrefixes, " "))
	}
	var table bytes.Buffer
	if err := page.WriteCSV(&table); err != nil {
		return err
	}
	if page.NextCursor != nil {
		c.HTTP.Response.Header.Set("Next-Cursor", *page.NextCursor)
	}
	c.HTTP.Response.Header.Set("Content-Disposition", `attachment; filename="tags.csv"`)
	reply.Bytes(c.HTTP, http.StatusOK, "text/csv; charset=utf-8", table.Bytes())
	return nil
}

func (a *API) renameTags(c call) error {
	request, err := readBody[api.TagRename](c)
	if err != nil {
		return err
	}
	progress, err := a.Steps.RenameTags(c.Ctx, c.Caller, request)
	return respond(c, http.StatusOK, progress, err)
}
