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

// files holds the parts of a router that are built from the operator's files: the GeoIP database, the blocklists, the
// well-known files and the templates.
type files struct {
	locator   *visitor.Locator
	screen    *blocks.Screen
	wellKnown wellknown.Files
	pages     *reply.Pages

	stopWatching context.CancelFunc
	watchers     sync.WaitGroup
}

// openFiles reads and validates the files that the configuration names.
func openFiles(config Config) (f *files, err error) {
	f = &files{
		locator: &visitor.Locator{Proxies: config.TrustedProxies, CountryHeader: config.CountryHeader},
		screen:  &blocks.Screen{Catalog: config.Catalog, RefusePrivate: config.Public},
	}
	f.pages, err = reply.NewPages(config.TemplatesDir, config.Logger)
	if err != nil {
		return nil, fmt.Errorf("--templates: %w", err)
	}
	f.wellKnown = wellknown.Files{Dir: config.WellKnownDir, Pages: f.pages}
	if err := f.wellKnown.Check(); err != nil {
		return nil, err
	}
	if config.GeoIPFile != "" {
		f.locator.GeoIP, err = visitor.OpenGeoIP(config.GeoIPFile)
		if err != nil {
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

// watch starts goroutines that read the GeoIP database and each blocklist again when its file changes. They run until
// close is called.
func (f *files) watch(logger *slog.Logger) {
	ctx, cancel := context.WithCancel(context.Background())
	f.stopWatching = cancel
	if f.locator.GeoIP != nil {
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
