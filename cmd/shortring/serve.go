package main

import "context"

type serveCommand struct {
	nodeFlags
	edgeFlags
	foundingFlags
	storeFlags
	networkFlags
}

func (c *serveCommand) Validate() error {
	return c.check()
}

func (c *serveCommand) Run(ctx context.Context, out *output) error {
	config := c.config(out)
	config.AdminToken = string(c.AdminToken)
	c.edgeFlags.addTo(&config)
	c.storeFlags.addTo(&config)
	c.networkFlags.addTo(&config)
	return runDaemon(ctx, out, config)
}
