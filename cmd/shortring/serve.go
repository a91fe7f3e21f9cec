package main

import "context"

type serveCommand struct {
	nodeFlags
	edgeFlags
	foundingFlags
	storeFlags
	networkFlags
	SignInLink bool `help:"Print a link that signs the admin in to the console, once and within an hour. Leave it off where the output goes to a log."`
}

func (c *serveCommand) Validate() error {
	return c.check()
}

func (c *serveCommand) Run(ctx context.Context, out *output) error {
	config := c.config(out)
	config.AdminToken = string(c.AdminToken)
	config.SignInLink = c.SignInLink
	c.edgeFlags.addTo(&config)
	c.storeFlags.addTo(&config)
	c.networkFlags.addTo(&config)
	return runDaemon(ctx, out, config)
}
