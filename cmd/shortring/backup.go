package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/ops/backup"
)

type backupCommand struct {
	clientFlags
	File   fileName `arg:"" help:"The backup's file, or - for a pipe."`
	Verify bool     `help:"Write nothing: read the file through, and fail unless it is a whole backup."`
}

func (c *backupCommand) Help() string {
	return "It takes every prefix and the catalog through a router, while links are served and changed. " +
		"A file that is already there is replaced only by a backup that is whole and has no damaged record."
}

func (c *backupCommand) Run(ctx context.Context, out *output) error {
	if c.Verify {
		return c.verify(ctx, out)
	}
	client, err := c.ProvideClient()
	if err != nil {
		return err
	}
	to, err := createBackup(c.File, out)
	if err != nil {
		return err
	}
	defer to.discard()
	summary, err := takeBackup(ctx, client, to, out)
	if err != nil {
		return fmt.Errorf("no backup was made: %w", orInterrupted(ctx, err))
	}
	name, err := to.keep(damageIn(summary.Prefixes...) != nil)
	if err != nil {
		return fmt.Errorf("save the backup: %w", err)
	}
	if err := recordBackup(ctx, client, summary); err != nil {
		out.note("warning: the backup is whole, but status will not show it: %v", err)
	}
	if to.isStdout {
		out = &output{stdout: out.stderr, stderr: out.stderr, json: out.json}
	}
	return showBackup(out, name, summary)
}

func takeBackup(ctx context.Context, client *api.Client, to io.Writer, out *output) (backup.Summary, error) {
	bar := out.progressBar("Backing up", -1, false)
	defer func() { _ = bar.Close() }()
	return backup.Take(ctx, client, to, backup.Progress{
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
