package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/permit"
)

const (
	// batchesBytes covers the rows that an import has under way, and its readers' buffers.
	batchesBytes = 6 << 20
	// importTimeout outlasts package transfer's patience, whose end names its cause.
	importTimeout = 5 * time.Minute

	shownRows       = 10
	shownTags       = 3
	shownRejects    = 50
	maxRejectsBytes = 2 * maxFileBytes
)

var (
	errNoFile         = api.FieldErrorf(http.StatusBadRequest, "file", "has not been chosen")
	errImportCutShort = api.Errorf(http.StatusServiceUnavailable,
		"the import was stopped, by a restart or after %v minutes; the command “shortring import FILE” has no limit of time", importTimeout.Minutes())
	errManyRejects = api.Errorf(http.StatusRequestEntityTooLarge,
		"the rejects come to over %d MiB; the command “shortring import FILE” writes any number", maxRejectsBytes>>20)
)

// optionLabels names the fields by the flags that do the same.
var optionLabels = map[string]string{
	"file": "File", "column": "Columns", "timezone": "Time zone", "date-order": "Order of dates", "encoding": "Encoding", "domain": "Domains", "owner": "Owner",
}

// withoutFlags puts what package transfer advises in the console's words.
var withoutFlags = strings.NewReplacer(
	"--timezone ", "“Time zone” under Options ", "--column state= ", "state= in “Columns” ", "--column ", "“Columns” under Options ",
	"add it with: shortring domain add", "an admin can add it under Domains", "needs shortring domain add,", "needs to be added under Domains,",
	"; update overwrites it", "; “Update links that differ” under Options overwrites it",
)

// importResult is what became of a file, or in a preview what would.
type importResult struct {
	transfer.Summary
	File           string
	First, Rejects []transfer.Outcome
	Problems       []string
	// NoRejects answers a download of them.
	NoRejects bool
	Zone      *time.Location
}

// Time is empty for a row that has none.
func (r *importResult) Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return frame{Zone: r.Zone}.Time(t)
}

// Rows counts those that have an outcome.
func (r *importResult) Rows() int {
	return r.Created + r.Updated + r.Unchanged + r.Rejected
}

// Count spells one of the counts.
func (*importResult) Count(rows int) string {
	return number(int64(rows))
}

func (r *importResult) keep(row transfer.Outcome) {
	row.Reason = withoutFlags.Replace(row.Reason)
	if rest, found := strings.CutPrefix(row.Reason, "long_url "); found {
		row.Reason = "destination " + rest
	}
	if len(r.First) < shownRows {
		r.First = append(r.First, excerpt(row))
	}
	if row.Outcome == api.ImportRejected && len(r.Rejects) < shownRejects {
		r.Rejects = append(r.Rejects, excerpt(row))
	}
}

// excerpt copies as much of a row as the page shows, since a row may have a megabyte.
func excerpt(row transfer.Outcome) transfer.Outcome {
	cut := func(text string) string { return fmt.Sprintf("%.500s", text) }
	from := row.Link
	shown := api.LinkData{
		Key: cut(from.Key), Domain: cut(from.Domain), LongURL: cut(from.LongURL), Title: cut(from.Title),
		CreatedAt: from.CreatedAt, ExpiresAt: from.ExpiresAt, Clicks: from.Clicks,
	}
	for _, tag := range from.Tags[:min(len(from.Tags), shownTags)] {
		shown.Tags = append(shown.Tags, cut(tag))
	}
	return transfer.Outcome{Line: row.Line, Link: shown, Root: row.Root, Outcome: row.Outcome, Reason: cut(row.Reason), ShortURL: row.ShortURL}
}

// rejectsFile gathers the rejects to download, in memory that it is charged for.
type rejectsFile struct {
	portion *portion
	content []byte
}

func (f *rejectsFile) Write(data []byte) (int, error) {
	size := len(f.content) + len(data)
	if size > maxRejectsBytes {
		return 0, errManyRejects
	}
	if size > cap(f.content) {
		size = min(size+size/2, maxRejectsBytes)
		if err := f.portion.reserve(size - cap(f.content)); err != nil {
			return 0, err
		}
		f.content = append(make([]byte, 0, size), f.content...)
	}
	f.content = append(f.content, data...)
	return len(data), nil
}

// importFile previews a file unless it is told to import it. The rejects to download are those of a preview, which an import does not change.
func (k *Console) importFile(c *call) error {
	if err := permit.Check(c.Caller.User, access.CreateLink, access.OwnedBy(c.Caller.User.ID)); err != nil {
		return err
	}
	result, into := importResult{Zone: c.zone}, k.storeFor(c)
	rejected := &rejectsFile{portion: into.portion}
	rejects, download := transfer.NewRejects(rejected), c.form.Get("do") == "rejects"
	err := k.runImport(c, into, &result, func(row transfer.Outcome) error {
		result.keep(row)
		if !download {
			return nil
		}
		return rejects.Write(row)
	})
	if err == nil && download && result.Rejected > 0 {
		if err = rejects.Flush(); err == nil {
			reply.Bytes(c.HTTP, http.StatusOK, "text/csv; charset=utf-8", rejected.content)
			c.HTTP.Response.Header.Set("Content-Disposition", `attachment; filename="rejects.csv"`)
			return nil
		}
	}
	result.NoRejects = err == nil && download
	status := result.explain(c.form, err)
	err = k.renderTransfer(c, &result)
	c.HTTP.SetStatusCode(status)
	return err
}

func (k *Console) runImport(c *call, into store, result *importResult, each func(transfer.Outcome) error) error {
	options, err := c.form.importOptions()
	switch {
	case c.form.file == nil:
		return errNoFile
	case len(c.form.file.content) > maxFileBytes:
		return errFileTooLarge
	case err != nil:
		return err
	}
	if err := c.Linger(len(c.form.file.content) + batchesBytes); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), importTimeout)
	defer cancel()
	go func(shutdown <-chan struct{}) {
		select {
		case <-shutdown:
			cancel()
		case <-ctx.Done():
		}
	}(c.HTTP.Done())
	result.File = c.form.file.name
	result.Summary, err = transfer.Import(ctx, into, bytes.NewReader(c.form.file.content), options, each)
	for i, note := range result.Notes {
		result.Notes[i] = withoutFlags.Replace(note)
	}
	if err != nil && ctx.Err() != nil {
		return errImportCutShort
	}
	return err
}

func (f *form) importOptions() (options transfer.Options, err error) {
	options = transfer.Options{
		DateOrder: transfer.DateOrder(f.Get("date-order")), Encoding: strings.TrimSpace(f.Get("encoding")), Owner: strings.TrimSpace(f.Get("owner")),
		Update: f.checked("update"), DryRun: f.Get("do") != "import",
	}
	if name := strings.TrimSpace(f.Get("timezone")); name != "" {
		if options.TimeZone, err = time.LoadLocation(name); err != nil || options.TimeZone == time.Local {
			return options, api.FieldErrorf(http.StatusBadRequest, "timezone", "has %.60q, where a name such as Europe/Berlin or UTC belongs", name)
		}
	}
	if options.Columns, err = f.pairs("column", "url=Destination"); err != nil {
		return options, err
	}
	options.Domains, err = f.pairs("domain", "bit.ly=default")
	return options, err
}

// pairs reads a field that has NAME=VALUE on each line.
func (f *form) pairs(name, example string) (map[string]string, error) {
	pairs := map[string]string{}
	for line := range strings.Lines(f.Get(name)) {
		left, right, found := strings.Cut(line, "=")
		switch left = strings.TrimSpace(left); {
		case !found && left == "":
			continue
		case !found:
			return nil, api.FieldErrorf(http.StatusBadRequest, name, "has the line %.60q, where one such as %s belongs", left, example)
		}
		if _, twice := pairs[left]; twice {
			return nil, api.FieldErrorf(http.StatusBadRequest, name, "has two lines for %.60q", left)
		}
		pairs[left] = strings.TrimSpace(right)
	}
	return pairs, nil
}

// explain words what stopped an import, and returns its status. Each problem is in the result,
// which is all of the page that the script takes; the first about a field is also beside it.
func (r *importResult) explain(f *form, err error) (status int) {
	if err == nil {
		return http.StatusOK
	}
	if joined, several := err.(interface{ Unwrap() []error }); several { // only a list that nothing wraps
		statuses := []int{http.StatusBadRequest}
		for _, one := range joined.Unwrap() {
			statuses = append(statuses, r.explain(f, one))
		}
		return slices.Max(statuses)
	}
	text, status := err.Error(), http.StatusBadRequest
	if doubt, found := errors.AsType[*transfer.Ambiguity](err); found {
		if text = doubt.Cause; doubt.Line > 0 {
			text = fmt.Sprintf("line %d: %s", doubt.Line, text)
		}
		if text += fmt.Sprintf(". Settle it with “%s” under Options", cmp.Or(optionLabels[doubt.Flag], doubt.Flag)); doubt.Flag != "date-order" {
			text += ", as in " + doubt.Example
		}
		err = api.FieldErrorf(status, doubt.Flag, "must be filled in for this file")
	} else if problem, refused := errors.AsType[*api.Problem](err); refused {
		if status = problem.Status; optionLabels[problem.Field] != "" {
			text = optionLabels[problem.Field] + strings.TrimPrefix(problem.Detail, problem.Field)
		}
	}
	if problem, _ := errors.AsType[*api.Problem](err); problem != nil && problem.Field != "file" && f.Has(problem.Field) {
		f.fail(problem)
	}
	r.Problems = append(r.Problems, sentence(withoutFlags.Replace(text)))
	return status
}
