package rest

import (
	"errors"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/stats"
)

var statsParameters = []string{"from", "to", "interval", "tz", "top", "compare", "format"}

func (a *API) linkStats(c call) error {
	return a.respondStats(c, api.StatsQuery{Key: c.key()})
}

func (a *API) allStats(c call) error {
	patience, err := c.patience()
	if err != nil {
		return err
	}
	return a.respondStats(c, api.StatsQuery{Filter: c.filter(), GroupBy: c.parameter("group_by"), Patience: patience})
}

// respondStats completes the query from the request's parameters, and answers with the statistics as JSON or CSV.
func (a *API) respondStats(c call, query api.StatsQuery) (err error) {
	query.From = c.parameter("from")
	query.To = c.parameter("to")
	query.Interval = c.parameter("interval")
	query.TimeZone = c.parameter("tz")
	query.Compare = c.parameter("compare")
	query.Top, err = c.count("top", stats.MaxTop)
	if err != nil {
		return err
	}
	asCSV, err := c.wantsCSV()
	if err != nil {
		return err
	}
	result, err := a.Stats.Get(c.Ctx, c.Caller, query)
	if err != nil || !asCSV {
		return respondReport(c, result, err)
	}
	return reply.Clicks(c.HTTP, result)
}

// wantsCSV reports whether the parameter format, or else the Accept header, asks for CSV.
func (c call) wantsCSV() (bool, error) {
	format := strings.ToLower(c.parameter("format"))
	if format != "" && format != "json" && format != "csv" {
		return false, api.FieldErrorf(http.StatusBadRequest, "format", "must be json or csv")
	}
	return format == "csv" || format == "" && strings.HasPrefix(c.header("Accept"), "text/csv"), nil
}

// patience reads the parameters wait and resume.
func (c call) patience() (api.Patience, error) {
	wait, err := c.count("wait", api.MaxWaitSeconds)
	return api.Patience{Wait: wait, Resume: c.parameter("resume")}, err
}

// respondReport is respond for a report, which gets 202 while it is unfinished.
func respondReport[T any](c call, report T, err error) error {
	unfinished, isUnfinished := errors.AsType[*api.Unfinished](err)
	if isUnfinished {
		return respond(c, http.StatusAccepted, unfinished, nil)
	}
	return respond(c, http.StatusOK, report, err)
}
