package router

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"shortring/router/internal/edge/reply"
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/visit/wellknown"
)

// files are those of the operator's that a router reads, and what it makes of them.
type files struct {
	locator   *visitor.Locator
	screen    *blocks.Screen
	wellKnown wellknown.Files
	pages     *reply.Pages

	stopWatching context.CancelFunc
	watchers     sync.WaitGroup
}

func openFiles(config Config) (f *files, err error) {
	f = &files{
		locator: &visitor.Locator{Proxies: config.TrustedProxies, CountryHeader: config.CountryHeader},
		screen:  &blocks.Screen{Catalog: config.Catalog, RefusePrivate: config.Public},
	}
	if f.pages, err = reply.NewPages(config.TemplatesDir, config.Logger); err != nil {
		return nil, fmt.Errorf("--templates: %w", err)
	}
	f.wellKnown = wellknown.Files{Dir: config.WellKnownDir, Pages: f.pages}
	if err := f.wellKnown.Check(); err != nil {
		return nil, err
	}
	if config.GeoIPFile != "" {
		if f.locator.GeoIP, err = visitor.OpenGeoIP(config.GeoIPFile); err != nil {
			return nil, fmt.Errorf("--geoip-db: %w", err)
		}
	}
	for _, path := range config.Blocklists {
		list, err := blocks.OpenList(path, config.Logger)
		if err != nil {
			return nil, fmt.Errorf("--blocklist: %w", err)
		}
		f.screen.Lists = append(f.screen.Lists, list)
	}
	return f, nil
}

// watch reads each file again when it changes, until close.
func (f *files) watch(logger *slog.Logger) {
	var ctx context.Context
	if ctx, f.stopWatching = context.WithCancel(context.Background()); f.locator.GeoIP != nil {
		f.watchers.Go(func() { f.locator.GeoIP.Watch(ctx, logger) })
	}
	for _, list := range f.screen.Lists {
		f.watchers.Go(func() { list.Watch(ctx, logger) })
	}
}

func (f *files) close() {
	f.stopWatching()
	f.watchers.Wait()
}
