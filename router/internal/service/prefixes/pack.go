package prefixes

import (
	"context"
	"errors"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/wire"
)

// Pack tells each replica of a prefix to start moving all its links from the tree to the pack.
func (s *Service) Pack(ctx context.Context, name string) (api.Prefix, error) {
	prefix, catalog, err := s.lookUp(ctx, name)
	if err != nil {
		return api.Prefix{}, err
	}
	if catalog.Prefix(prefix).State == "" {
		return api.Prefix{}, noNode(prefix)
	}
	for _, node := range catalog.Prefix(prefix).Replicas() {
		err = errors.Join(err, s.Nodes.Shard(node).Pack(ctx))
	}
	if errors.Is(err, wire.ErrNeverPacks) {
		return api.Prefix{}, api.Errorf(http.StatusConflict, "prefix %c keeps every link a file: %v", prefix, err)
	}
	if err != nil {
		return api.Prefix{}, err
	}
	return s.report(ctx, catalog, prefix)[0], nil
}
