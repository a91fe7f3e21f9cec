package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/cluster"
	"shortring/ops/backup"
)

type restoreCommand struct {
	File         fileName   `arg:"" help:"The backup's file, or - for a pipe."`
	Data         folderName `default:"data" placeholder:"DIR" help:"The data folder to make. It must be empty, or not exist (default: data)."`
	Prefix       prefixName `default:"a" placeholder:"CHAR" help:"The prefix to restore (default: a, the root)."`
	LooseLimit   looseLimit `placeholder:"N" help:"As for serve. With off, every link is restored as a file; otherwise a large prefix goes straight to the pack."`
	FromParked   bool       `help:"For a lost prefix that the backup lacks: restore the aliases that it had while it was parked on the root, or none. All its other links are given up."`
	AsNewCluster bool       `help:"Make a copy for a drill. It can join other such copies of the same backup, and never the original."`
}

func (c *restoreCommand) Help() string {
	return "The node that then starts in the folder takes the place of the prefix's old replicas, " +
		"and refuses to if one still runs. " +
		"If any of them has kept its disk, shortring recover loses less."
}

func (c *restoreCommand) Run(ctx context.Context, out *output) error {
	from, err := openBackup(ctx, c.File, "Restoring "+string(c.Prefix), out)
	if err != nil {
		return err
	}
	restored, err := backup.Restore(ctx, from, backup.RestoreOptions{
		Dir:          string(c.Data),
		Prefix:       string(c.Prefix),
		FromParked:   c.FromParked,
		AsNewCluster: c.AsNewCluster,
		LooseLimit:   c.LooseLimit.files,
		Logger:       offlineLogger(out),
	})
	from.Close()
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", orInterrupted(ctx, err))
	}
	lines := []string{
		fmt.Sprintf("Restored prefix %s into %s, as node %s: %s records.",
			c.Prefix, c.Data, restored.Node, humanize.Comma(restored.Records)),
		"Links and changes may be missing from " + formatMissingFrom(restored.Complete) + " on.",
	}
	if len(restored.Others) > 0 {
		lines = append(lines,
			"The backup also has these prefixes, which --prefix restores: "+strings.Join(restored.Others, ", "))
	}
	lines = append(lines, "")
	lines = append(lines, c.nextSteps(restored)...)
	return errors.Join(show(out, restored, row(strings.Join(lines, "\n"))), incompleteError(restored.Missing()))
}

// nextSteps returns lines that tell the operator how to start the restored node.
func (c *restoreCommand) nextSteps(restored backup.Restored) []string {
	data := " --data " + shellWord(string(c.Data))
	if c.Prefix != prefixName(cluster.Root) {
		return []string{
			"Start it with the root's address and secret:",
			"  shortring shard" + data + " --cluster-listen HOST:PORT --join HOST:PORT --secret-file FILE",
		}
	}
	network := ""
	if len(restored.Peers) > 0 || len(restored.Others) > 0 {
		network = " --cluster-listen HOST:PORT"
	}
	steps := []string{"Start it with:", "  shortring serve" + data + network}
	if len(restored.Peers) > 0 {
		steps = append(steps, fmt.Sprintf(
			"If any node of the cluster is left, first put its secret in place of the new one in %s.",
			filepath.Join(string(c.Data), cluster.SecretFile)))
	}
	return append(steps,
		"The old tokens work, but the admin-token file is not in a backup. To make one, while the node is stopped:",
		"  shortring init --new-admin-token"+data+network)
}

// offlineLogger returns the logger for commands that open the stores of a stopped node. It prints only warnings and
// errors.
func offlineLogger(out *output) *slog.Logger {
	return nodeFlags{LogLevel: logLevel(slog.LevelWarn)}.config(out).Logger
}
