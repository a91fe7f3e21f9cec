package main

import (
	"context"
	"errors"

	"shortring/internal/api"
)

// rangeFlags say which clicks are asked for, and how to print them.
type rangeFlags struct {
	From     string `placeholder:"TIME" help:"The first day, or a time. By default 30 days, 24 hours or 12 months before the end."`
	To       string `placeholder:"TIME" help:"The last day, or a time. By default now."`
	Interval string `placeholder:"UNIT" help:"hour, day (the default) or month."`
	TZ       string `placeholder:"ZONE" help:"Where days begin, such as Europe/Berlin. By default UTC."`
	Top      count  `default:"5" placeholder:"N" help:"How many countries, referrers and so on to name (default: 5)."`
	CSV      bool   `help:"Print a table for a spreadsheet."`
}

type linkStats struct {
	keyArgument
	rangeFlags
}

func (c *linkStats) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.key() == "" { // which would ask for all links
		return errors.New("the key is empty; for all links, run: shortring stats")
	}
	return c.print(ctx, c.on(client), out, api.StatsQuery{Key: c.key()})
}

type statsCommand struct {
	linkClientFlags
	rangeFlags `envprefix:"stats_"`
	Tag        string `envprefix:"stats_" help:"Only links with this tag."`
	Owner      string `envprefix:"stats_" placeholder:"USER" help:"Only this user's links."`
}

func (c *statsCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.print(ctx, client, out, api.StatsQuery{Tag: c.Tag, Owner: c.Owner})
}

func (f rangeFlags) print(ctx context.Context, client *api.Client, out *output, query api.StatsQuery) error {
	query.From, query.To, query.Interval, query.TimeZone, query.Top = f.From, f.To, f.Interval, f.TZ, int(f.Top)
	stats, err := client.Stats(ctx, query)
	switch {
	case err != nil:
		return err
	case f.CSV:
		err = stats.WriteCSV(out.stdout)
	default:
		err = show(out, stats, statsRows(stats)...)
	}
	for i := 0; i < len(stats.Notes) && !out.json; i++ {
		out.note("%s", stats.Notes[i])
	}
	if err == nil && len(stats.MissingPrefixes) > 0 {
		return errors.New("some prefixes did not answer, so these are not all clicks")
	}
	return err
}
