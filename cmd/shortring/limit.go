package main

import (
	"context"
	"strconv"

	"shortring/internal/api"
)

type limitCommand struct {
	clientFlags
	Set    limitSet    `cmd:"" aliases:"add" help:"Add a rule, or change one."`
	List   limitList   `cmd:"" help:"List the rules, the defaults too."`
	Remove limitRemove `cmd:"" help:"Remove a rule. If it took the place of a default, that applies again."`
}

type limitSet struct {
	Name  string  `arg:"" help:"The rule's name."`
	Rate  string  `placeholder:"N/PERIOD" help:"Such as 10/s, 600/min or 5000/day."`
	Burst count   `placeholder:"N" help:"How many may come at once. By default the rate's count."`
	Route string  `help:"What is counted: api (the default), read, write, create, stats, public-create, redirect, not-found, failed-login or failed-password."`
	By    string  `help:"Who has a bucket: each token (the default, where there is one), each address, each link, or with route all callers together."`
	User  *string `help:"The only user whom the rule is for, or \"\" for everyone."`
	Off   bool    `help:"Keep the rule from applying."`
}

func (c *limitSet) Run(ctx context.Context, client *api.Client, out *output) error {
	limit, err := client.SetLimit(ctx, c.Name, api.LimitFields{
		Route: c.Route, By: c.By, Rate: c.Rate, Burst: int64(c.Burst), User: optional(c.User), Off: c.Off,
	})
	if err != nil {
		return err
	}
	return show(out, limit, limitRows(limit)...)
}

type limitList struct{}

func (limitList) Run(ctx context.Context, client *api.Client, out *output) error {
	all, err := client.Limits(ctx)
	if err != nil {
		return err
	}
	return show(out, all, limitRows(all.Items...)...)
}

type limitRemove struct {
	Name string `arg:"" help:"The rule's name."`
}

func (c *limitRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.RemoveLimit(ctx, c.Name); err != nil {
		return err
	}
	return out.done("removed", c.Name)
}

func limitRows(limits ...api.Limit) [][]string {
	rows := [][]string{row("NAME", "ROUTE", "BY", "RATE", "BURST", "STATE", "USER")}
	for _, limit := range limits {
		state := "on"
		if limit.Off {
			state = "off"
		} else if limit.Default {
			state = "default"
		}
		burst := strconv.FormatInt(limit.Burst, 10)
		rows = append(rows, row(limit.Name, limit.Route, limit.By, limit.Rate, burst, state, limit.User))
	}
	return rows
}
