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

// errNoChange aborts a change of the catalog that would change nothing. The operation reports it as success.
var errNoChange = errors.New("it already is as asked")

// Add assigns a prefix to nodes, which then take over the prefix's parked keys from the root.
func (s *Service) Add(ctx context.Context, request api.NewPrefix) (api.Prefix, error) {
	prefix, err := cluster.ParsePrefix(request.Prefix)
	if err != nil {
		return api.Prefix{}, api.Invalid("prefix", err)
	}
	if len(request.Nodes) == 0 || len(request.Nodes) > cluster.MaxReplicas {
		return api.Prefix{}, api.FieldErrorf(http.StatusBadRequest, "nodes",
			"must name 1 to %d nodes; 1 and 3 are usual", cluster.MaxReplicas)
	}
	return s.changeAndReport(ctx, prefix, func(catalog *cluster.Catalog) error {
		entry := catalog.Prefix(prefix)
		if entry.State != "" {
			isNotReplica := func(name string) bool { return s.replicaNamed(ctx, entry, name, true) == "" }
			if !slices.ContainsFunc(request.Nodes, isNotReplica) {
				return errNoChange
			}
			return api.FieldErrorf(http.StatusConflict, "prefix",
				"%c is already on node %s, where it is %s; to give it another, run: shortring replica add %c NODE",
				prefix, strings.Join(entry.Replicas(), ", "), entry.State, prefix)
		}
		var nodes []string
		for _, name := range request.Nodes {
			node, err := s.findRunningShard(ctx, prefix, "nodes", name)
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

// Open makes a prefix accept generated keys, in addition to the prefixes that are already open.
func (s *Service) Open(ctx context.Context, name string) (api.Prefix, error) {
	return s.changeNamed(ctx, name, func(catalog *cluster.Catalog, prefix byte) error {
		switch catalog.Prefix(prefix).State {
		case cluster.Open:
			return errNoChange
		case cluster.Joining:
			return stillJoining(prefix)
		}
		reports := s.Nodes.Surveys(ctx, catalog, []byte{prefix, cluster.Root})
		if reports[0].Err != nil {
			return api.Errorf(http.StatusConflict, "prefix %c cannot be opened, since %v", prefix, reports[0].Err)
		}
		catalog.SetState(prefix, cluster.Open, s.Clock())
		entry := catalog.Prefix(prefix)
		// A prefix that is already full is marked KeepOpen. Otherwise the root would seal it again at once, and use up
		// a standby to replace it. A lack of disk space does not count as full here, because it is temporary, and
		// afterwards the prefix must be sealed when it fills, like any other.
		entry.KeepOpen = reports[0].Fill().Ratio >= reports[1].OpenNextAt
		catalog.Prefixes[string(prefix)] = entry
		return reports[1].Err
	})
}

// Seal stops a prefix from accepting generated keys. It refuses to seal the only open prefix.
func (s *Service) Seal(ctx context.Context, name string) (api.Prefix, error) {
	return s.changeNamed(ctx, name, func(catalog *cluster.Catalog, prefix byte) error {
		switch catalog.Prefix(prefix).State {
		case cluster.Sealed:
			return errNoChange
		case cluster.Joining:
			return stillJoining(prefix)
		}
		catalog.SetState(prefix, cluster.Sealed, s.Clock())
		if len(catalog.InState(cluster.Open)) == 0 {
			return api.Errorf(http.StatusConflict,
				"prefix %c is the only open one; open another first, or no key could be generated", prefix)
		}
		return nil
	})
}

// Cancel aborts the handover of a prefix that is still joining. The prefix's keys are still on the root, and can be
// written again.
func (s *Service) Cancel(ctx context.Context, name string) error {
	prefix, err := cluster.ParsePrefix(name)
	if err != nil {
		return api.Invalid("prefix", err)
	}
	return s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		state := catalog.Prefix(prefix).State
		switch state {
		case "":
			return noNode(prefix)
		case cluster.Joining:
			delete(catalog.Prefixes, name)
			return nil
		default:
			return api.Errorf(http.StatusConflict,
				"prefix %c is %s and holds its keys; only a join can be cancelled", prefix, state)
		}
	})
}

// changeNamed parses the name of a prefix, and calls changeAndReport for it. It refuses a prefix that has no node.
func (s *Service) changeNamed(
	ctx context.Context, name string, alter func(*cluster.Catalog, byte) error,
) (api.Prefix, error) {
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

// changeAndReport applies alter to the catalog, and returns the prefix's status afterwards.
func (s *Service) changeAndReport(
	ctx context.Context, prefix byte, alter func(*cluster.Catalog) error,
) (api.Prefix, error) {
	var result *cluster.Catalog
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		result = catalog
		return alter(catalog)
	})
	if err != nil && !errors.Is(err, errNoChange) {
		return api.Prefix{}, err
	}
	return s.report(ctx, result, prefix)[0], nil
}

func noNode(prefix byte) error {
	return api.FieldErrorf(http.StatusNotFound, "prefix",
		"%c has no node; give it one with: shortring prefix add %c NODE", prefix, prefix)
}

func stillJoining(prefix byte) error {
	return api.Errorf(http.StatusConflict, "prefix %c is still joining; wait for that, or cancel it", prefix)
}
