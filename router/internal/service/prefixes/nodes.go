package prefixes

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// membersNamed returns the node whose id is name, or all the nodes that were last seen at the address name.
func (s *Service) membersNamed(ctx context.Context, name string) []cluster.Member {
	var addresses []netip.Addr
	name = strings.TrimSpace(name)
	host, port, err := net.SplitHostPort(name)
	if err == nil {
		// The error is ignored: a host that cannot be resolved simply matches no node.
		addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	return slices.DeleteFunc(s.Nodes.Members(), func(m cluster.Member) bool {
		return m.ID != name && !(strconv.Itoa(int(m.Address.Port())) == port &&
			slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap() == m.Address.Addr() }))
	})
}

// replicaNamed returns the id of the prefix's replica that has the given id or address, or "" if there is none.
//
// An address can match several nodes, because a node that restarts with an empty disk gets a new id. If preferRunning
// is set, the address means the node that answers there. Otherwise it means the node that was replaced, if that node is
// still a replica.
func (s *Service) replicaNamed(ctx context.Context, entry cluster.Prefix, name string, preferRunning bool) string {
	if id := strings.TrimSpace(name); entry.Has(id) {
		return id
	}
	found := ""
	for _, member := range s.membersNamed(ctx, name) {
		running := member.Prefix != "" && s.Nodes.Status(ctx, member.ID).Err == nil
		switch {
		case running && preferRunning && !entry.Has(member.ID):
			return ""
		case entry.Has(member.ID) && (found == "" || running == preferRunning):
			found = member.ID
		}
	}
	return found
}

// findRunningShard returns the status of the running shard that has the given id or address, and checks that it was
// started for the prefix. It calls each matching node, because gossip takes a while to notice that a node is dead, and
// so cannot say which of two nodes at one address is running.
func (s *Service) findRunningShard(ctx context.Context, prefix byte, field, name string) (wire.Report, error) {
	var mismatch error
	for _, member := range s.membersNamed(ctx, name) {
		if !member.Alive() {
			continue
		}
		if member.Prefix == "" {
			mismatch = api.FieldErrorf(http.StatusConflict, field,
				"names a router; start a shard with: shortring shard --prefix %c", prefix)
			continue
		}
		report := s.Nodes.Status(ctx, member.ID)
		switch {
		case report.Err != nil:
		case member.Prefix != string(prefix):
			mismatch = api.FieldErrorf(http.StatusConflict, field,
				"names a shard that was started for prefix %s, not %c", member.Prefix, prefix)
		default:
			return report, nil
		}
	}
	switch {
	case mismatch != nil:
		return wire.Report{}, mismatch
	case s.Nodes.Peers == nil:
		return wire.Report{}, api.Errorf(http.StatusConflict,
			"this node has no cluster port; restart it with --cluster-listen")
	}
	return wire.Report{}, api.FieldErrorf(http.StatusNotFound, field,
		"names %.100q, and no node that answers has that id or cluster address", name)
}
