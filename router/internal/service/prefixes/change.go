package prefixes

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
)

// errAsAsked ends a change that has nothing to do.
var errAsAsked = errors.New("it already is as asked")

// Add gives a prefix to nodes, which then take over the prefix's parked keys.
func (s *Service) Add(ctx context.Context, request api.NewPrefix) (api.Prefix, error) {
	prefix, err := cluster.ParsePrefix(request.Prefix)
	if err != nil {
		return api.Prefix{}, api.Invalid("prefix", err)
	}
	if len(request.Nodes) == 0 || len(request.Nodes) > cluster.MaxReplicas {
		return api.Prefix{}, api.FieldErrorf(http.StatusBadRequest, "nodes", "must name 1 to %d nodes; 1 and 3 are usual", cluster.MaxReplicas)
	}
	return s.changeAndReport(ctx, prefix, func(catalog *cluster.Catalog) error {
		if entry := catalog.Prefix(prefix); entry.State != "" {
			if !slices.ContainsFunc(request.Nodes, func(name string) bool { return s.replicaNamed(ctx, entry, name, true) == "" }) {
				return errAsAsked
			}
			return api.FieldErrorf(http.StatusConflict, "prefix", "%c is already on node %s, where it is %s; to give it another, run: shortring replica add %c NODE",
				prefix, strings.Join(entry.Replicas(), ", "), entry.State, prefix)
		}
		var nodes []string
		for _, name := range request.Nodes {
			node, err := s.pick(ctx, prefix, "nodes", name)
			if err != nil {
				return err
			}
			if slices.Contains(nodes, node.Node) {
				return api.FieldErrorf(http.StatusBadRequest, "nodes", "names node %s twice", node.Node)
			}
			nodes = append(nodes, node.Node)
		}
		catalog.Prefixes[string(prefix)] = cluster.Prefix{State: cluster.Joining, Group: cluster.NewID(), Nodes: nodes}
		return nil
	})
}

// Open has a prefix take generated keys, besides those that already do.
func (s *Service) Open(ctx context.Context, name string) (api.Prefix, error) {
	return s.changeNamed(ctx, name, func(catalog *cluster.Catalog, prefix byte) error {
		switch catalog.Prefix(prefix).State {
		case cluster.Open:
			return errAsAsked
		case cluster.Joining:
			return stillJoining(prefix)
		}
		reports := s.Nodes.Surveys(ctx, catalog, []byte{prefix, cluster.Root})
		if reports[0].Err != nil {
			return api.Errorf(http.StatusConflict, "prefix %c cannot be opened, since %v", prefix, reports[0].Err)
		}
		catalog.SetState(prefix, cluster.Open, s.Clock())
		entry := catalog.Prefix(prefix)
		// Or the root would seal it again at once, and spend a standby on that. Want of
		// disk does not count: that passes, and the prefix must then fill like any other.
		entry.KeepOpen = reports[0].Fill().Ratio >= reports[1].OpenNextAt
		catalog.Prefixes[string(prefix)] = entry
		return reports[1].Err
	})
}

// Seal has a prefix take no more generated keys.
func (s *Service) Seal(ctx context.Context, name string) (api.Prefix, error) {
	return s.changeNamed(ctx, name, func(catalog *cluster.Catalog, prefix byte) error {
		switch catalog.Prefix(prefix).State {
		case cluster.Sealed:
			return errAsAsked
		case cluster.Joining:
			return stillJoining(prefix)
		}
		if catalog.SetState(prefix, cluster.Sealed, s.Clock()); len(catalog.InState(cluster.Open)) == 0 {
			return api.Errorf(http.StatusConflict, "prefix %c is the only open one; open another first, or no key could be generated", prefix)
		}
		return nil
	})
}

// Cancel ends a join. The prefix's keys are still on the root, and take writes again.
func (s *Service) Cancel(ctx context.Context, name string) error {
	prefix, err := cluster.ParsePrefix(name)
	if err != nil {
		return api.Invalid("prefix", err)
	}
	return s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		switch state := catalog.Prefix(prefix).State; state {
		case "":
			return noNode(prefix)
		case cluster.Joining:
			delete(catalog.Prefixes, name)
			return nil
		default:
			return api.Errorf(http.StatusConflict, "prefix %c is %s and holds its keys; only a join can be cancelled", prefix, state)
		}
	})
}

// changeNamed changes a prefix that has a node.
func (s *Service) changeNamed(ctx context.Context, name string, alter func(*cluster.Catalog, byte) error) (api.Prefix, error) {
	prefix, err := cluster.ParsePrefix(name)
	if err != nil {
		return api.Prefix{}, api.Invalid("prefix", err)
	}
	return s.changeAndReport(ctx, prefix, func(catalog *cluster.Catalog) error {
		if catalog.Prefix(prefix).State == "" {
			return noNode(prefix)
		}
		return alter(catalog, prefix)
	})
}

func (s *Service) changeAndReport(ctx context.Context, prefix byte, alter func(*cluster.Catalog) error) (api.Prefix, error) {
	var result *cluster.Catalog
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		result = catalog
		return alter(catalog)
	})
	if err != nil && !errors.Is(err, errAsAsked) {
		return api.Prefix{}, err
	}
	return s.report(ctx, result, prefix)[0], nil
}

func noNode(prefix byte) error {
	return api.FieldErrorf(http.StatusNotFound, "prefix", "%c has no node; give it one with: shortring prefix add %c NODE", prefix, prefix)
}

func stillJoining(prefix byte) error {
	return api.Errorf(http.StatusConflict, "prefix %c is still joining; wait for that, or cancel it", prefix)
}
