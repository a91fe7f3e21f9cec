//go:build linux

package main

import (
	"context"
	"syscall"

	"shortring/internal/api"
)

// scaleNode is a node that can be started again on its folder.
type scaleNode struct {
	*node
	client *api.Client
	// peakMiB is over the processes that had default settings.
	peakMiB float64
}

func (s *scale) foundNode(ctx context.Context) (*scaleNode, error) {
	n, err := s.startNode(ctx, s.Dir, nil)
	if err != nil {
		return nil, err
	}
	return &scaleNode{node: n, client: api.NewClient(n.url, n.token)}, nil
}

// restart returns at the first right redirect of the newest witness.
func (s *scale) restart(ctx context.Context, flags ...string) error {
	n := s.node
	n.stop()
	n.client.Close()
	addresses, err := freeAddresses(2)
	if err != nil {
		return err
	}
	n.url, n.metricsURL = "http://"+addresses[0], "http://"+addresses[1]+"/metrics"
	n.client = api.NewClient(n.url, n.token)
	newest := s.stored.witnesses[len(s.stored.witnesses)-1]
	started, err := s.start(ctx, program{path: s.Binary, dir: n.dir, args: append([]string{
		"serve", "--data", "data", "--listen", addresses[0], "--metrics-listen", addresses[1],
	}, flags...)}, func(ctx context.Context) error { return newest.check(ctx, n.url) })
	if started != nil {
		n.server = started
	}
	return err
}

func (n *scaleNode) kill() error {
	if err := syscall.Kill(n.pid, syscall.SIGKILL); err != nil {
		return err
	}
	<-n.exited
	return nil
}

func (n *scaleNode) links(ctx context.Context) (int, error) { return n.metric(ctx, linksSeries) }
