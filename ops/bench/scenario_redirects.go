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

// measureRedirects compares cached redirects with nginx's, on one core each.
func measureRedirects(ctx context.Context, b *bench) ([]figure, error) {
	if len(b.machine.cores) < 2 {
		return nil, errors.New("two cores are needed: one for the server and one for wrk")
	}
	wrkCore, serverCore := b.machine.cores[:1], b.machine.cores[1:2]
	parent, err := b.fastestParent(hotKeys)
	if err != nil {
		return nil, err
	}
	n, err := b.startNode(ctx, parent, serverCore)
	if err != nil {
		return nil, err
	}
	links, err := createHotLinks(ctx, n)
	if err != nil {
		return nil, err
	}
	nginx, err := b.startNginx(ctx, links, serverCore)
	if err != nil {
		return nil, err
	}
	// This also fills shortring's cache.
	if err := errors.Join(checkRedirects(ctx, n.webServer, links), checkRedirects(ctx, nginx, links)); err != nil {
		return nil, err
	}
	keyFile := filepath.Join(n.dir, "keys")
	if err := writeKeys(keyFile, links); err != nil {
		return nil, err
	}

	visits := load{script: visitScript, args: []string{keyFile}, cores: wrkCore}
	ours := &contender{name: "shortring", round: func() (sample, error) {
		return n.counted(ctx, redirectsSeries, func() (sample, error) { return b.wrk(ctx, n.webServer, visits) })
	}}
	// Its only answer below 400 is the 302.
	peer := &contender{name: "nginx", round: func() (sample, error) { return b.wrk(ctx, nginx, visits) }}
	if err := b.alternate(ours, peer); err != nil {
		return nil, err
	}
	return []figure{
		compare("hot redirects a second", perSecond, sample.perSecond, ours, peer, ratioAtLeast(0.9)),
		compare("hot redirects, p99", milliseconds, sample.p99Millis, ours, peer, under(10)),
		compare("hot redirects, CPU each", microseconds, sample.cpuMicros, ours, peer, nil),
	}, nil
}

// createHotLinks passes over a key that differs from an earlier one only in
// letter case, which nginx would refuse. About one run in thirty draws such a pair.
func createHotLinks(ctx context.Context, n *node) ([]api.Link, error) {
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	links := make([]api.Link, hotKeys)
	var foldedKeys sync.Map
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range links {
		group.Go(func() (err error) {
			for taken := true; taken; {
				if links[i], err = client.CreateLink(ctx, api.NewLink{LongURL: urlStem(0) + strconv.Itoa(i)}, ""); err != nil {
					return fmt.Errorf("create a hot link: %w", err)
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
			return fmt.Errorf("%s answers /%s with %d %v, not an uncached 302 to %s", web.name, link.Key, got.status, got.header, link.LongURL)
		}
	}
	return nil
}

func writeKeys(path string, links []api.Link) error {
	var lines []byte
	for _, link := range links {
		lines = fmt.Appendln(lines, link.Key)
	}
	return os.WriteFile(path, lines, 0o600)
}
