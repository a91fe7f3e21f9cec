package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/transfer"
)

// shownRejects is how many rejected rows are listed on the screen.
const shownRejects = 10

type importCommand struct {
	clientFlags
	importFlags `envprefix:"import_"`
	File        fileName `arg:"" help:"CSV, TSV, xlsx, JSON, _redirects or an SQL dump; or - for standard input."`
}

type importFlags struct {
	DryRun bool     `help:"Store nothing, and report what would happen."`
	Update bool     `help:"Overwrite a link that differs from its row."`
	Domain []string `placeholder:"HOST=DOMAIN" help:"Put the links of a short host on one of our domains, or on default. DOMAIN alone takes a file with one host or none."`
	fileFlags
	Owner   string `placeholder:"USER" help:"Who gets the links. Only for an admin."`
	Team    string `placeholder:"TEAM" help:"The team that gets the links, in place of any that the file names."`
	Rejects string `placeholder:"FILE" help:"Where rejected rows go. By default NAME.rejects.csv in this folder, and in a dry run nowhere."`
}

func (c *importCommand) Help() string {
	return "It reads the exports of Bitly, Rebrandly, Dub, Shlink, YOURLS, Kutt, golink, Polr, Chhoto URL, Sink, " +
		"WordPress's Redirection and shortring, a _redirects file, and any table or JSON with a column of URLs. " +
		"Running it again adds nothing twice. The fields of --column are: " + strings.Join(transfer.Fields(), ", ") + "."
}

func (c *importCommand) Validate() error {
	_, err := c.options()
	return err
}

// options converts the flags to the options of an import, and returns an error for a flag that is malformed.
func (c *importCommand) options() (transfer.Options, error) {
	options, err := c.fileOptions()
	options.Owner = c.Owner
	options.Team = c.Team
	options.Update = c.Update
	options.DryRun = c.DryRun
	for _, typed := range c.Domain {
		host, domain, found := strings.Cut(typed, "=")
		if !found {
			host, domain = "", typed
		}
		options.Domains[host] = domain
	}
	return options, err
}

func (c *importCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	options, err := c.options()
	if err := cmp.Or(err, c.checkOwner(ctx, client), c.checkTeam(ctx, client)); err != nil {
		return err
	}
	if c.File == "-" && isTerminal(os.Stdin) {
		return errors.New("links are not read from a terminal; name a file, or pipe it in")
	}
	file, err := openSeekable(ctx, c.File)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // The file is only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	report, err := c.newReport(info, out)
	if err != nil {
		return err
	}
	bar := out.progressBar("Reading", info.Size(), true)
	options.Progress = showPasses(bar, info.Size(), "Importing")
	summary, err := transfer.Import(ctx, client, file, options, report.add)
	_ = bar.Close() // A failure to draw the bar does not affect the import.
	err = cmp.Or(orInterrupted(ctx, err), report.close())
	if err != nil && report.rows == 0 {
		return err
	}
	if err := cmp.Or(report.show(summary), err); err != nil {
		out.note("The import is not complete. Run it again: it adds nothing twice.")
		return err
	}
	return report.failure(summary)
}

// checkTeam checks --team before the import starts, for the same reason as checkOwner.
func (c *importCommand) checkTeam(ctx context.Context, client *api.Client) error {
	if c.Team == "" {
		return nil
	}
	_, err := client.Teams().Get(ctx, c.Team)
	return err
}

// checkOwner checks --owner before the import starts. Otherwise a bad owner would be reported once for every row, or be
// silently ignored.
func (c *importCommand) checkOwner(ctx context.Context, client *api.Client) error {
	if c.Owner == "" {
		return nil
	}
	_, err := client.User(ctx, c.Owner)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusNotFound {
		return fmt.Errorf("--owner %q is no user; see: shortring user list", c.Owner)
	}
	if err != nil {
		return fmt.Errorf("--owner: %w", err)
	}
	return nil
}

// importReport reports the outcome of each row, writes the rejected rows to a file, and prints the summary.
type importReport struct {
	out     *output
	stdout  *bufio.Writer
	file    *lazyFile
	rejects *transfer.Rejects
	rows    int
	reasons []string
}

func (c *importCommand) newReport(input os.FileInfo, out *output) (*importReport, error) {
	name := c.Rejects
	if name == "" && !c.DryRun {
		base := filepath.Base(string(c.File))
		name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(base, "-"), filepath.Ext(base)), "import") + ".rejects.csv"
	}
	if info, err := os.Stat(name); err == nil && os.SameFile(info, input) {
		return nil, fmt.Errorf("%s is being imported, so the rejects need another file; name one with --rejects", name)
	}
	r := &importReport{out: out, stdout: bufio.NewWriter(out.stdout), file: &lazyFile{name: name}}
	r.rejects = transfer.NewRejects(r.file)
	return r, nil
}

// add reports the outcome of one row.
func (r *importReport) add(o transfer.Outcome) (err error) {
	r.rows++
	if o.Outcome == api.ImportRejected && len(r.reasons) < shownRejects {
		r.reasons = append(r.reasons, fmt.Sprintf("line %d: %s", o.Line, o.Reason))
	}
	if err := r.rejects.Write(o); err != nil {
		return err
	}
	o.Link.PasswordHash = ""
	if r.out.json {
		err = jsonLines(r.stdout).Encode(o)
	} else if o.ShortURL != "" {
		_, err = fmt.Fprintf(r.stdout, "%s\t%s\n", o.ShortURL, o.Link.LongURL)
	}
	return err
}

func (r *importReport) close() error {
	return cmp.Or(r.rejects.Flush(), r.file.close(), r.stdout.Flush())
}

func (r *importReport) show(summary transfer.Summary) error {
	if r.out.json {
		return jsonLines(r.out.stdout).Encode(struct {
			Summary transfer.Summary `json:"summary"`
		}{summary})
	}
	for _, line := range slices.Concat(r.reasons, summary.Notes) {
		r.out.note("%s", line)
	}
	doing := "Imported from"
	if summary.DryRun {
		doing = "Nothing was stored. A dry run of"
	}
	comma := func(n int) string { return humanize.Comma(int64(n)) }
	_, err := fmt.Fprintf(r.out.stdout, "%s %s: %s created, %s updated, %s unchanged, %s rejected.\n",
		doing, summary.Format, comma(summary.Created), comma(summary.Updated), comma(summary.Unchanged), comma(summary.Rejected))
	return err
}

// failure returns the error with which the command ends if any rows were rejected, and otherwise nil.
func (r *importReport) failure(summary transfer.Summary) error {
	switch {
	case summary.Rejected == 0:
		return nil
	case r.file.name == "":
		return fmt.Errorf("%d of %d links would be rejected; --rejects FILE lists them all", summary.Rejected, r.rows)
	}
	return fmt.Errorf("%d of %d links were rejected; correct them in %s, and import that", summary.Rejected, r.rows, shellWord(r.file.name))
}

// lazyFile is a file that is created by the first write to it. If its name is empty, it discards what is written.
type lazyFile struct {
	name string
	file *os.File
}

func (f *lazyFile) Write(data []byte) (_ int, err error) {
	if f.name == "" {
		return len(data), nil
	}
	if f.file == nil {
		if f.file, err = os.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return 0, fmt.Errorf("%w; name another file with --rejects", err)
		}
	}
	return f.file.Write(data)
}

func (f *lazyFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
