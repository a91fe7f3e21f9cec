//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// node is a shortring process that has a router.
type node struct {
	*webServer
	token, metricsURL string
}

// startNode founds a cluster in a new folder under parent.
func (b *bench) startNode(ctx context.Context, parent string, cores []int, flags ...string) (*node, error) {
	n, err := b.startEdge(ctx, parent, cores, append([]string{"serve"}, flags...))
	if err != nil {
		return nil, err
	}
	n.token, err = readToken(filepath.Join(n.dir, "data"))
	return n, err
}

// startEdge runs a command, to which it adds a data folder and ports.
func (b *bench) startEdge(ctx context.Context, parent string, cores []int, command []string) (*node, error) {
	dir, err := b.folder(parent)
	if err != nil {
		return nil, err
	}
	return b.startEdgeIn(ctx, dir, cores, command)
}

func (b *bench) startEdgeIn(ctx context.Context, dir string, cores []int, command []string) (*node, error) {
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

// counted runs a round, and fails unless a metric rose by the requests that wrk
// counted. wrk itself sees only that a status was below 400.
func (n *node) counted(ctx context.Context, series string, round func() (sample, error)) (sample, error) {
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
	// It may rise by more, since wrk leaves without its last answers.
	if after-before < s.requests {
		return sample{}, fmt.Errorf("wrk counted %d answers, but %s rose by %d", s.requests, series, after-before)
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

// parseMetric takes a series as the page spells it, with its labels.
func parseMetric(page, series string) (int, error) {
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return int(value), err
		}
	}
	return 0, fmt.Errorf("the metrics have no %s", series)
}

// urlStem makes a URL of about 100 bytes once a serial number is added.
func urlStem(batch int) string {
	return fmt.Sprintf("https://www.example.com/articles/%04d/how-a-long-address-gets-short?utm_source=newsletter&id=", batch)
}
