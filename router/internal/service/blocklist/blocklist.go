// Package blocklist holds the operations that list, block and allow hosts. The package blocks checks destinations
// against the resulting entries.
package blocklist

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/shards"
)

const (
	// maxBlocks limits the number of entries, so that the catalog stays small. Longer lists go in files that are given
	// with --blocklist.
	maxBlocks      = 10_000
	maxReasonBytes = 200
)

// Service holds the operations, which are all for admins. It is safe for concurrent use.
type Service struct {
	Shards *shards.Set
	Screen *blocks.Screen
	Clock  link.Clock

	cautious bool
}

// ErrStopsAll is the error of a Cautious service for a change that would leave no host allowed in allowlist mode.
var ErrStopsAll = api.Errorf(http.StatusConflict, "that would stop every link, since no host would be allowed")

// Cautious returns a copy of the service whose Add and Remove fail with ErrStopsAll rather than stop every link from
// redirecting. It is for a caller that can then ask a person to confirm the change.
func (s *Service) Cautious() *Service {
	cautious := *s
	cautious.cautious = true
	return &cautious
}

// changeEntries applies alter to the catalog. A Cautious service checks, as part of the same write, that the change
// does not stop every link.
func (s *Service) changeEntries(ctx context.Context, alter func(*cluster.Catalog) error) error {
	return s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		stoppedBefore := stopsAll(catalog)
		if err := alter(catalog); err != nil {
			return err
		}
		if s.cautious && !stoppedBefore && stopsAll(catalog) {
			return ErrStopsAll
		}
		return nil
	})
}

// stopsAll reports whether the mode is allowlist and no host is allowed.
func stopsAll(catalog *cluster.Catalog) bool {
	for _, entry := range catalog.Blocks {
		if entry.Allow {
			return false
		}
	}
	return catalog.Allowlist
}

// List returns the mode and the catalog's entries, sorted by host.
func (s *Service) List(caller access.User) (api.Blocks, error) {
	if err := permit.Check(caller, access.ManageBlocks, access.Shared); err != nil {
		return api.Blocks{}, err
	}
	catalog := s.Screen.Catalog.Current()
	all := api.Blocks{Mode: api.BlocklistMode, Items: []api.Block{}, HostsInFiles: s.Screen.HostsInFiles()}
	if catalog.Allowlist {
		all.Mode = api.AllowlistMode
	}
	for host, entry := range catalog.Blocks {
		all.Items = append(all.Items, show(host, entry))
	}
	slices.SortFunc(all.Items, func(a, b api.Block) int { return cmp.Compare(a.Host, b.Host) })
	return all, nil
}

// Add blocks or allows a host. It replaces any entry that the host already has.
func (s *Service) Add(ctx context.Context, caller access.User, request api.NewBlock) (api.Block, error) {
	host, hostErr := link.ParseHost(request.Host)
	reason, reasonErr := link.ParseLine(request.Reason, maxReasonBytes)
	refusal := permit.Check(caller, access.ManageBlocks, access.Shared)
	if err := cmp.Or(refusal, api.Invalid("host", hostErr), api.Invalid("reason", reasonErr)); err != nil {
		return api.Block{}, err
	}
	var entry cluster.Block
	err := s.changeEntries(ctx, func(catalog *cluster.Catalog) error {
		if catalog.Blocks == nil {
			catalog.Blocks = map[string]cluster.Block{}
		}
		entry = cluster.Block{Allow: request.Allow, Reason: reason, Created: link.Stamp(s.Clock())}
		existing, found := catalog.Blocks[host]
		if found && existing.Allow == entry.Allow && existing.Reason == entry.Reason {
			// Keep the stored entry, so that a repeated call changes nothing and adds no second audit event.
			entry = existing
		}
		catalog.Blocks[host] = entry
		if len(catalog.Blocks) > maxBlocks {
			return api.Errorf(http.StatusConflict,
				"there are %d entries, which is the limit; put long lists in a file for --blocklist", maxBlocks)
		}
		return nil
	})
	return show(host, entry), err
}

// Remove removes a host's entry.
func (s *Service) Remove(ctx context.Context, caller access.User, typed string) error {
	host, err := link.ParseHost(typed)
	if err := cmp.Or(permit.Check(caller, access.ManageBlocks, access.Shared), api.Invalid("host", err)); err != nil {
		return err
	}
	return s.changeEntries(ctx, func(catalog *cluster.Catalog) error {
		if _, found := catalog.Blocks[host]; !found {
			return api.FieldErrorf(http.StatusNotFound, "host", "%q has no entry; if a file or a wider entry blocks it, allow it", host)
		}
		delete(catalog.Blocks, host)
		return nil
	})
}

// SetMode sets whether links may lead to a host that no entry covers.
func (s *Service) SetMode(ctx context.Context, caller access.User, request api.BlockMode) (api.Blocks, error) {
	if err := permit.Check(caller, access.ManageBlocks, access.Shared); err != nil {
		return api.Blocks{}, err
	}
	mode := strings.ToLower(strings.TrimSpace(request.Mode))
	if mode != api.BlocklistMode && mode != api.AllowlistMode {
		return api.Blocks{}, api.FieldErrorf(http.StatusBadRequest, "mode", "must be %s or %s", api.BlocklistMode, api.AllowlistMode)
	}
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		catalog.Allowlist = mode == api.AllowlistMode
		if stopsAll(catalog) {
			return api.FieldErrorf(http.StatusConflict, "mode", "would stop every link, since no host is allowed yet")
		}
		return nil
	})
	if err != nil {
		return api.Blocks{}, err
	}
	return s.List(caller)
}

func show(host string, entry cluster.Block) api.Block {
	return api.Block{Host: host, Allow: entry.Allow, Reason: entry.Reason, CreatedAt: entry.Created}
}
