package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/transfer"
)

const (
	// batchBytes is the size at which a batch is sent. It is an eighth of the API's limit, which leaves room for one
	// more link, and for JSON to write every byte as a six-byte escape.
	batchBytes = api.MaxBulkBytes / 8

	// batchTries limits the attempts to send one batch, which are batchRetryPause apart.
	batchTries      = 10
	batchRetryPause = time.Second
)

// addFile creates a link for each row of the file that --from names.
func (c *linkAdd) addFile(ctx context.Context, client *api.Client, out *output) error {
	options, err := c.fileOptions()
	if err != nil {
		return err
	}
	if client.Domain() != "" {
		options.Domains[""] = client.Domain()
	}
	file, err := openSeekable(ctx, fileName(c.From))
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // The file is only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	bar := out.progressBar("Reading", info.Size(), true)
	options.Progress = showPasses(bar, info.Size(), "Shortening")

	// Use an idempotency key even if the user gave none, so that a batch whose response is lost can safely be sent
	// again.
	adder := bulkAdder{command: c, client: client, out: out, idempotencyKey: cmp.Or(c.IdempotencyKey, rand.Text()), bar: bar}
	notes, err := transfer.Read(ctx, client, file, options, func(row transfer.Outcome) error { return adder.add(ctx, row) })
	if err == nil {
		err = adder.send(ctx)
	}
	_ = bar.Close() // A failure to draw the bar does not matter.
	if err != nil && !errors.Is(err, transfer.ErrEmpty) {
		return adder.explainStop(ctx, orInterrupted(ctx, err))
	}
	for _, note := range notes {
		out.note("%s", note)
	}
	if adder.refused > 0 {
		return fmt.Errorf("%d of %d lines got no link", adder.refused, adder.answered)
	}
	return nil
}

// linkOfRow returns the request for the link of a file's row. A flag replaces the row's value, except that tags are
// added. It returns an error for a row that a new link cannot follow.
func (c *linkAdd) linkOfRow(row transfer.Outcome) (api.NewLink, *api.Problem) {
	from := &row.Link
	refuse := func(format string, args ...any) (api.NewLink, *api.Problem) {
		return api.NewLink{}, api.Errorf(http.StatusBadRequest, format, args...)
	}
	switch {
	case row.Outcome == api.ImportRejected:
		return refuse("%s", row.Reason)
	case row.Root:
		return refuse("the row is a domain's root, which only shortring import sets")
	case from.State != "" && from.State != string(link.Active):
		return refuse("the link is %.20s in the file, and only shortring import keeps that", from.State)
	case from.PasswordProtected && from.Password == "" && c.Password == nil:
		return refuse("the link has a password that is not in the file; give one with --password, or use shortring import")
	}
	// A URL that is far too long is refused here, because it could make the batch too large for the server.
	if _, err := link.ParseLine(from.LongURL, link.MaxURLBytes); err != nil {
		return refuse("long_url %v", err)
	}
	wanted := c.link(from.LongURL)
	wanted.CustomAlias = from.Key
	wanted.Domain = from.Domain
	wanted.Title = cmp.Or(wanted.Title, from.Title)
	wanted.Notes = cmp.Or(wanted.Notes, from.Notes)
	wanted.Team = cmp.Or(wanted.Team, from.Team)
	wanted.Tags = slices.Concat(from.Tags, wanted.Tags)
	if wanted.ExpiresAt == "" && !from.ExpiresAt.IsZero() {
		wanted.ExpiresAt = from.ExpiresAt.Format(time.RFC3339Nano)
	}
	wanted.LinkOptions = api.RequestOptions(&from.ShownOptions)
	wanted.Analytics = api.Optional[string]{Given: from.Analytics != "", Value: from.Analytics}
	wanted.Password = api.Optional[string]{Given: from.Password != "", Value: from.Password}
	wanted.Overlay(c.options(from.UTM))
	return wanted, nil
}

// bulkAdder creates links from the rows of a file, in batches. The boundaries between batches depend only on the input
// and not on timing, so a second run with the same idempotency key repeats the same calls.
type bulkAdder struct {
	command        *linkAdd
	client         *api.Client
	out            *output
	idempotencyKey string
	bar            *progressbar.ProgressBar

	// batch holds the links that have not been sent yet, and rows says where each comes from. bytes is their
	// approximate size, and passwords counts those that have one.
	batch            []api.NewLink
	rows             []batchRow
	bytes, passwords int

	// lastLine is the number of the last line whose result has been printed. answered counts the results so far, and
	// refused counts those that are errors.
	lastLine, answered, refused int
	// mayHaveStored is true once any call may have created a link. It stays false while every call either is refused
	// entirely or fails to connect.
	mayHaveStored bool
}

// batchRow is the line of one link of a batch, and the reason why the row gives no link, if there is one.
type batchRow struct {
	line    int
	problem *api.Problem
}

// explainStop returns the error for a run that stopped early. If links may have been created, the error says how to
// resume. That error does not wrap err, because output.fail would then print only the wrapped cause.
func (a *bulkAdder) explainStop(ctx context.Context, err error) error {
	if !a.mayHaveStored {
		return err
	}
	cause := err.Error()
	failed, unreachable := errors.AsType[*url.Error](err)
	if ctx.Err() != nil {
		cause = "interrupted"
	} else if unreachable {
		cause = fmt.Sprintf("no answer from the router (%v)", failed.Err)
	}
	return fmt.Errorf("stopped after line %d: %s; "+
		"to go on without making a link twice, run it again with --idempotency-key %s",
		a.lastLine, cause, shellWord(a.idempotencyKey))
}

// add puts a row's link in the batch, and sends the batch if it is then full. A row that gives no link is sent as an
// empty request, so that the others keep their positions in the batch when the row is corrected.
func (a *bulkAdder) add(ctx context.Context, row transfer.Outcome) error {
	wanted, problem := a.command.linkOfRow(row)
	url := wanted.LongURL
	// The size is that of the request with no URL, plus the URL's, however JSON would escape it.
	wanted.LongURL = ""
	encoded, _ := json.Marshal(wanted) // The encoding is used only for its length.
	wanted.LongURL = url
	a.batch = append(a.batch, wanted)
	a.rows = append(a.rows, batchRow{line: row.Line, problem: problem})
	a.bytes += len(encoded) + len(url)
	if wanted.Password.Value != "" || a.command.Password != nil {
		a.passwords++
	}
	if len(a.batch) == api.MaxBulkItems || a.passwords == api.MaxBulkPasswords || a.bytes >= batchBytes {
		return a.send(ctx)
	}
	return nil
}

// send creates the links of the current batch, prints the results, and empties the batch.
func (a *bulkAdder) send(ctx context.Context) error {
	if len(a.batch) == 0 {
		return nil
	}
	results, err := a.create(ctx)
	if err != nil {
		return err
	}
	for i, row := range a.rows {
		results[i].Error = cmp.Or(row.problem, results[i].Error)
	}
	if err := a.print(results); err != nil {
		return err
	}
	a.lastLine = a.rows[len(a.rows)-1].line
	a.answered += len(results)
	a.batch = a.batch[:0]
	a.rows = a.rows[:0]
	a.bytes = 0
	a.passwords = 0
	return nil
}

// create sends the batch and returns a result for each link. A server error for any link fails the batch. create tries
// up to batchTries times if that error is a 503, or if a router that answered an earlier batch cannot be reached.
func (a *bulkAdder) create(ctx context.Context) ([]api.BulkResult, error) {
	for try := 1; ; try++ {
		answer, err := a.client.CreateLinks(ctx, a.batch, fmt.Sprint(a.idempotencyKey, "/", a.answered))
		isServerError := func(r api.BulkResult) bool { return r.Status >= http.StatusInternalServerError }
		i := slices.IndexFunc(answer.Results, isServerError)
		if i >= 0 {
			err = answer.Results[i].Error
		}
		problem, _ := errors.AsType[*api.Problem](err)
		_, unreachable := errors.AsType[*url.Error](err)
		network, _ := errors.AsType[*net.OpError](err)
		storedNothing := problem != nil && problem.Status < http.StatusInternalServerError ||
			network != nil && network.Op == "dial"
		a.mayHaveStored = a.mayHaveStored || !storedNothing
		retryable := problem != nil && problem.Status == http.StatusServiceUnavailable || unreachable && a.answered > 0
		if !retryable || try == batchTries {
			return answer.Results, err
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("interrupted")
		case <-time.After(batchRetryPause):
		}
	}
}

// print writes one line for each result, and counts the errors. With --json, each line is a JSON object.
func (a *bulkAdder) print(results []api.BulkResult) error {
	_ = a.bar.Clear()
	defer a.bar.RenderBlank() //nolint:errcheck // A failure to draw the bar does not matter.
	buffered := bufio.NewWriter(a.out.stdout)
	encoder := jsonLines(buffered)
	for i, result := range results {
		if result.Error != nil {
			a.refused++
		}
		switch {
		case a.out.json:
			if err := encoder.Encode(struct {
				Line int `json:"line"`
				api.BulkResult
			}{a.rows[i].line, result}); err != nil {
				return err
			}
		case result.Error != nil:
			a.out.note("line %d: %v", a.rows[i].line, result.Error)
		default:
			fmt.Fprintf(buffered, "%s\t%s\n", result.Link.ShortURL, result.Link.LongURL)
		}
	}
	return buffered.Flush()
}
