//go:build linux

package main

import "context"

// measureRedirects compares cached redirects with nginx's, on one core each.
func measureRedirects(ctx context.Context, b *bench) ([]figure, error) {
	wrkCore, serverCore, err := b.machine.twoCores()
	if err != nil {
		return nil, err
	}
	n, links, err := b.startWithHotLinks(ctx, serverCore)
	if err != nil {
		return nil, err
	}
	ours, peer, err := b.hotContenders(ctx, n, links, wrkCore, serverCore)
	if err != nil {
		return nil, err
	}
	if err := b.alternate(ours, peer); err != nil {
		return nil, err
	}
	return hotFigures("hot redirects", ours, peer), nil
}
