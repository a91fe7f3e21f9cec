package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/transfer"
)

// shownRejects is how many rejected rows are named on the screen.
const shownRejects = 10

type importCommand struct {
	clientFlags
	importFlags `envprefix:"import_"`
	File        fileName `arg:"" help:"CSV, TSV, xlsx, JSON or an SQL dump of YOURLS; or - for standard input."`
}

type importFlags struct {
	DryRun    bool     `help:"Store nothing, and report what would happen."`
	Update    bool     `help:"Overwrite a link that differs from its row."`
	Domain    []string `placeholder:"HOST=DOMAIN" help:"Put the links of a short host on one of our domains, or on default. DOMAIN alone takes a file with one host or none."`
	Column    []string `placeholder:"FIELD=NAME" sep:"none" help:"Name a column, as in url=Target or key=2. With no name the field is left out."`
	Timezone  string   `placeholder:"ZONE" help:"The zone of times that name none, such as Europe/Berlin."`
	DateOrder string   `placeholder:"ORDER" enum:",dmy,mdy" default:"" help:"How to read 03/04/2025: dmy or mdy."`
	Encoding  string   `placeholder:"NAME" help:"The file's encoding if it is not UTF-8, such as windows-1252."`
	Owner     string   `placeholder:"USER" help:"Who gets the links. Only for an admin."`
	Rejects   string   `placeholder:"FILE" help:"Where rejected rows go. By default NAME.rejects.csv in this folder, and in a dry run nowhere."`
}

func (c *importCommand) Help() string {
	return "It reads the exports of Bitly, Rebrandly, Dub, Shlink, YOURLS, Kutt, golink and shortring, and any table with a column of URLs. " +
		"Running it again adds nothing twice. The fields of --column are: " + strings.Join(transfer.Fields(), ", ") + "."
}

func (c *importCommand) Validate() error {
	_, err := c.options()
	return err
}

func (c *importCommand) options() (options transfer.Options, err error) {
	options = transfer.Options{
		Columns: map[string]string{}, Domains: map[string]string{}, DateOrder: transfer.DateOrder(c.DateOrder),
		Encoding: c.Encoding, Owner: c.Owner, Update: c.Update, DryRun: c.DryRun,
	}
	for _, typed := range c.Column {
		field, name, found := strings.Cut(typed, "=")
		if !found {
			return options, fmt.Errorf("--column %q must be FIELD=NAME, as in url=Target", typed)
		}
		options.Columns[field] = name
	}
	for _, typed := range c.Domain {
		host, domain, found := strings.Cut(typed, "=")
		if !found {
			host, domain = "", typed
		}
		options.Domains[host] = domain
	}
	if c.Timezone != "" {
		if options.TimeZone, err = time.LoadLocation(c.Timezone); err != nil {
			return options, fmt.Errorf("--timezone %q is no zone such as UTC or Europe/Berlin", c.Timezone)
		}
	}
	return options, nil
}

func (c *importCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	options, err := c.options()
	if err := cmp.Or(err, c.checkOwner(ctx, client)); err != nil {
		return err
	}
	file, err := openSeekable(ctx, c.File)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	report, err := c.newReport(info, out)
	if err != nil {
		return err
	}
	bar, shown := out.progressBar("Reading", info.Size(), true), 0
	options.Progress = func(pass int, done float64) {
		if now := pass*10000 + int(done*1000); now != shown {
			if pass != shown/10000 {
				bar.Reset()
				bar.Describe([]string{"Reading", "Importing"}[pass-1])
			}
			shown, _ = now, bar.Set64(int64(min(done, 0.999)*float64(info.Size()))) // a full bar would be cleared too soon
		}
	}
	summary, err := transfer.Import(ctx, client, file, options, report.add)
	_ = bar.Close() // only drawn
	if err = cmp.Or(orInterrupted(ctx, err), report.close()); err != nil && report.rows == 0 {
		return err
	}
	if err := cmp.Or(report.show(summary), err); err != nil {
		out.note("The import is not complete. Run it again: it adds nothing twice.")
		return err
	}
	return report.failure(summary)
}

// checkOwner says at once what would be wrong with every row, or be passed over in silence.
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

// openSeekable copies a pipe to a file that has no name, since an import reads twice.
func openSeekable(ctx context.Context, name fileName) (file *os.File, err error) {
	if file = os.Stdin; name != "-" {
		if file, err = openFile(ctx, string(name), os.O_RDONLY); err != nil {
			return nil, err
		}
	}
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return file, nil
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a file", name)
	case isTerminal(file):
		return nil, errors.New("links are not read from a terminal; name a file, or pipe it in")
	}
	spool, err := os.CreateTemp("", "shortring-import-")
	if err != nil {
		return nil, err
	}
	copied := make(chan error, 1)
	go func() { // a signal does not end a read of a stalled pipe
		err := os.Remove(spool.Name())
		if err == nil {
			_, err = io.Copy(spool, file)
		}
		copied <- err
	}()
	select {
	case err := <-copied:
		return spool, err
	case <-ctx.Done():
		return nil, orInterrupted(ctx, ctx.Err())
	}
}

// importReport tells what becomes of the rows.
type importReport struct {
	out     *output
	stdout  *bufio.Writer
	file    *lateFile
	rejects *transfer.Rejects
	rows    int
	reasons []string
}

func (c *importCommand) newReport(input os.FileInfo, out *output) (*importReport, error) {
	name := c.Rejects
	if base := filepath.Base(string(c.File)); name == "" && !c.DryRun {
		name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(base, "-"), filepath.Ext(base)), "import") + ".rejects.csv"
	}
	if info, err := os.Stat(name); err == nil && os.SameFile(info, input) {
		return nil, fmt.Errorf("%s is being imported, so the rejects need another file; name one with --rejects", name)
	}
	r := &importReport{out: out, stdout: bufio.NewWriter(out.stdout), file: &lateFile{name: name}}
	r.rejects = transfer.NewRejects(r.file)
	return r, nil
}

func (r *importReport) add(o transfer.Outcome) (err error) {
	if r.rows++; o.Outcome == api.ImportRejected && len(r.reasons) < shownRejects {
		r.reasons = append(r.reasons, fmt.Sprintf("line %d: %s", o.Line, o.Reason))
	}
	if err := r.rejects.Write(o); err != nil {
		return err
	}
	if o.Link.PasswordHash = ""; r.out.json {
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

func (r *importReport) failure(summary transfer.Summary) error {
	switch {
	case summary.Rejected == 0:
		return nil
	case r.file.name == "":
		return fmt.Errorf("%d of %d links would be rejected; --rejects FILE lists them all", summary.Rejected, r.rows)
	}
	return fmt.Errorf("%d of %d links were rejected; mend them in %s, and import that", summary.Rejected, r.rows, shellWord(r.file.name))
}

// lateFile is made by its first write. With no name it keeps nothing.
type lateFile struct {
	name string
	file *os.File
}

func (f *lateFile) Write(data []byte) (_ int, err error) {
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

func (f *lateFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
