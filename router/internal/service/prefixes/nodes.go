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

// membersNamed returns the node with this id, or all that were last seen at this address.
func (s *Service) membersNamed(ctx context.Context, name string) []cluster.Member {
	var addresses []netip.Addr
	name = strings.TrimSpace(name)
	host, port, err := net.SplitHostPort(name)
	if err == nil {
		addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a name that is not found names no node
	}
	return slices.DeleteFunc(s.Nodes.Members(), func(m cluster.Member) bool {
		return m.ID != name && !(strconv.Itoa(int(m.Address.Port())) == port &&
			slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap() == m.Address.Addr() }))
	})
}

// replicaNamed returns the prefix's replica that has this id or address, or "". An address may have
// passed to a node with an empty disk, and latest says whether that is meant, or the one before it.
func (s *Service) replicaNamed(ctx context.Context, entry cluster.Prefix, name string, latest bool) string {
	if id := strings.TrimSpace(name); entry.Has(id) {
		return id
	}
	found := ""
	for _, member := range s.membersNamed(ctx, name) {
		answers := member.Prefix != "" && s.Nodes.Status(ctx, member.ID).Err == nil
		switch {
		case answers && latest && !entry.Has(member.ID):
			return ""
		case entry.Has(member.ID) && (found == "" || answers == latest):
			found = member.ID
		}
	}
	return found
}

// pick returns the node of this name that answers. Gossip takes a while to give up
// on a node, so it alone cannot say which of two at one address is there.
func (s *Service) pick(ctx context.Context, prefix byte, field, name string) (wire.Report, error) {
	var unfit error
	for _, member := range s.membersNamed(ctx, name) {
		if !member.Alive() {
			continue
		}
		if member.Prefix == "" {
			unfit = api.FieldErrorf(http.StatusConflict, field, "names a router; start a shard with: shortring shard --prefix %c", prefix)
			continue
		}
		switch report := s.Nodes.Status(ctx, member.ID); {
		case report.Err != nil:
		case member.Prefix != string(prefix):
			unfit = api.FieldErrorf(http.StatusConflict, field, "names a shard that was started for prefix %s, not %c", member.Prefix, prefix)
		default:
			return report, nil
		}
	}
	switch {
	case unfit != nil:
		return wire.Report{}, unfit
	case s.Nodes.Peers == nil:
		return wire.Report{}, api.Errorf(http.StatusConflict, "this node has no cluster port; restart it with --cluster-listen")
	}
	return wire.Report{}, api.FieldErrorf(http.StatusNotFound, field, "names %.100q, and no node that answers has that id or cluster address", name)
}
