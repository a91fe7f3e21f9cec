//go:build linux

package main

import (
	"context"
	"slices"
	"syscall"

	"shortring/internal/api"
)

// scaleNode is a node that can be restarted on the same folder.
type scaleNode struct {
	*node
	client *api.Client
	// peakMiB is the peak resident memory over the node's runs that had the default settings.
	peakMiB float64
}

func (s *scale) foundNode(ctx context.Context) (*scaleNode, error) {
	if err := checkScaleRoom(s.Dir, slices.Max(s.plan.Sizes)*roomPerLink); err != nil {
		return nil, err
	}
	n, err := s.startNode(ctx, s.Dir, nil)
	if err != nil {
		return nil, err
	}
	return newScaleNode(n), nil
}

func newScaleNode(n *node) *scaleNode {
	return &scaleNode{node: n, client: api.NewClient(n.url, n.token)}
}

// restart stops the node and starts it again with the given flags. It returns as soon as the newest known link
// redirects correctly.
func (s *scale) restart(ctx context.Context, flags ...string) error {
	n := s.node
	n.stop()
	n.client.Close()
	addresses, err := freeAddresses(2)
	if err != nil {
		return err
	}
	n.url = "http://" + addresses[0]
	n.metricsURL = "http://" + addresses[1] + "/metrics"
	n.client = api.NewClient(n.url, n.token)
	newest := s.stored.knownLinks[len(s.stored.knownLinks)-1]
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
