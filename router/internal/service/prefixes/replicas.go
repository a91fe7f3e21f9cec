package prefixes

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// AddReplica adds a node as a replica of a prefix. If the node is already a replica, AddReplica sets whether it votes.
func (s *Service) AddReplica(ctx context.Context, name string, request api.NewReplica) (api.Prefix, error) {
	return s.changeReplicas(ctx, name, func(entry *cluster.Prefix, prefix byte) error {
		node, err := s.findRunningShard(ctx, prefix, "node", request.Node)
		switch {
		case err != nil:
			return err
		case node.Group != "" && node.Group != entry.Group:
			return api.FieldErrorf(http.StatusConflict, "node",
				"%s holds another history of prefix %c, from before a restore, a recovery or a cancelled join; "+
					"start it on an empty folder", node.Node, prefix)
		case entry.Has(node.Node) && slices.Contains(entry.ReadOnly, node.Node) == request.ReadOnly:
			return errNoChange
		case !entry.Has(node.Node) && len(entry.Replicas()) >= cluster.MaxReplicas:
			return api.Errorf(http.StatusConflict, "prefix %c has %d replicas, which is the most", prefix, cluster.MaxReplicas)
		}
		if err := s.removeFromEntry(ctx, entry, prefix, node.Node); err != nil {
			return err
		}
		if request.ReadOnly {
			entry.ReadOnly = append(entry.ReadOnly, node.Node)
		} else {
			entry.Nodes = append(entry.Nodes, node.Node)
		}
		return nil
	})
}

// RemoveReplica removes a node, which may be dead, from the replicas of a prefix. The node's data folder is left as it
// is.
func (s *Service) RemoveReplica(ctx context.Context, name, nodeName string) (api.Prefix, error) {
	return s.changeReplicas(ctx, name, func(entry *cluster.Prefix, prefix byte) error {
		node := s.replicaNamed(ctx, *entry, nodeName, false)
		if node == "" {
			return api.FieldErrorf(http.StatusNotFound, "node",
				"%.100q is unknown: no replica of prefix %c has that id or cluster address", nodeName, prefix)
		}
		// If several nodes have had this address, the running one must be named by its id. Otherwise, repeating the
		// command that removed a dead node would remove the node that took over its address.
		if node != strings.TrimSpace(nodeName) && len(s.membersNamed(ctx, nodeName)) > 1 && s.Nodes.Status(ctx, node).Err == nil {
			return api.FieldErrorf(http.StatusConflict, "node",
				"%.100q has been the address of several nodes; to remove the one that runs there now, name it: %s", nodeName, node)
		}
		return s.removeFromEntry(ctx, entry, prefix, node)
	})
}

// removeFromEntry removes a node from a prefix's catalog entry. It refuses to remove a voter unless the prefix has a
// leader, and a majority of the remaining voters is up to date.
func (s *Service) removeFromEntry(ctx context.Context, entry *cluster.Prefix, prefix byte, node string) error {
	isNode := func(other string) bool { return other == node }
	if !slices.Contains(entry.Nodes, node) {
		entry.ReadOnly = slices.DeleteFunc(entry.ReadOnly, isNode)
		return nil
	}
	survey := s.Nodes.Survey(ctx, *entry)
	entry.Nodes = slices.DeleteFunc(entry.Nodes, isNode)
	var staying, current int
	for _, replica := range survey.Replicas {
		if slices.Contains(entry.Nodes, replica.Node) && slices.Contains(survey.Voters, replica.Node) {
			staying++
			if replica.Role >= wire.Current {
				current++
			}
		}
	}
	switch {
	case survey.Role != wire.Leader:
		return api.Errorf(http.StatusConflict,
			"prefix %c has no leader, so its replicas cannot be changed; bring a majority back, or see: shortring recover --help", prefix)
	case staying == 0:
		return api.Errorf(http.StatusConflict,
			"node %s is the only replica of prefix %c that votes; add another first, and let it catch up", node, prefix)
	case current <= staying/2:
		return api.Errorf(http.StatusConflict,
			"without node %s, prefix %c would have no majority that is up to date; remove the replicas that are down first", node, prefix)
	}
	return nil
}

// changeReplicas applies alter to the catalog entry of a prefix. It refuses a prefix that is still joining.
func (s *Service) changeReplicas(
	ctx context.Context, name string, alter func(*cluster.Prefix, byte) error,
) (api.Prefix, error) {
	return s.changeNamed(ctx, name, func(catalog *cluster.Catalog, prefix byte) error {
		entry := catalog.Prefix(prefix)
		if entry.State == cluster.Joining {
			return stillJoining(prefix)
		}
		if err := alter(&entry, prefix); err != nil {
			return err
		}
		catalog.Prefixes[string(prefix)] = entry
		return nil
	})
}
