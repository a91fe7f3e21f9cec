package main

import (
	"context"

	"shortring/internal/api"
)

type linkSimilar struct{ keyArgument }

func (c *linkSimilar) Run(ctx context.Context, client *api.Client, out *output) error {
	similar, err := c.on(client).SimilarLinks(ctx, c.key())
	if err != nil {
		return err
	}
	return show(out, similar, linkRows(similar.Items)...)
}
