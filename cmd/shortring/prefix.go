package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
)

type prefixCommand struct {
	clientFlags

	Add    prefixAdd    `cmd:"" help:"Give a prefix to nodes, and wait until they have taken over its aliases."`
	List   prefixList   `cmd:"" help:"Show each prefix's state, node and fill."`
	Open   prefixOpen   `cmd:"" help:"Have a prefix take generated keys, besides those that do."`
	Seal   prefixSeal   `cmd:"" help:"Have a prefix take no more generated keys. It still serves, and takes edits and aliases."`
	Cancel prefixCancel `cmd:"" help:"End a join that is stuck. The prefix's aliases stay on the root."`

	AcceptLoss prefixAcceptLoss `cmd:"" help:"Go on without the clicks that every replica of a prefix has lost."`
}

type prefixArgument struct {
	Prefix string `arg:"" help:"One character: a to z, A to Z or 0 to 9."`
}

type prefixAdd struct {
	prefixArgument
	Nodes []string `arg:"" name:"node" help:"Each node's id, or its cluster address. Three nodes survive the loss of one."`
	waitFlag
}

func (c *prefixAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	wait := waiter{out: out}
	prefix, err := wait.retryRequest(ctx, c.Wait, func() (api.Prefix, error) {
		return client.AddPrefix(ctx, api.NewPrefix{Prefix: c.Prefix, Nodes: c.Nodes})
	})
	if err != nil {
		return err
	}
	assigned := prefix.Nodes
	sameID := func(a, b api.Replica) bool { return a.ID == b.ID }
	isFirstAssigned := func(node api.Replica) bool { return node.ID == assigned[0].ID }
	hasNotStartedCopying := func(node api.Replica) bool { return node.Role == api.RoleCopying && node.ToCopy == 0 }
	return out.prefix(wait.pollPrefix(ctx, client, prefix, func(prefix api.Prefix) (string, error) {
		switch {
		// Between two polls, the join may have been cancelled and the prefix given to other nodes.
		case prefix.State == "",
			prefix.State == "joining" && !slices.EqualFunc(prefix.Nodes, assigned, sameID),
			!slices.ContainsFunc(prefix.Nodes, isFirstAssigned):
			return "", errors.New("the join was cancelled")
		case prefix.State != "joining":
			return "", nil
		case slices.ContainsFunc(prefix.Nodes, hasNotStartedCopying):
			return "Waiting for its nodes to form a group.", nil
		}
		return cmp.Or(prefix.Problem, "Handing over the aliases that are parked on the root."), nil
	}))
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

type prefixAcceptLoss struct{ prefixArgument }

func (c *prefixAcceptLoss) Help() string {
	return "The prefix is then healthy, and its stats go on saying what they lack. The next backup may replace " +
		"the last file that has those clicks, so copy that file first if you want to keep it."
}

func (c *prefixAcceptLoss) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.prefix(client.AcceptLoss(ctx, c.Prefix))
}

// prefix prints the prefix that an API call returned. If the call failed, it returns that error instead.
func (out *output) prefix(prefix api.Prefix, err error) error {
	if err != nil {
		return err
	}
	return show(out, prefix, prefixRows(prefix)...)
}

// prefixRows returns a table of the prefixes, followed by a table of their replicas and by any problems and warnings.
func prefixRows(prefixes ...api.Prefix) [][]string {
	rows := [][]string{row("PREFIX", "STATE", "NODE", "LINKS", "FILL", "BY", "LINKS/DAY", "DAYS LEFT")}
	var problems [][]string
	for _, prefix := range prefixes {
		figures := slices.Repeat([]string{"?"}, 5)
		fill := prefix.Fill
		if fill != nil {
			figures = row(humanize.Comma(fill.Links), fmt.Sprintf("%.1f%%", 100*fill.Ratio), fill.Term,
				humanize.Comma(fill.LinksPerDay), formatDays(fill.DaysUntilFull))
		}
		nodes := fmt.Sprint(len(prefix.Nodes), " replicas")
		if len(prefix.Nodes) == 1 {
			nodes = formatNodes([]api.Node{prefix.Nodes[0].Node})
		}
		rows = append(rows, append(row(prefix.Prefix, prefix.State, nodes), figures...))
		if prefix.Problem != "" {
			problems = append(problems, row("Prefix "+prefix.Prefix+": "+prefix.Problem))
		}
		for _, replica := range prefix.Nodes {
			if replica.Migration != nil {
				problems = append(problems, row(fmt.Sprintf("Node %s is migrating its data folder: %s, %d%% done.",
					replica.ID, replica.Migration.Step, replica.Migration.Percent)))
			}
			if replica.Warning != "" {
				problems = append(problems, row("Node "+replica.ID+": "+replica.Warning))
			}
		}
	}
	rows = append(rows, replicaRows(prefixes)...)
	if problems != nil {
		rows = append(rows, row())
		rows = append(rows, problems...)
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
