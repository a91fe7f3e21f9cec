//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

var errNoSeries = errors.New("the metrics have no such series")

// node is a shortring process that includes a router.
type node struct {
	*webServer
	token, metricsURL string
}

// startNode starts a `shortring serve` that founds a cluster in a new folder under parent.
func (b *bench) startNode(ctx context.Context, parent string, cores []int, flags ...string) (*node, error) {
	n, err := b.startHTTPNode(ctx, parent, cores, append([]string{"serve"}, flags...))
	if err != nil {
		return nil, err
	}
	n.token, err = readToken(filepath.Join(n.dir, "data"))
	return n, err
}

// startHTTPNode starts a shortring command that serves HTTP, in a new folder under parent. It adds the flags for the
// data folder and the ports.
func (b *bench) startHTTPNode(ctx context.Context, parent string, cores []int, command []string) (*node, error) {
	dir, err := b.folder(parent)
	if err != nil {
		return nil, err
	}
	return b.startHTTPNodeIn(ctx, dir, cores, command)
}

func (b *bench) startHTTPNodeIn(ctx context.Context, dir string, cores []int, command []string) (*node, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	public, metrics := addresses[0], addresses[1]
	web, err := b.startWeb(ctx, program{
		path: b.Binary, args: append(command, "--data", "data", "--listen", public, "--metrics-listen", metrics),
		dir: dir, cores: cores,
	}, public)
	return &node{webServer: web, metricsURL: "http://" + metrics + "/metrics"}, err
}

func readToken(data string) (string, error) {
	token, err := os.ReadFile(filepath.Join(data, "admin-token"))
	return strings.TrimSpace(string(token)), err
}

// verifiedRound runs a round, and fails unless a metric has risen by at least the number of requests that the load
// counted. This check is needed because wrk itself sees only that each status was below 400.
func (n *node) verifiedRound(ctx context.Context, series string, round func() (sample, error)) (sample, error) {
	before, err := n.metric(ctx, series)
	if err != nil {
		return sample{}, err
	}
	s, err := round()
	if err != nil {
		return sample{}, err
	}
	after, err := n.metric(ctx, series)
	if err != nil {
		return sample{}, err
	}
	// The metric may rise by more, because wrk exits without waiting for its last replies.
	if after-before < s.requests {
		return sample{}, fmt.Errorf("the load counted %d answers, but %s rose by %d", s.requests, series, after-before)
	}
	return s, nil
}

func (n *node) checkCount(ctx context.Context, want int) error {
	links, err := n.metric(ctx, linksSeries)
	if err == nil && links != want {
		return fmt.Errorf("the node has %s links, not %s", comma(links), comma(want))
	}
	return err
}

func (n *node) metric(ctx context.Context, series string) (int, error) {
	page, err := get(ctx, n.metricsURL)
	if err != nil {
		return 0, err
	}
	return parseMetric(page.body, series)
}

// metrics returns the values of several series, from one reading of the page.
func (n *node) metrics(ctx context.Context, series ...string) ([]int, error) {
	page, err := get(ctx, n.metricsURL)
	if err != nil {
		return nil, err
	}
	values := make([]int, len(series))
	for i, name := range series {
		values[i], err = parseMetric(page.body, name)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// parseMetric returns the value of a series on a metrics page. series must be spelled exactly as on the page, with its
// labels.
func parseMetric(page, series string) (int, error) {
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return int(value), err
		}
	}
	return 0, fmt.Errorf("%w: %s", errNoSeries, series)
}

// urlStem returns the start of the URLs of one batch. With a serial number appended, such a URL has about 100 bytes.
func urlStem(batch int) string {
	return fmt.Sprintf("https://www.example.com/articles/%04d/how-a-long-address-gets-short?utm_source=newsletter&id=", batch)
}
