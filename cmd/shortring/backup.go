package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/ops/backup"
)

type backupCommand struct {
	clientFlags
	File    fileName     `arg:"" help:"The backup's file, or - for a pipe."`
	Without []prefixName `placeholder:"CHAR" help:"Leave out a prefix that is down. Such a backup does not count as the last one."`
	Verify  bool         `help:"Write nothing: read the file through, and fail unless it is a whole backup."`
}

func (c *backupCommand) Validate() error {
	if slices.Contains(c.Without, prefixName(cluster.Root)) {
		return errors.New("--without cannot name the root, which has the catalog")
	}
	return nil
}

func (c *backupCommand) Help() string {
	return "It takes every prefix and the catalog through a router, while links are served and changed. " +
		"A file that is already there is replaced only if it is a backup of the same cluster, and the new one lacks nothing."
}

func (c *backupCommand) Run(ctx context.Context, out *output) error {
	if c.Verify {
		return c.verify(ctx, out)
	}
	client, err := c.ProvideClient()
	if err != nil {
		return err
	}
	if err := c.mayReplace(ctx, client); err != nil {
		return err
	}
	to, err := createBackup(ctx, c.File, out)
	if err != nil {
		return err
	}
	defer to.discard()
	summary, err := c.take(ctx, client, to, out)
	if err != nil {
		return fmt.Errorf("no backup was made: %w", orInterrupted(ctx, err))
	}
	name, err := to.keep(damageIn(summary.Prefixes...) != nil)
	if err != nil {
		return fmt.Errorf("save the backup: %w", err)
	}
	if len(c.Without) > 0 {
		out.note("warning: the backup lacks what --without names, so status will not show it")
	} else if err := recordBackup(ctx, client, summary); err != nil {
		out.note("warning: the backup is whole, but status will not show it: %v", err)
	}
	if to.isStdout {
		out = &output{stdout: out.stderr, stderr: out.stderr, json: out.json}
	}
	return showBackup(out, name, summary)
}

// mayReplace keeps a mistyped name, or a cluster that was founded by mistake, from costing a file.
func (c *backupCommand) mayReplace(ctx context.Context, client *api.Client) error {
	if info, err := os.Stat(string(c.File)); c.File == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	file, err := os.Open(string(c.File))
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	switch of, err := backup.ClusterOf(file); {
	case err != nil:
		return fmt.Errorf("%s is left as it is, since it does not begin as a backup does; remove it, or name another file", c.File)
	case of != status.Cluster:
		return fmt.Errorf("%s is left as it is, since it is a backup of cluster %s, and this is cluster %s", c.File, of, status.Cluster)
	case len(c.Without) > 0:
		return fmt.Errorf("%s may have the last copy of a prefix that --without names; name another file", c.File)
	}
	return nil
}

func (c *backupCommand) take(ctx context.Context, client *api.Client, to io.Writer, out *output) (backup.Summary, error) {
	bar := out.progressBar("Backing up", -1, false)
	defer func() { _ = bar.Close() }()
	var without []string
	for _, prefix := range c.Without {
		without = append(without, string(prefix))
	}
	return backup.Take(ctx, client, to, without, backup.Progress{
		Begin: func(prefix string, records int64) {
			_ = bar.Close()
			bar = out.progressBar("Backing up "+prefix, records, false)
		},
		Copied: func(records int64) { _ = bar.Set64(records) },
		Setback: func(cause error) {
			_ = bar.Clear()
			out.note("%v", cause)
		},
	})
}

// recordBackup gives the backup the age of its oldest part.
func recordBackup(ctx context.Context, client *api.Client, summary backup.Summary) error {
	began := summary.Began
	for _, prefix := range summary.Prefixes {
		if prefix.Complete.IsZero() {
			return fmt.Errorf("prefix %s came from a replica that may be behind", prefix.Prefix)
		}
		if prefix.Complete.Before(began) {
			began = prefix.Complete
		}
	}
	err := client.RecordBackup(ctx, api.Backup{Began: began})
	if failed, unreachable := errors.AsType[*url.Error](err); unreachable {
		return failed.Err
	}
	return err
}

func (c *backupCommand) verify(ctx context.Context, out *output) error {
	from, err := openBackup(ctx, c.File, "Verifying", out)
	if err != nil {
		return err
	}
	summary, err := backup.Verify(from)
	if from.Close(); err != nil {
		return fmt.Errorf("verify %s: %w", c.File, orInterrupted(ctx, err))
	}
	return showBackup(out, string(c.File), summary)
}

func showBackup(out *output, file string, summary backup.Summary) error {
	rows := [][]string{
		row(fmt.Sprintf("%s is a whole backup of cluster %s, begun at %s.", shellWord(file), summary.Cluster, formatTime(summary.Began))),
		row(), row("PREFIX", "RECORDS", "DAMAGED", "LINKS MAY BE MISSING FROM"),
	}
	for _, prefix := range summary.Prefixes {
		rows = append(rows, row(prefix.Prefix, humanize.Comma(prefix.Records), humanize.Comma(prefix.Damaged), missingFrom(prefix.Complete)))
	}
	return errors.Join(show(out, struct {
		File string `json:"file"`
		backup.Summary
	}{file, summary}, rows...), damageIn(summary.Prefixes...))
}

func missingFrom(complete time.Time) string {
	if complete.IsZero() {
		return "an unknown time (they came from a replica that may have been behind)"
	}
	return formatTime(complete)
}

// damageIn returns an error that names the keys which have no intact record, if there are any.
func damageIn(prefixes ...backup.Prefix) error {
	var keys []string
	var count int64
	for _, prefix := range prefixes {
		keys, count = append(keys, prefix.DamagedKeys...), count+prefix.Damaged
	}
	if count == 0 {
		return nil
	}
	if more := count - int64(len(keys)); more > 0 {
		keys = append(keys, "and "+humanize.Comma(more)+" more")
	}
	return fmt.Errorf("these keys were damaged when the backup was made, so it has no record of them: %s; "+
		"to take them from an older backup, see: shortring check --help", strings.Join(keys, ", "))
}

// orInterrupted hides what a signal did to the work.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
