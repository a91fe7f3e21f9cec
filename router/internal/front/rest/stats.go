package rest

import (
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/stats"
)

var statsParameters = []string{"from", "to", "interval", "tz", "top", "format"}

func (a *API) linkStats(c call) error {
	return a.respondStats(c, api.StatsQuery{Key: c.key()})
}

func (a *API) allStats(c call) error {
	return a.respondStats(c, api.StatsQuery{Filter: api.LinkFilter{Tags: []string{c.parameter("tag")}, Owner: c.parameter("owner")}})
}

// respondStats completes the query from the request's parameters, and answers with the statistics as JSON or CSV.
func (a *API) respondStats(c call, query api.StatsQuery) (err error) {
	query.From = c.parameter("from")
	query.To = c.parameter("to")
	query.Interval = c.parameter("interval")
	query.TimeZone = c.parameter("tz")
	query.Top, err = c.count("top", stats.MaxTop)
	if err != nil {
		return err
	}
	format := strings.ToLower(c.parameter("format"))
	if format != "" && format != "json" && format != "csv" {
		return api.FieldErrorf(http.StatusBadRequest, "format", "must be json or csv")
	}
	result, err := a.Stats.Get(c.Ctx, c.Caller, query)
	asCSV := format == "csv" || format == "" && strings.HasPrefix(c.header("Accept"), "text/csv")
	if err != nil || !asCSV {
		return respond(c, http.StatusOK, result, err)
	}
	return reply.Clicks(c.HTTP, result)
}
