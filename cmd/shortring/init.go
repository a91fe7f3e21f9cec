package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"shortring/cmd/shortring/internal/daemon"
	"shortring/shard"
)

type initCommand struct {
	configFlags
	Data folderName `default:"data" placeholder:"DIR" help:"The data folder (default: data)."`
	foundingFlags
	networkFlags
	NewAdminToken bool `help:"In a folder that has a cluster, and whose node is stopped, make another admin token. Use it if all are lost. A node of a cluster also needs its network flags."`
}

func (c *initCommand) Validate() error {
	if len(c.Join) > 0 && !c.NewAdminToken {
		return errors.New("--join is only for --new-admin-token, since init founds a cluster of its own")
	}
	return nil
}

func (c *initCommand) Run(ctx context.Context, out *output) error {
	config := nodeFlags{Data: c.Data, LogLevel: logLevel(slog.LevelWarn)}.config(out)
	config.NoInit, config.AdminToken = c.NewAdminToken, string(c.AdminToken)
	config.Shard = &shard.Config{}
	c.addTo(&config)
	node, err := daemon.Start(ctx, config)
	if errors.Is(err, daemon.ErrNoCluster) {
		return fmt.Errorf("%w to make a token in; check --data", err)
	}
	if err != nil {
		return err
	}
	switch {
	case node.Founded:
	case c.NewAdminToken:
		err = node.NewAdminToken(ctx)
	default:
		err = fmt.Errorf("the data folder %s already has a cluster, which is left as it was", c.Data)
	}
	if err := errors.Join(err, node.Stop()); err != nil {
		return err
	}
	return show(out, struct {
		Founded        bool   `json:"founded"`
		AdminTokenFile string `json:"admin_token_file"`
	}{node.Founded, node.AdminTokenPath()}, row("The admin token is in "+node.AdminTokenPath()))
}
