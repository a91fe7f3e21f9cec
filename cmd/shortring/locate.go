package main

import (
	"fmt"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/ring"
)

type locateCommand struct {
	keyArgument
}

func (c *locateCommand) Run(out *output) error {
	key, err := link.ParseKey(c.key())
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	at := api.Location{Key: key, Prefix: string(ring.Prefix(key)), Ring: ring.Of(key), Path: ring.Path(key)}
	return show(out, at, row("key", at.Key), row("prefix", at.Prefix), row("ring", fmt.Sprintf("%02d", at.Ring)), row("path", at.Path))
}
