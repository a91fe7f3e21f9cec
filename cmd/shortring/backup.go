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
	if err := c.checkMayReplace(ctx, client); err != nil {
		return err
	}
	to, err := createBackup(ctx, c.File, out)
	if err != nil {
		return err
	}
	defer to.cleanUp()
	summary, err := c.take(ctx, client, to, out)
	if err != nil {
		return fmt.Errorf("no backup was made: %w", orInterrupted(ctx, err))
	}
	requested := to.name
	losses := to.chooseName(ctx, summary, out)
	if ctx.Err() != nil {
		return errors.New("no backup was made: interrupted")
	}
	if err := to.commit(); err != nil {
		return fmt.Errorf("save the backup: %w", err)
	}
	result := newBackupResult(to.name, summary, losses...)
	if to.name != requested {
		result.Kept = requested
	}
	c.recordAsLast(ctx, client, result, out)
	if to.isStdout {
		out = &output{stdout: out.stderr, stderr: out.stderr, json: out.json}
	}
	return result.show(out)
}

// recordAsLast tells the cluster about the backup, so that "shortring status" shows it as the last one. A backup that
// lacks anything is not recorded. A failure to record it is only a warning.
func (c *backupCommand) recordAsLast(ctx context.Context, client *api.Client, result backupResult, out *output) {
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

// checkMayReplace returns an error if the named file has content that this backup must not overwrite: it is not a
// backup, it is a backup of another cluster, or it may hold a prefix that --without leaves out. This protects the file
// from a mistyped name, and from a cluster that was founded by mistake.
func (c *backupCommand) checkMayReplace(ctx context.Context, client *api.Client) error {
	info, err := os.Stat(string(c.File))
	if c.File == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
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
	defer file.Close() //nolint:errcheck // The file is only read.
	clusterID, err := backup.ClusterOf(file)
	switch {
	case err != nil:
		return fmt.Errorf("%s is left as it is, since it does not begin as a backup does; "+
			"remove it, or name another file", c.File)
	case clusterID != status.Cluster:
		return fmt.Errorf("%s is left as it is, since it is a backup of cluster %s, and this is cluster %s",
			c.File, clusterID, status.Cluster)
	case len(c.Without) > 0:
		return fmt.Errorf("%s may have the last copy of a prefix that --without names; name another file", c.File)
	}
	return nil
}

// take writes the backup, and shows a progress bar for each prefix.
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
		Retrying: func(cause error) {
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
	from.Close()
	if err != nil {
		return fmt.Errorf("verify %s: %w", c.File, orInterrupted(ctx, err))
	}
	return newBackupResult(string(c.File), summary).show(out)
}

// backupResult is what the backup command prints, with or without --verify.
type backupResult struct {
	File string `json:"file"`
	backup.Summary
	// Whole is true if Missing is empty. Missing has a sentence for each kind of data that the backup may lack.
	Whole   bool     `json:"whole"`
	Missing []string `json:"missing"`
	// Kept is the file that the user named, if that file was left as it was and the backup was saved under another
	// name.
	Kept string `json:"kept,omitempty"`
}

// newBackupResult returns the result for a backup in the given file. losses describes what an older backup has and this
// backup lacks, and is added to what the summary itself reports as missing.
func newBackupResult(file string, summary backup.Summary, losses ...string) backupResult {
	missing := append(summary.Missing(), losses...)
	return backupResult{File: file, Summary: summary, Whole: len(missing) == 0, Missing: missing}
}

// show prints the result. It returns an error that says what is missing, unless the backup lacks nothing.
func (r backupResult) show(out *output) error {
	verdict := "a whole backup"
	if !r.Whole {
		verdict = "an INCOMPLETE backup"
	} else if len(r.Without) > 0 {
		verdict = "a backup WITHOUT prefix " + strings.Join(r.Without, ", ") + ", and otherwise whole,"
	}
	rows := [][]string{
		row(fmt.Sprintf("%s is %s of cluster %s, begun at %s.",
			shellWord(r.File), verdict, r.Cluster, formatTime(r.Began))),
		row(),
		row("PREFIX", "RECORDS", "DAMAGED", "LINKS MAY BE MISSING FROM"),
	}
	for _, prefix := range r.Prefixes {
		rows = append(rows, row(prefix.Prefix, humanize.Comma(prefix.Records), humanize.Comma(prefix.Damaged),
			formatMissingFrom(prefix.Complete)))
	}
	failure := incompleteError(r.Missing)
	if r.Kept != "" {
		failure = fmt.Errorf("%w\n%s is left as it is", failure, r.Kept)
	}
	if r.Kept != "" && len(r.Summary.Missing()) == 0 {
		failure = fmt.Errorf("%w; if the cluster is meant to go on without what it has, "+
			"as after a restore, move that file away", failure)
	}
	return errors.Join(show(out, r, rows...), failure)
}

// formatMissingFrom formats the time from which a backup may lack links. The zero time means that this is unknown.
func formatMissingFrom(complete time.Time) string {
	if complete.IsZero() {
		return "an unknown time (they came from a replica that may have been behind)"
	}
	return formatTime(complete)
}

// incompleteError returns an error that lists what a backup lacks, or nil if missing is empty.
func incompleteError(missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	return errors.New("the backup is incomplete:\n  " + strings.Join(missing, "\n  "))
}

// orInterrupted returns the plain error "interrupted" in place of err if a signal has cancelled ctx, because err is
// then only a consequence of the signal. Otherwise it returns err.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
