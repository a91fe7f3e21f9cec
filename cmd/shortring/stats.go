package main

import (
	"context"
	"errors"

	"shortring/internal/api"
)

// defaultTop is how many names each breakdown has, so that all fit a terminal. A report with groups leaves the number
// to the router, since it is also that of the groups.
const defaultTop = 5

// rangeFlags holds the flags that select the time range of the statistics, and how they are printed.
type rangeFlags struct {
	From     string `placeholder:"TIME" help:"The first day, or a time. By default 30 days, 24 hours or 12 months before the end."`
	To       string `placeholder:"TIME" help:"The last day, or a time. By default now."`
	Interval string `placeholder:"UNIT" suggest:"hour,day,month" help:"hour, day (the default) or month."`
	TZ       string `placeholder:"ZONE" help:"Where days begin, such as Europe/Berlin. By default UTC."`
	Top      count  `placeholder:"N" help:"How many countries, referrers and so on to name (default: 5), and how many groups (default: 100)."`
	Compare  string `placeholder:"previous" suggest:"previous" help:"Also count the range of the same length before this one."`
	CSV      bool   `help:"Print a table for a spreadsheet."`
}

type linkStats struct {
	keyArgument
	rangeFlags
}

func (c *linkStats) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.key() == "" {
		// A query with an empty key would return the clicks of all links.
		return errors.New("the key is empty; for all links, run: shortring stats")
	}
	return c.print(ctx, c.on(client), out, api.StatsQuery{Key: c.key()})
}

type statsCommand struct {
	linkClientFlags
	rangeFlags  `envprefix:"stats_"`
	filterFlags `envprefix:"stats_"`
	State       string `envprefix:"stats_" suggest:"active,expired,disabled" help:"Only links that are now active, expired or disabled."`
	GroupBy     string `envprefix:"stats_" placeholder:"FIELD" suggest:"link,tag,owner,team,domain,utm_source,utm_medium,utm_campaign" help:"Add up by link, tag, owner, team, domain, utm_source, utm_medium or utm_campaign."`
}

func (c *statsCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.print(ctx, client, out, api.StatsQuery{Filter: c.filter(c.State), GroupBy: c.GroupBy})
}

// print adds the flags to query, and fetches and prints the statistics. If some prefixes did not answer, it prints the
// statistics of the rest and returns an error.
func (f rangeFlags) print(ctx context.Context, client *api.Client, out *output, query api.StatsQuery) error {
	query.From = f.From
	query.To = f.To
	query.Interval = f.Interval
	query.TimeZone = f.TZ
	query.Top = int(f.Top)
	if query.Top == 0 && query.GroupBy == "" {
		query.Top = defaultTop
	}
	query.Compare = f.Compare
	progress := out.progressLine("Adding up")
	stats, err := client.Watching(progress.show).Stats(ctx, query)
	progress.clear()
	switch {
	case err != nil:
		return err
	case f.CSV:
		err = stats.WriteCSV(out.stdout)
	default:
		err = show(out, stats, statsRows(stats)...)
	}
	if !out.json {
		for _, note := range stats.Notes {
			out.note("%s", note)
		}
	}
	if err == nil && len(stats.MissingPrefixes) > 0 {
		return errors.New("some prefixes did not answer, so these are not all clicks")
	}
	return err
}
