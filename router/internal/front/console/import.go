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
	// batchesBytes is the memory that an import reserves for its rows in flight and for its read buffers.
	batchesBytes = 6 << 20
	// importTimeout limits the duration of an import. It is longer than the time for which package transfer retries, so
	// that the user gets that package's error, which names the cause.
	importTimeout = 5 * time.Minute

	shownRows       = 10
	shownTags       = 3
	shownRejects    = 50
	maxRejectsBytes = 2 * maxFileBytes
)

var (
	errNoFile         = api.FieldErrorf(http.StatusBadRequest, "file", "has not been chosen")
	errImportCutShort = api.Errorf(http.StatusServiceUnavailable,
		"the import was stopped, by a restart or after %v minutes; the command “shortring import FILE” has no limit of time",
		importTimeout.Minutes())
	errManyRejects = api.Errorf(http.StatusRequestEntityTooLarge,
		"the rejects come to over %d MiB; the command “shortring import FILE” writes any number", maxRejectsBytes>>20)
)

// optionLabels maps the name of each field of the import form to its label. The fields for options are named after the
// matching flags of the import command.
var optionLabels = map[string]string{
	"file": "File", "column": "Columns", "timezone": "Time zone", "date-order": "Order of dates",
	"encoding": "Encoding", "domain": "Domains", "owner": "Owner", "site": "Site",
	"assume-public": "Every link may be public",
}

// flagsToLabels rewrites the advice in package transfer's messages, so that it names the console's controls instead of
// flags and commands.
var flagsToLabels = strings.NewReplacer(
	"--timezone ", "“Time zone” under Options ",
	"--date-order ", "“Order of dates” under Options ",
	"--site ", "“Site” under Options ",
	"--update ", "“Update links that differ” under Options ",
	"--column ", "“Columns” under Options ",
	"add it with: shortring domain add", "an admin can add it under Domains",
	"(shortring domain add HOST adds one)", "(an admin can add one under Domains)",
	"; update overwrites it", "; “Update links that differ” under Options overwrites it",
)

// importResult is the outcome of importing a file. In a preview, it is the outcome that an import would have.
type importResult struct {
	transfer.Summary
	File           string
	First, Rejects []transfer.Outcome
	Problems       []string
	// NoRejects is true if the user asked to download the rejected rows, and there are none.
	NoRejects bool
	Zone      *time.Location
}

// Time formats a row's time in the viewer's zone. It returns "" for the zero time.
func (r *importResult) Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return frame{Zone: r.Zone}.Time(t)
}

// Rows returns the number of rows that were processed.
func (r *importResult) Rows() int {
	return r.Created + r.Updated + r.Unchanged + r.Rejected
}

// Count formats a number of rows with thousands separators.
func (*importResult) Count(rows int) string {
	return number(int64(rows))
}

// keep stores an excerpt of the row for the page, if it is among the first rows or the first rejected rows.
func (r *importResult) keep(row transfer.Outcome) {
	row.Reason = flagsToLabels.Replace(row.Reason)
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

// excerpt copies only the parts of a row that the page shows, because a complete row may take a megabyte.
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
	return transfer.Outcome{
		Line: row.Line, Link: shown, Root: row.Root, Outcome: row.Outcome,
		Reason: cut(row.Reason), ShortURL: row.ShortURL,
	}
}

// rejectsFile collects the file of rejected rows for download. It reserves its memory from the budget.
type rejectsFile struct {
	budgetShare *budgetShare
	content     []byte
}

func (f *rejectsFile) Write(data []byte) (int, error) {
	size := len(f.content) + len(data)
	if size > maxRejectsBytes {
		return 0, errManyRejects
	}
	if size > cap(f.content) {
		size = min(size+size/2, maxRejectsBytes)
		if err := f.budgetShare.reserve(size - cap(f.content)); err != nil {
			return 0, err
		}
		f.content = append(make([]byte, 0, size), f.content...)
	}
	f.content = append(f.content, data...)
	return len(data), nil
}

// importFile imports the uploaded file, previews the import, or sends the rejected rows as a download. The field "do"
// chooses, and the default is a preview. The download comes from a preview too, since importing the file does not
// change which rows are rejected.
func (k *Console) importFile(c *call) error {
	if err := permit.CheckAny(c.Caller.User, access.CreateLink); err != nil {
		return err
	}
	result := importResult{Zone: c.zone}
	into := k.storeFor(c)
	rejected := &rejectsFile{budgetShare: into.budgetShare}
	rejects := transfer.NewRejects(rejected)
	download := c.form.Get("do") == "rejects"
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
	if err := c.KeepRunning(len(c.form.file.content) + batchesBytes); err != nil {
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
		result.Notes[i] = flagsToLabels.Replace(note)
	}
	if err != nil && ctx.Err() != nil {
		return errImportCutShort
	}
	return err
}

func (f *form) importOptions() (options transfer.Options, err error) {
	options = transfer.Options{
		DateOrder: transfer.DateOrder(f.Get("date-order")), Encoding: strings.TrimSpace(f.Get("encoding")),
		Owner: strings.TrimSpace(f.Get("owner")), Site: f.Get("site"), AssumePublic: f.checked("assume-public"),
		Update: f.checked("update"), DryRun: f.Get("do") != "import",
	}
	if name := strings.TrimSpace(f.Get("timezone")); name != "" {
		options.TimeZone, err = time.LoadLocation(name)
		if err != nil || options.TimeZone == time.Local {
			return options, api.FieldErrorf(http.StatusBadRequest, "timezone",
				"has %.60q, where a name such as Europe/Berlin or UTC belongs", name)
		}
	}
	options.Columns, err = f.pairs("column")
	if column, isAlone := options.Columns[""]; isAlone && err == nil {
		err = api.FieldErrorf(http.StatusBadRequest, "column", "has the line %.60q, where one such as url=Destination belongs", column)
	}
	if err != nil {
		return options, err
	}
	options.Domains, err = f.pairs("domain")
	return options, err
}

// pairs parses a field that has NAME=VALUE on each line. A line with no "=" is the value for the empty name.
func (f *form) pairs(field string) (map[string]string, error) {
	pairs := map[string]string{}
	for line := range strings.Lines(f.Get(field)) {
		name, value, hasName := strings.Cut(strings.TrimSpace(line), "=")
		if !hasName {
			name, value = "", name
		}
		name = strings.TrimSpace(name)
		if !hasName && value == "" {
			continue
		}
		if _, twice := pairs[name]; twice && name == "" {
			return nil, api.FieldErrorf(http.StatusBadRequest, field, "has two lines with no =")
		} else if twice {
			return nil, api.FieldErrorf(http.StatusBadRequest, field, "has two lines for %.60q", name)
		}
		pairs[name] = strings.TrimSpace(value)
	}
	return pairs, nil
}

// advice returns the text of an Ambiguity, with the console's control in place of the flag.
func advice(ambiguity *transfer.Ambiguity) string {
	text := ambiguity.Cause
	if ambiguity.Line > 0 {
		text = fmt.Sprintf("line %d: %s", ambiguity.Line, text)
	}
	control := fmt.Sprintf("“%s” under Options", cmp.Or(optionLabels[ambiguity.Flag], ambiguity.Flag))
	switch {
	case len(ambiguity.Values) == 0:
		return text + ", tick " + control
	case ambiguity.Flag == "date-order":
		return text + ". Fix this with " + control
	case len(ambiguity.Values) > 1:
		control += ", one a line"
	}
	return fmt.Sprintf("%s. Fix this with %s, as in “%s”", text, control, strings.Join(ambiguity.Values, "” and “"))
}

// explain adds a message to the result for each error that stopped an import, and returns the HTTP status. Every
// message goes in the result, because the script shows that part of the response in place of a new page. The first
// error about a field is also shown beside the field.
func (r *importResult) explain(f *form, err error) (status int) {
	if err == nil {
		return http.StatusOK
	}
	// A type assertion is used instead of errors.As, so that a list of errors is split only if nothing wraps it.
	if joined, several := err.(interface{ Unwrap() []error }); several {
		statuses := []int{http.StatusBadRequest}
		for _, one := range joined.Unwrap() {
			statuses = append(statuses, r.explain(f, one))
		}
		return slices.Max(statuses)
	}
	text := err.Error()
	status = http.StatusBadRequest
	if ambiguity, found := errors.AsType[*transfer.Ambiguity](err); found {
		text = advice(ambiguity)
		err = api.FieldErrorf(status, ambiguity.Flag, "must be filled in for this file")
	} else if problem, refused := errors.AsType[*api.Problem](err); refused {
		status = problem.Status
		if optionLabels[problem.Field] != "" {
			text = optionLabels[problem.Field] + strings.TrimPrefix(problem.Detail, problem.Field)
		}
	}
	problem, _ := errors.AsType[*api.Problem](err)
	if problem != nil && problem.Field != "file" && f.Has(problem.Field) {
		f.fail(problem)
	}
	r.Problems = append(r.Problems, sentence(flagsToLabels.Replace(text)))
	return status
}
