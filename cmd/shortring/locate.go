package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

type locateCommand struct {
	linkClientFlags
	keyArgument
}

func (c *locateCommand) Help() string {
	return "The path follows from the key alone. With a router to ask, it also names the node, " +
		"and says whether the link is a file in the tree, or in the pack."
}

func (c *locateCommand) Run(ctx context.Context, out *output) error {
	at, err := c.locate(ctx, out)
	if err != nil {
		return err
	}
	rows := [][]string{
		row("key", at.Key),
		row("prefix", at.Prefix),
		row("ring", fmt.Sprintf("%02d", at.Ring)),
		row("path", at.Path),
	}
	if at.Placement != nil {
		node := formatNodes(at.Nodes)
		if at.Parked {
			node += " (parked on the root)"
		}
		rows = append(rows, row("node", node), row("state", at.State))
		if at.Tier != "" {
			rows = append(rows, row("tier", at.Tier))
		}
	}
	return show(out, at, rows...)
}

// locate asks a router where the key is stored. If there is no token or no router answers, it computes the location
// offline, because the path is most often needed when the node is stopped. It does not do so if --server was given.
func (c *locateCommand) locate(ctx context.Context, out *output) (api.Location, error) {
	client, err := c.ProvideClient()
	if err != nil && c.Server.Host == "" {
		return c.locateOffline(out)
	}
	if err != nil {
		return api.Location{}, err
	}
	at, err := c.on(client).Locate(ctx, c.key())
	if _, unreachable := errors.AsType[*url.Error](err); unreachable && c.Server.Host == "" {
		return c.locateOffline(out)
	}
	return at, err
}

// locateOffline computes the location from the key alone. With no catalog to look in, it assumes that --domain is the
// host with which the domain was first added, and that no other domain had taken the label for that host.
func (c *locateCommand) locateOffline(out *output) (api.Location, error) {
	label := link.DefaultDomain
	name := strings.TrimSpace(c.Domain)
	if name != "" && !strings.EqualFold(name, "default") {
		host, err := link.ParseHost(name)
		if err != nil {
			return api.Location{}, fmt.Errorf("--domain %w", err)
		}
		label = link.NewLabel(host, func(string) bool { return false })
	} else if name == "" && c.host() != "" {
		out.note("With no router to ask, this is for the default domain. For another, pass --domain.")
	}
	key, err := link.ParseKeyOn(c.key(), label)
	if err != nil {
		return api.Location{}, fmt.Errorf("the key %w", err)
	}
	return api.LocationOf(key), nil
}
