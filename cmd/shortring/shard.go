package main

import "context"

type shardCommand struct {
	nodeFlags
	storeFlags
	networkFlags
	foundingFlags
}

func (c *shardCommand) Help() string {
	return "With no --join, in an empty folder, it founds a cluster and is its root. Otherwise it joins one, " +
		"and holds nothing until: shortring prefix add PREFIX NODE"
}

func (c *shardCommand) Validate() error {
	return c.requireClusterListen()
}

func (c *shardCommand) Run(ctx context.Context, out *output) error {
	config := c.config(out)
	config.AdminToken = string(c.AdminToken)
	c.storeFlags.addTo(&config)
	c.networkFlags.addTo(&config)
	return runDaemon(ctx, out, config)
}
