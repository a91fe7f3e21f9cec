package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/shard"
)

type packCommand struct {
	clientFlags
	Prefixes []prefixName `arg:"" optional:"" name:"prefix" help:"The prefixes to pack. By default, all."`
}

func (c *packCommand) Help() string {
	return "It asks a router, and waits while the shards pack; links are served meanwhile. " +
		"If no --server is named and the node in --data is stopped, it packs that folder itself."
}

// packed is the result of packing one prefix.
type packed struct {
	Prefix string `json:"prefix"`
	// Loose counts the links that are still files. Those are damaged, or were written while the packing ran.
	Loose int64 `json:"loose"`
}

func (c *packCommand) Run(ctx context.Context, out *output) (err error) {
	var results []packed
	folder, openErr := c.openStoppedShard()
	if folder != nil {
		results, err = c.packFolder(ctx, folder, out)
	} else {
		results, err = c.packOnline(ctx, out)
	}
	if failed, unreachable := errors.AsType[*url.Error](err); unreachable && openErr != nil {
		return fmt.Errorf("%w, and no router answers (%s); name one with --server", openErr, failed.Err.Error())
	}
	if err != nil {
		return err
	}
	rows := [][]string{row("PREFIX", "FILES LEFT")}
	for _, result := range results {
		rows = append(rows, row(result.Prefix, humanize.Comma(result.Loose)))
	}
	return show(out, api.List[packed]{Items: results}, rows...)
}

// openStoppedShard opens and locks the local data folder, if it holds a shard and --server was not given. Otherwise
// both results are nil. The error says why a shard's folder could not be opened, for example because its node is
// running.
func (c *packCommand) openStoppedShard() (folder *cluster.Folder, openErr error) {
	if _, err := os.Stat(c.path("log")); err == nil && c.Server.Host == "" {
		folder, openErr = cluster.OpenFolder(c.path("."))
	}
	return folder, openErr
}

// packFolder packs the folder of a stopped node, and closes the folder.
func (c *packCommand) packFolder(ctx context.Context, folder *cluster.Folder, out *output) (_ []packed, err error) {
	defer func() { err = errors.Join(err, folder.Close()) }()
	prefix := folder.Identity.Prefix
	if slices.ContainsFunc(c.Prefixes, func(asked prefixName) bool { return string(asked) != prefix }) {
		return nil, fmt.Errorf("the node in %s is stopped, and holds only prefix %s; pass --server for others",
			c.path("."), prefix)
	}
	bar := out.progressBar("Packing "+prefix, -1, false)
	defer bar.Close() //nolint:errcheck // A failure to draw the bar does not matter.
	left, err := shard.PackFolder(ctx, folder, offlineLogger(out), func(moved int64) { _ = bar.Set64(moved) })
	return []packed{{Prefix: prefix, Loose: left}}, err
}

// packOnline asks a router to pack the prefixes, and waits until all of them are packed.
func (c *packCommand) packOnline(ctx context.Context, out *output) (results []packed, err error) {
	client, err := c.ProvideClient()
	if err != nil {
		return nil, err
	}
	names := c.Prefixes
	if len(names) == 0 {
		all, err := client.Prefixes(ctx)
		if err != nil {
			return nil, err
		}
		for _, prefix := range all.Items {
			names = append(names, prefixName(prefix.Prefix))
		}
	}
	// Start all prefixes before waiting for any. Each is on its own node, so they can pack at the same time.
	started := make([]api.Prefix, len(names))
	for i, name := range names {
		started[i], err = client.PackPrefix(ctx, string(name))
		if err != nil {
			return nil, err
		}
	}
	for _, prefix := range started {
		left, err := awaitPacked(ctx, client, prefix, out)
		if err != nil {
			return nil, fmt.Errorf("prefix %s: %w", prefix.Prefix, err)
		}
		results = append(results, packed{Prefix: prefix.Prefix, Loose: left})
	}
	return results, nil
}

// awaitPacked polls a prefix until its packing has ended, and returns how many links are still files.
func awaitPacked(ctx context.Context, client *api.Client, prefix api.Prefix, out *output) (left int64, err error) {
	if prefix.Fill == nil {
		return 0, errors.New(prefix.Problem)
	}
	total := prefix.Fill.Loose
	bar := out.progressBar("Packing "+prefix.Prefix, total, false)
	defer bar.Close() //nolint:errcheck // A failure to draw the bar does not matter.
	for prefix.Fill != nil && prefix.Fill.Packing {
		_ = bar.Set64(max(0, total-prefix.Fill.Loose))
		select {
		case <-ctx.Done():
			return 0, errors.New("interrupted; the packing goes on")
		case <-time.After(pollInterval):
		}
		all, err := client.Prefixes(ctx)
		if err != nil {
			return 0, err
		}
		i := slices.IndexFunc(all.Items, func(p api.Prefix) bool { return p.Prefix == prefix.Prefix })
		if i < 0 {
			return 0, errors.New("its join was cancelled")
		}
		prefix = all.Items[i]
	}
	if prefix.Fill == nil || prefix.Problem != "" && prefix.Fill.Loose > 0 {
		return 0, errors.New(cmp.Or(prefix.Problem, "it does not answer"))
	}
	return prefix.Fill.Loose, nil
}
