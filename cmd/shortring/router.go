package main

import (
	"cmp"
	"context"
)

type routerCommand struct {
	nodeFlags
	edgeFlags
	networkFlags
	Only string `enum:",redirects,api" default:"" placeholder:"PART" help:"Serve only redirects, or only the api, so that each can be a service of its own."`
}

func (c *routerCommand) Help() string {
	return "Its data folder holds only a copy of the catalog and the addresses of its peers, " +
		"so that it can start while the root is down."
}

func (c *routerCommand) Validate() error {
	return cmp.Or(c.requireClusterListen(), c.check())
}

func (c *routerCommand) Run(ctx context.Context, out *output) error {
	config := c.config(out)
	c.edgeFlags.addTo(&config)
	c.networkFlags.addTo(&config)
	config.Router.Only = c.Only
	return runDaemon(ctx, out, config)
}
