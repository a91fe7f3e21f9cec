package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shortring/internal/api"
)

const (
	// maxLineBytes is far above the longest URL, so that the router gets to say what is wrong with one.
	maxLineBytes = 256 << 10

	// batchBytes leaves room for one more line of any length, and for every byte to take six as an escape.
	batchBytes = api.MaxBulkBytes / 8

	batchTries      = 10
	batchRetryPause = time.Second
)

type linkAdd struct {
	URL            string   `arg:"" optional:"" help:"Where the link leads."`
	From           string   `placeholder:"FILE" help:"Shorten each line of a file, or with - of standard input. It prints each short link, a tab and its URL."`
	Alias          string   `help:"The key to use, in place of a random one."`
	Expires        string   `placeholder:"TIME" help:"When the link ends: 2030-06-01 (that day's end, in UTC) or 2030-06-01T12:00:00+02:00."`
	Title          string   `help:"A title, for lists and searches."`
	Tag            []string `help:"A tag. Repeat it, or separate tags with commas."`
	Reuse          bool     `help:"Return your live link to this URL, if you have one with these options."`
	Unguessable    bool     `help:"Give the link a key of 22 characters, which nobody can find by trying."`
	IdempotencyKey string   `placeholder:"TEXT" help:"Makes the command safe to repeat: the same text gives the same links."`
	optionFlags
}

func (c *linkAdd) Validate() error {
	switch {
	case (c.URL == "") == (c.From == ""):
		return errors.New("give a <url>, or --from FILE")
	case c.From != "" && c.Alias != "":
		return errors.New("--alias names one link, so it cannot go with --from")
	case c.Password != nil && *c.Password == "": // a script's unset variable must not make an open link
		return errors.New("--password is empty; leave it out for a link that anyone may open")
	}
	return nil
}

func (c *linkAdd) link(url string) api.NewLink {
	return api.NewLink{
		LongURL: url, CustomAlias: c.Alias, ExpiresAt: c.Expires, Title: c.Title, Tags: c.Tag, Reuse: c.Reuse,
		Unguessable: c.Unguessable, LinkOptions: c.options(api.UTM{}),
	}
}

func (c *linkAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	if c.From != "" {
		return c.addFile(ctx, client, out)
	}
	link, err := client.CreateLink(ctx, c.link(c.URL), c.IdempotencyKey)
	if err != nil {
		return err
	}
	return show(out, link, row(link.ShortURL))
}

func (c *linkAdd) addFile(ctx context.Context, client *api.Client, out *output) error {
	file, size := os.Stdin, int64(-1)
	if c.From != "-" {
		var err error
		if file, err = os.Open(c.From); err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // only read
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	bar := out.progressBar("Shortening", size, true)
	defer bar.Close() //nolint:errcheck // only drawn
	input := readUntilDone(ctx, file)
	text := transform.NewReader(input, unicode.BOMOverride(encoding.Nop.NewDecoder()))

	// The key is always there, so that a batch whose answer is lost can be sent again.
	job := fileJob{
		command: c, client: client, out: out, key: cmp.Or(c.IdempotencyKey, rand.Text()),
		clearBar: bar.Clear, drawBar: func() error { return bar.Set64(input.bytes) },
	}
	if err := job.run(ctx, text); err != nil {
		return job.explainStop(ctx, err)
	}
	if job.refused > 0 {
		return fmt.Errorf("%d of %d lines got no link", job.refused, job.answered)
	}
	return nil
}

// countingReader counts the bytes that have been read.
type countingReader struct {
	from  io.Reader
	bytes int64
}

func (r *countingReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	r.bytes += int64(n)
	return n, err
}

// readUntilDone lets Ctrl-C end a wait for input, which a read of the file itself would sit out.
func readUntilDone(ctx context.Context, file io.Reader) *countingReader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, file)
		writer.CloseWithError(err)
	}()
	return &countingReader{from: reader}
}

// fileJob sends a file's lines in batches. Where they are cut depends on the file
// alone, so that a second run with the same key repeats the same calls.
type fileJob struct {
	command *linkAdd
	client  *api.Client
	out     *output
	key     string

	clearBar, drawBar func() error

	batch []api.NewLink
	lines []int
	bytes int

	lastLine, answered, refused int
	// mayHaveStored is false while every call has been refused whole, or has reached nobody.
	mayHaveStored bool
}

// explainStop says how to go on. It wraps nothing, since a wrapped cause would be printed alone.
func (j *fileJob) explainStop(ctx context.Context, err error) error {
	if !j.mayHaveStored {
		return err
	}
	cause := err.Error()
	if failed, unreachable := errors.AsType[*url.Error](err); ctx.Err() != nil {
		cause = "interrupted"
	} else if unreachable {
		cause = fmt.Sprintf("no answer from the router (%v)", failed.Err)
	}
	return fmt.Errorf("stopped after line %d: %s; to go on without making a link twice, run it again with --idempotency-key %s",
		j.lastLine, cause, shellWord(j.key))
}

func (j *fileJob) run(ctx context.Context, text io.Reader) error {
	options := j.command.link("")
	encoded, _ := json.Marshal(options) // only to be measured
	optionBytes := len(encoded)
	mostLinks := api.MaxBulkItems
	if options.Password.Value != "" {
		mostLinks = api.MaxBulkPasswords
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	// After a failed read, the scanner would pass off half a line as the last.
	for number := 1; lines.Scan() && lines.Err() == nil; number++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		j.batch, j.lines, j.bytes = append(j.batch, j.command.link(line)), append(j.lines, number), j.bytes+len(line)+optionBytes
		if len(j.batch) == mostLinks || j.bytes >= batchBytes {
			if err := j.send(ctx); err != nil {
				return err
			}
		}
	}
	if err := j.send(ctx); err != nil || !errors.Is(lines.Err(), bufio.ErrTooLong) {
		return cmp.Or(err, lines.Err())
	}
	return fmt.Errorf("the next line is over %d bytes long; the file must have one URL a line", maxLineBytes)
}

func (j *fileJob) send(ctx context.Context) error {
	if len(j.batch) == 0 {
		return nil
	}
	// JSON cannot carry such a line, so it goes as an empty one, which keeps the others in their places.
	var garbled []int
	for i := range j.batch {
		if !utf8.ValidString(j.batch[i].LongURL) {
			j.batch[i].LongURL, garbled = "", append(garbled, i)
		}
	}
	results, err := j.create(ctx)
	if err != nil {
		return err
	}
	for _, i := range garbled {
		results[i].Error = api.FieldErrorf(http.StatusBadRequest, "long_url", "is not valid UTF-8; save the file as UTF-8")
	}
	if err := j.print(results); err != nil {
		return err
	}
	j.lastLine, j.answered = j.lines[len(j.lines)-1], j.answered+len(results)
	j.batch, j.lines, j.bytes = j.batch[:0], j.lines[:0], 0
	return nil
}

// create sends the batch until every link in it has a final answer.
func (j *fileJob) create(ctx context.Context) ([]api.BulkResult, error) {
	for try := 1; ; try++ {
		answer, err := j.client.CreateLinks(ctx, j.batch, fmt.Sprint(j.key, "/", j.answered))
		if i := slices.IndexFunc(answer.Results, func(r api.BulkResult) bool { return r.Status >= http.StatusInternalServerError }); i >= 0 {
			err = answer.Results[i].Error
		}
		problem, _ := errors.AsType[*api.Problem](err)
		_, unreachable := errors.AsType[*url.Error](err)
		network, _ := errors.AsType[*net.OpError](err)
		untouched := problem != nil && problem.Status < http.StatusInternalServerError || network != nil && network.Op == "dial"
		j.mayHaveStored = j.mayHaveStored || !untouched
		passing := problem != nil && problem.Status == http.StatusServiceUnavailable || unreachable && j.answered > 0
		if !passing || try == batchTries {
			return answer.Results, err
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("interrupted")
		case <-time.After(batchRetryPause):
		}
	}
}

// print writes a line for each result: with --json, one object a line.
func (j *fileJob) print(results []api.BulkResult) error {
	_ = j.clearBar()
	defer j.drawBar() //nolint:errcheck // only drawn
	buffered := bufio.NewWriter(j.out.stdout)
	encoder := jsonLines(buffered)
	for i, result := range results {
		if result.Error != nil {
			j.refused++
		}
		switch {
		case j.out.json:
			if err := encoder.Encode(struct {
				Line int `json:"line"`
				api.BulkResult
			}{j.lines[i], result}); err != nil {
				return err
			}
		case result.Error != nil:
			j.out.note("line %d: %v", j.lines[i], result.Error)
		default:
			fmt.Fprintf(buffered, "%s\t%s\n", result.Link.ShortURL, result.Link.LongURL)
		}
	}
	return buffered.Flush()
}
