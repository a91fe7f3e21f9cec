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
		"A file that is already there is replaced only if it is a backup of the same cluster, and the new one lacks nothing. " +
		"A backup that may lack anything is saved beside that file, as FILE.damaged, and the command fails."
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
	named := to.name
	lacks := to.chooseName(ctx, summary, out)
	if ctx.Err() != nil {
		return errors.New("no backup was made: interrupted")
	}
	if err := to.keep(); err != nil {
		return fmt.Errorf("save the backup: %w", err)
	}
	result := newBackupResult(to.name, summary, lacks...)
	if to.name != named {
		result.Kept = named
	}
	c.record(ctx, client, result, out)
	if to.isStdout {
		out = &output{stdout: out.stderr, stderr: out.stderr, json: out.json}
	}
	return result.show(out)
}

// record has status show the backup as the last one, unless it lacks anything.
func (c *backupCommand) record(ctx context.Context, client *api.Client, result backupResult, out *output) {
	if !result.Whole {
		return
	}
	if len(c.Without) > 0 {
		out.note("warning: the backup lacks what --without names, so status will not show it")
		return
	}
	err := client.RecordBackup(ctx, api.Backup{Began: result.Began})
	failed, unreachable := errors.AsType[*url.Error](err)
	if unreachable {
		err = failed.Err
	}
	if err != nil {
		out.note("warning: the backup is whole, but status will not show it: %v", err)
	}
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

func (c *backupCommand) verify(ctx context.Context, out *output) error {
	from, err := openBackup(ctx, c.File, "Verifying", out)
	if err != nil {
		return err
	}
	summary, err := backup.Verify(from)
	if from.Close(); err != nil {
		return fmt.Errorf("verify %s: %w", c.File, orInterrupted(ctx, err))
	}
	return newBackupResult(string(c.File), summary).show(out)
}

// backupResult is what backup prints, with or without --verify.
type backupResult struct {
	File string `json:"file"`
	backup.Summary
	// Whole says that nothing is Missing.
	Whole   bool     `json:"whole"`
	Missing []string `json:"missing"`
	// Kept is the file that was named, if the backup went beside it.
	Kept string `json:"kept,omitempty"`
}

// newBackupResult is also given what an older backup has more.
func newBackupResult(file string, summary backup.Summary, lacks ...string) backupResult {
	missing := append(summary.Missing(), lacks...)
	return backupResult{File: file, Summary: summary, Whole: len(missing) == 0, Missing: missing}
}

// show fails unless the backup is whole.
func (r backupResult) show(out *output) error {
	verdict := "a whole backup"
	if !r.Whole {
		verdict = "an INCOMPLETE backup"
	} else if len(r.Without) > 0 {
		verdict = "a backup WITHOUT prefix " + strings.Join(r.Without, ", ") + ", and otherwise whole,"
	}
	rows := [][]string{
		row(fmt.Sprintf("%s is %s of cluster %s, begun at %s.", shellWord(r.File), verdict, r.Cluster, formatTime(r.Began))),
		row(), row("PREFIX", "RECORDS", "DAMAGED", "LINKS MAY BE MISSING FROM"),
	}
	for _, prefix := range r.Prefixes {
		rows = append(rows, row(prefix.Prefix, humanize.Comma(prefix.Records), humanize.Comma(prefix.Damaged), missingFrom(prefix.Complete)))
	}
	failure := incomplete(r.Missing)
	if r.Kept != "" {
		failure = fmt.Errorf("%w\n%s is left as it is", failure, r.Kept)
	}
	if r.Kept != "" && len(r.Summary.Missing()) == 0 {
		failure = fmt.Errorf("%w; if the cluster is meant to go on without what it has, as after a restore, move that file away", failure)
	}
	return errors.Join(show(out, r, rows...), failure)
}

func missingFrom(complete time.Time) string {
	if complete.IsZero() {
		return "an unknown time (they came from a replica that may have been behind)"
	}
	return formatTime(complete)
}

// incomplete returns an error that says what a backup lacks, if it lacks anything.
func incomplete(missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	return errors.New("the backup is incomplete:\n  " + strings.Join(missing, "\n  "))
}

// orInterrupted hides what a signal did to the work.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
