package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
)

const pollInterval = 200 * time.Millisecond

type prefixCommand struct {
	clientFlags

	Add    prefixAdd    `cmd:"" help:"Give a prefix to a node, and wait until the node has taken over its aliases."`
	List   prefixList   `cmd:"" help:"Show each prefix's state, node and fill."`
	Open   prefixOpen   `cmd:"" help:"Have a prefix take generated keys, besides those that do."`
	Seal   prefixSeal   `cmd:"" help:"Have a prefix take no more generated keys. It still serves, and takes edits and aliases."`
	Cancel prefixCancel `cmd:"" help:"End a join that is stuck. The prefix's aliases stay on the root."`
}

type prefixArgument struct {
	Prefix string `arg:"" help:"One character: a to z, A to Z or 0 to 9."`
}

type prefixAdd struct {
	prefixArgument
	Nodes []string `arg:"" name:"node" help:"The node's id, or its cluster address."`
	Wait  timeout  `default:"5m" help:"How long to wait for the node to appear. The handover is waited for however long it takes."`
}

func (c *prefixAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	progress := progressNotes{out: out}
	var prefix api.Prefix
	for giveUp := time.Now().Add(time.Duration(c.Wait)); prefix.State == ""; {
		var err error
		if prefix, err = client.AddPrefix(ctx, api.NewPrefix{Prefix: c.Prefix, Nodes: c.Nodes}); err == nil {
			break
		}
		problem, _ := errors.AsType[*api.Problem](err)
		if problem == nil || problem.Field != "nodes" && problem.Status != http.StatusServiceUnavailable ||
			problem.Field == "nodes" && problem.Status != http.StatusNotFound || time.Now().After(giveUp) {
			return err
		}
		if err := progress.pause(ctx, "Waiting: "+problem.Detail); err != nil {
			return err
		}
	}
	for prefix.State == "joining" {
		if err := progress.pause(ctx, cmp.Or(prefix.Problem, "Handing over the aliases that are parked on the root.")); err != nil {
			return fmt.Errorf("the join goes on; follow it with: shortring prefix list (%w)", err)
		}
		all, err := client.Prefixes(ctx)
		if _, unreachable := errors.AsType[*url.Error](err); unreachable {
			prefix.Problem = "Waiting: the router does not answer."
			continue
		}
		if err != nil {
			return err
		}
		// Between two polls, the prefix may have been given to another node.
		i := slices.IndexFunc(all.Items, func(p api.Prefix) bool {
			return p.Prefix == c.Prefix && slices.EqualFunc(p.Nodes, prefix.Nodes, sameNode)
		})
		if i < 0 {
			return errors.New("the join was cancelled")
		}
		prefix = all.Items[i]
	}
	return out.prefix(prefix, nil)
}

func sameNode(a, b api.Node) bool {
	return a.ID == b.ID
}

// progressNotes says what a command is waiting for, once for each reason.
type progressNotes struct {
	out  *output
	last string
}

func (p *progressNotes) pause(ctx context.Context, reason string) error {
	if reason != p.last && !p.out.json {
		p.out.note("%s", reason)
	}
	p.last = reason
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case <-time.After(pollInterval):
		return nil
	}
}

type prefixList struct{}

func (prefixList) Run(ctx context.Context, client *api.Client, out *output) error {
	prefixes, err := client.Prefixes(ctx)
	if err != nil {
		return err
	}
	return show(out, prefixes, prefixRows(prefixes.Items...)...)
}

type prefixOpen struct{ prefixArgument }

func (c *prefixOpen) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.prefix(client.OpenPrefix(ctx, c.Prefix))
}

type prefixSeal struct{ prefixArgument }

func (c *prefixSeal) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.prefix(client.SealPrefix(ctx, c.Prefix))
}

type prefixCancel struct{ prefixArgument }

func (c *prefixCancel) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := client.CancelPrefix(ctx, c.Prefix); err != nil {
		return err
	}
	return out.done("cancelled", c.Prefix)
}

// prefix prints the prefix that a call returned, unless the call failed.
func (out *output) prefix(prefix api.Prefix, err error) error {
	if err != nil {
		return err
	}
	return show(out, prefix, prefixRows(prefix)...)
}

func prefixRows(prefixes ...api.Prefix) [][]string {
	rows := [][]string{row("PREFIX", "STATE", "NODE", "LINKS", "FILL", "BY", "LINKS/DAY", "DAYS LEFT")}
	var problems [][]string
	for _, prefix := range prefixes {
		figures := slices.Repeat([]string{"?"}, 5)
		if fill := prefix.Fill; fill != nil {
			figures = row(humanize.Comma(fill.Links), fmt.Sprintf("%.1f%%", 100*fill.Ratio), fill.Term, humanize.Comma(fill.LinksPerDay), formatDays(fill.DaysUntilFull))
		}
		rows = append(rows, append(row(prefix.Prefix, prefix.State, formatNodes(prefix.Nodes)), figures...))
		if prefix.Problem != "" {
			problems = append(problems, row("Prefix "+prefix.Prefix+": "+prefix.Problem))
		}
	}
	if problems != nil {
		rows = append(append(rows, row()), problems...)
	}
	return rows
}

func formatDays(days *float64) string {
	const tenYears = 3650
	switch {
	case days == nil:
		return "-"
	case *days > tenYears:
		return fmt.Sprint(">", tenYears)
	}
	return fmt.Sprintf("%.1f", *days)
}

func formatNodes(nodes []api.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = strings.TrimSpace(node.ID + " " + node.Address)
	}
	return strings.Join(names, ", ")
}
