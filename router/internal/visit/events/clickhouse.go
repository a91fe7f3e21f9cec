package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// maxAnswerBytes limits how much of the server's response is read.
	maxAnswerBytes = 16 << 10

	// idleTimeout is how long an unused connection is kept. Older servers close a connection after 3 s, and could do so
	// just as an insert starts, so the client closes it first.
	idleTimeout = 2 * time.Second
)

var tableName = regexp.MustCompile(`^(?:[\w-]+\.)?[\w-]+$`)

type clickHouse struct {
	target target
	url    string
	client *http.Client
	zipper *gzip.Writer
}

func openClickHouse(text string, attempt time.Duration) (sink, error) {
	t, err := parseTarget(text, "http", "https")
	if err != nil {
		return nil, err
	}
	if len(t.hosts) > 1 {
		return nil, errors.New("must name one server")
	}
	if !tableName.MatchString(t.path) {
		return nil, errors.New("must name a TABLE or DATABASE.TABLE, as in http://HOST:8123/shortring.clicks")
	}
	insert := url.URL{Scheme: "http", Host: t.hosts[0], Path: "/", RawQuery: url.Values{
		"query": {"INSERT INTO `" + strings.ReplaceAll(t.path, ".", "`.`") + "` FORMAT JSONEachRow"},
		// Skipping unknown fields lets a table omit columns, and keeps an older table working when events gain a field.
		"input_format_skip_unknown_fields": {"1"},
	}.Encode()}
	if t.tls != nil {
		insert.Scheme = "https"
	}
	zipper, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // It fails only for an invalid level.
	return &clickHouse{target: t, url: insert.String(), zipper: zipper, client: &http.Client{
		Timeout:   attempt,
		Transport: &http.Transport{TLSClientConfig: t.tls, IdleConnTimeout: idleTimeout},
		// Do not follow redirects. A redirect would turn the insert into a GET, whose 200 would be mistaken for
		// success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (c *clickHouse) send(ctx context.Context, lines [][]byte) (left [][]byte, err error) {
	if err := c.insert(ctx, lines); err != nil {
		return lines, err
	}
	return nil, nil
}

func (c *clickHouse) insert(ctx context.Context, lines [][]byte) error {
	var body bytes.Buffer
	c.zipper.Reset(&body)
	for _, line := range lines {
		_, _ = c.zipper.Write(line) // Close returns any error of Write.
	}
	if err := c.zipper.Close(); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Encoding", "gzip")
	if c.target.user != "" {
		request.SetBasicAuth(c.target.user, c.target.password)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	// A successful insert has an empty response. Text after a 200 is either an error that came after the status was
	// sent, or the answer of a server that is not ClickHouse.
	answer = bytes.TrimSpace(answer)
	if response.StatusCode != http.StatusOK || len(answer) > 0 {
		return fmt.Errorf("the server answered %d: %.400s", response.StatusCode, c.target.redact(string(answer)))
	}
	return err
}

func (c *clickHouse) close() {
	c.client.CloseIdleConnections()
}
