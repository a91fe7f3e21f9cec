package prefixes

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
)

// errAsAsked ends a change that has nothing to do.
var errAsAsked = errors.New("it already is as asked")

// Add gives a prefix to a node, which then takes over the prefix's parked keys.
func (s *Service) Add(ctx context.Context, request api.NewPrefix) (api.Prefix, error) {
	prefix, err := cluster.ParsePrefix(request.Prefix)
	if err != nil {
		return api.Prefix{}, api.Invalid("prefix", err)
	}
	if len(request.Nodes) != 1 {
		return api.Prefix{}, api.FieldErrorf(http.StatusBadRequest, "nodes", "must name exactly one node, since a prefix has no replicas")
	}
	candidates := s.membersNamed(ctx, strings.TrimSpace(request.Nodes[0]))
	return s.changeAndReport(ctx, prefix, func(catalog *cluster.Catalog) error {
		if entry := catalog.Prefix(prefix); entry.State != "" {
			if slices.ContainsFunc(candidates, func(m cluster.Member) bool { return m.ID == entry.Node() }) && !s.replaced(ctx, entry.Node(), candidates) {
				return errAsAsked
			}
			return api.FieldErrorf(http.StatusConflict, "prefix", "%c is already on node %s, where it is %s", prefix, entry.Node(), entry.State)
		}
		node, err := s.pick(ctx, prefix, request.Nodes[0], candidates)
		catalog.Prefixes[string(prefix)] = cluster.Prefix{State: cluster.Joining, Nodes: []string{node}, Join: cluster.NewID()}
		return err
	})
}

// membersNamed returns the node with this id, or all that were last seen at this address.
func (s *Service) membersNamed(ctx context.Context, name string) []cluster.Member {
	var addresses []netip.Addr
	host, port, err := net.SplitHostPort(name)
	if err == nil {
		addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a name that is not found names no node
	}
	return slices.DeleteFunc(s.Nodes.Members(), func(m cluster.Member) bool {
		return m.ID != name && !(strconv.Itoa(int(m.Address.Port())) == port &&
			slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap() == m.Address.Addr() }))
	})
}

// replaced reports whether another node now answers where this one was.
func (s *Service) replaced(ctx context.Context, node string, candidates []cluster.Member) bool {
	return slices.ContainsFunc(candidates, func(m cluster.Member) bool {
		return m.ID != node && m.Prefix != "" && s.Nodes.Status(ctx, m.ID).Err == nil
	})
}

// pick returns the candidate that answers. Gossip takes a while to give up on a
// node, so it alone cannot say which of two at one address is there.
func (s *Service) pick(ctx context.Context, prefix byte, name string, candidates []cluster.Member) (string, error) {
	var unfit error
	for _, member := range candidates {
		switch {
		case !member.Alive():
		case member.Prefix == "":
			unfit = api.FieldErrorf(http.StatusConflict, "nodes", "names a router; start a shard with: shortring shard --prefix %c", prefix)
		case s.Nodes.Status(ctx, member.ID).Err != nil:
		case member.Prefix != string(prefix):
			unfit = api.FieldErrorf(http.StatusConflict, "nodes", "names a shard that was started for prefix %s, not %c", member.Prefix, prefix)
		default:
			return member.ID, nil
		}
	}
	switch {
	case unfit != nil:
		return "", unfit
	case s.Nodes.Peers == nil:
		return "", api.Errorf(http.StatusConflict, "this node has no cluster port; restart it with --cluster-listen")
	}
	return "", api.FieldErrorf(http.StatusNotFound, "nodes", "names %.100q, and no node that answers has that id or cluster address", name)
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
		reports := s.Nodes.Statuses(ctx, catalog, []byte{prefix, cluster.Root})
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
