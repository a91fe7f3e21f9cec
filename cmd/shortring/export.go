package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"shortring/internal/api"
	"shortring/internal/transfer"
)

type exportCommand struct {
	clientFlags
	exportFlags `envprefix:"export_"`
	File        fileName `arg:"" optional:"" default:"-" help:"The file to write. By default standard output."`
}

type exportFlags struct {
	Format transfer.Format `placeholder:"FORMAT" enum:",csv,jsonl,nginx" default:"" help:"csv, jsonl or nginx. By default as the file's name ends (.jsonl, .conf), or else csv."`
	Owner  string          `placeholder:"USER" help:"Only this user's links."`
	Team   string          `placeholder:"TEAM" help:"Only this team's links."`
	Tag    string          `help:"Only links with this tag."`
	Domain string          `placeholder:"HOST" help:"Only the links of this domain, or of default."`
}

func (c *exportCommand) Help() string {
	return "CSV suits a spreadsheet. JSON Lines also carries options, password hashes and deleted links. " +
		"nginx is a map from which nginx alone can serve the redirects. A file is replaced only once the export is whole."
}

// Validate refuses a file name with the extension of another spreadsheet format, unless --format is given. The file
// would hold CSV, which a spreadsheet would not open under that name.
func (c *exportCommand) Validate() error {
	extension := strings.ToLower(filepath.Ext(string(c.File)))
	if c.Format == "" && slices.Contains([]string{".xlsx", ".xls", ".ods", ".tsv"}, extension) {
		return fmt.Errorf("an export cannot be %s; name the file .csv, which a spreadsheet opens", extension)
	}
	return nil
}

// format returns the format that --format names, or else the one that the file's extension implies. Failing both, it is
// JSON Lines with --json, and CSV without.
func (c *exportCommand) format(out *output) transfer.Format {
	byExtension := map[string]transfer.Format{
		".csv":    transfer.CSV,
		".jsonl":  transfer.JSONLines,
		".ndjson": transfer.JSONLines,
		".json":   transfer.JSONLines,
		".conf":   transfer.Nginx,
	}
	fallback := transfer.CSV
	if out.json {
		fallback = transfer.JSONLines
	}
	return cmp.Or(c.Format, byExtension[strings.ToLower(filepath.Ext(string(c.File)))], fallback)
}

func (c *exportCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.File == "-" {
		_, err := c.write(ctx, client, out.stdout, out)
		return err
	}
	to, err := createBackup(ctx, c.File, out)
	if err != nil {
		return err
	}
	defer to.cleanUp()
	summary, err := c.write(ctx, client, to, out)
	if err != nil {
		return err
	}
	if err := to.commit(); err != nil || to.isStdout {
		return err
	}
	return show(out, summary, row(fmt.Sprintf("Links written to %s: %s.",
		shellWord(string(c.File)), humanize.Comma(int64(summary.Links)))))
}

func (c *exportCommand) write(ctx context.Context, client *api.Client, to io.Writer, out *output) (transfer.Exported, error) {
	barOutput := out
	if c.File == "-" {
		// Hide the progress bar, which a terminal would show in the middle of the links.
		barOutput = &output{stderr: io.Discard}
	}
	source := progressSource{Client: client.On(c.Domain), bar: barOutput.progressBar("Exporting", -1, false), out: out}
	summary, err := transfer.Export(ctx, source, to, c.format(out), api.ExportQuery{Owner: c.Owner, Team: c.Team, Tag: c.Tag})
	_ = source.bar.Close()
	if err != nil {
		return summary, fmt.Errorf("the export is not complete: %w", orInterrupted(ctx, err))
	}
	for _, note := range summary.Notes {
		out.note("%s", note)
	}
	return summary, nil
}

// progressSource is an API client that advances a progress bar by the number of links in each page that it exports.
// It also tells the user when the export has to wait.
type progressSource struct {
	*api.Client
	bar *progressbar.ProgressBar
	out *output
}

// Waiting implements transfer.Waiter.
func (s progressSource) Waiting(cause error, limit time.Duration) {
	_ = s.bar.Clear() // A failure to draw the bar does not matter.
	s.out.note("The export is waiting, for up to %.0f minutes: %v", limit.Minutes(), cause)
}

// Resumed implements transfer.Waiter.
func (s progressSource) Resumed() {
	_ = s.bar.Clear() // A failure to draw the bar does not matter.
	s.out.note("The export goes on.")
}

func (s progressSource) Export(ctx context.Context, query api.ExportQuery) (api.ExportPage, error) {
	page, err := s.Client.Export(ctx, query)
	_ = s.bar.Add(len(page.Items)) // A failure to draw the bar does not matter.
	return page, err
}
