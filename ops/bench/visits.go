//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	hotKeys         = 10_000
	redirectsSeries = `shortring_http_requests_total{route="redirect",status="302"}`
)

//go:embed scripts/visit.lua
var visitScript string

// startWithHotLinks starts a node, and creates on it the hotKeys links that are visited to measure cached redirects.
func (b *bench) startWithHotLinks(ctx context.Context, cores []int) (*node, []api.Link, error) {
	parent, err := b.fastestParent(hotKeys)
	if err != nil {
		return nil, nil, err
	}
	n, err := b.startNode(ctx, parent, cores)
	if err != nil {
		return nil, nil, err
	}
	links, err := createLinks(ctx, n, hotKeys)
	return n, links, err
}

// hotContenders starts nginx beside a node, checks that both redirect the links, and returns a contender for each.
func (b *bench) hotContenders(
	ctx context.Context, n *node, links []api.Link, wrkCore, serverCore []int,
) (ours, peer *contender, err error) {
	nginx, err := b.startNginx(ctx, nginxSettings{Links: links, AccessLog: noAccessLog}, serverCore)
	if err != nil {
		return nil, nil, err
	}
	// This also fills shortring's cache.
	if err := errors.Join(checkRedirects(ctx, n.webServer, links), checkRedirects(ctx, nginx, links)); err != nil {
		return nil, nil, err
	}
	visits, err := visitsTo(joinKeys(links), n.dir, wrkCore)
	ours = &contender{name: "shortring", round: func() (sample, error) { return b.visit(ctx, n, visits) }}
	// nginx needs no check by a metric, because the only status below 400 that it can send is the 302.
	peer = &contender{name: "nginx", round: func() (sample, error) { return b.wrk(ctx, nginx, visits) }}
	return ours, peer, err
}

// visit runs one round in which every answer must be a 302.
func (b *bench) visit(ctx context.Context, n *node, visits load) (sample, error) {
	return n.verifiedRound(ctx, redirectsSeries, func() (sample, error) { return b.wrk(ctx, n.webServer, visits) })
}

// visitsTo writes concatenated keys to a file in dir, and returns a load that visits them in turn.
func visitsTo(keys []byte, dir string, cores []int) (load, error) {
	var lines []byte
	for key := range slices.Chunk(keys, keyBytes) {
		lines = fmt.Appendf(lines, "%s\n", key)
	}
	path := filepath.Join(dir, "keys")
	return load{script: visitScript, args: []string{path}, cores: cores}, os.WriteFile(path, lines, 0o600)
}

// createLinks creates count links. If a key differs from an earlier one only in letter case, it creates another link in
// its place, because nginx would refuse such a pair.
func createLinks(ctx context.Context, n *node, count int) ([]api.Link, error) {
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	links := make([]api.Link, count)
	var foldedKeys sync.Map
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range links {
		group.Go(func() (err error) {
			for taken := true; taken; {
				links[i], err = client.CreateLink(ctx, api.NewLink{LongURL: urlStem(0) + strconv.Itoa(i)}, "")
				if err != nil {
					return fmt.Errorf("create a link: %w", err)
				}
				_, taken = foldedKeys.LoadOrStore(strings.ToLower(links[i].Key), true)
			}
			return nil
		})
	}
	return links, group.Wait()
}

func checkRedirects(ctx context.Context, web *webServer, links []api.Link) error {
	for _, link := range links {
		got, err := get(ctx, web.url+"/"+link.Key)
		if err != nil {
			return fmt.Errorf("%s: %w", web.name, err)
		}
		if got.status != http.StatusFound || got.header.Get("Location") != link.LongURL || got.header.Get("Cache-Control") != "no-store" {
			return fmt.Errorf("%s answers /%s with %d %v, not an uncached 302 to %s",
				web.name, link.Key, got.status, got.header, link.LongURL)
		}
	}
	return nil
}
