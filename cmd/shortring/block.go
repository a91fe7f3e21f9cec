package main

import (
	"context"
	"fmt"
	"slices"

	"shortring/internal/api"
	"shortring/internal/link"
)

type blockCommand struct {
	clientFlags

	Add    blockAdd    `cmd:"" help:"Refuse new links to a host and its subdomains, and stop those that exist."`
	Allow  blockAllow  `cmd:"" help:"Let links lead to a host and its subdomains, despite a wider block, a file or the allowlist mode."`
	Remove blockRemove `cmd:"" help:"Remove a host's entry."`
	List   blockList   `cmd:"" help:"List the blocked and the allowed hosts."`
	Mode   blockMode   `cmd:"" help:"Say what becomes of hosts that no entry covers."`
}

type blockEntry struct {
	Host   string `arg:"" help:"A host name or an address. A URL stands for its host."`
	Reason string `placeholder:"TEXT" help:"A note for other admins."`
}

func (e blockEntry) add(ctx context.Context, client *api.Client, out *output, allow bool) error {
	block, err := client.AddBlock(ctx, api.NewBlock{Host: e.Host, Reason: e.Reason, Allow: allow})
	if err != nil {
		return err
	}
	return show(out, block, row(verdictOf(block)+" "+block.Host))
}

type blockAdd struct{ blockEntry }

func (c *blockAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := askIfLastAllowed(ctx, client, out, c.Host); err != nil {
		return err
	}
	return c.add(ctx, client, out, false)
}

type blockAllow struct{ blockEntry }

func (c *blockAllow) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.add(ctx, client, out, true)
}

type blockRemove struct {
	Host string `arg:"" help:"The host of an entry."`
}

func (c *blockRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	host, err := link.ParseHost(c.Host) // a URL's slashes would not get past every proxy
	if err != nil {
		return fmt.Errorf("<host> %w", err)
	}
	if err := askIfLastAllowed(ctx, client, out, host); err != nil {
		return err
	}
	if err := client.RemoveBlock(ctx, host); err != nil {
		return err
	}
	return out.done("removed", host)
}

// askIfLastAllowed comes before a change that ends a host's being allowed. A script is only told, and
// not stopped, since one that replaces the whole list may remove the old hosts before it adds the new.
func askIfLastAllowed(ctx context.Context, client *api.Client, out *output, typed string) error {
	all, err := client.Blocks(ctx)
	if err != nil {
		return err
	}
	host, _ := link.ParseHost(typed) // the change itself says what is wrong with a host
	if out.json || all.Mode != api.AllowlistMode || !slices.Equal(all.Allowed(), []string{host}) {
		return nil
	}
	out.note("%s is the last allowed host, so this stops every link until another is allowed, or the mode is blocklist.", host)
	if !out.canAsk() {
		return nil
	}
	return out.askToGoAhead(ctx)
}

type blockList struct{}

func (blockList) Run(ctx context.Context, client *api.Client, out *output) error {
	all, err := client.Blocks(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{row("HOST", "VERDICT", "CREATED", "REASON")}
	for _, block := range all.Items {
		rows = append(rows, row(block.Host, verdictOf(block), formatTime(block.CreatedAt), block.Reason))
	}
	if err := show(out, all, rows...); err != nil || out.json {
		return err
	}
	if all.HostsInFiles > 0 {
		out.note("This router's --blocklist files block %d more.", all.HostsInFiles)
	}
	if all.Mode == api.AllowlistMode {
		out.note("The mode is allowlist: every host that is not allowed here is blocked.")
	}
	return nil
}

type blockMode struct {
	Mode string `arg:"" help:"blocklist (links may lead to them, as at first) or allowlist (they may not)."`
}

func (c *blockMode) Run(ctx context.Context, client *api.Client, out *output) error {
	all, err := client.SetBlockMode(ctx, c.Mode)
	if err != nil {
		return err
	}
	return show(out, all, row("the mode is "+all.Mode))
}

func verdictOf(block api.Block) string {
	if block.Allow {
		return "allowed"
	}
	return "blocked"
}
