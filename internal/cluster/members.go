package cluster

import (
	"net/netip"
	"time"

	"shortring/internal/format"
)

// Service names the only kind of request that a router serves: redirects or the API. It is empty for a router that
// serves both.
type Service string

// These are the kinds of request to which a router can be limited.
const (
	OnlyRedirects Service = "redirects"
	OnlyAPI       Service = "api"
)

// Member is a node, as gossip last described it.
type Member struct {
	ID string `json:"id"`
	// Address is where the node gossips. Calls go to the next port.
	Address netip.AddrPort `json:"address"`
	// Prefix is the prefix that the node's shard is for, or empty if the node has no shard.
	Prefix  string  `json:"prefix,omitempty"`
	Router  bool    `json:"router,omitempty"`
	Only    Service `json:"only,omitempty"`
	Zone    string  `json:"zone,omitempty"`
	Cluster string  `json:"cluster"`
	// Speaks is the data format that the node uses with its peers, which is the cluster's format as far as the node
	// knows. A node of format 1 refuses any peer that uses another format.
	Speaks format.Number `json:"wire"`
	// Reads is the latest format that the node can read. A node of format 1 leaves it out.
	Reads format.Number `json:"reads,omitempty"`
	// Release is the version of the node's binary. It is only shown to operators.
	Release string `json:"release,omitempty"`
	// Started is when the node started, which tells the runs of one node apart.
	Started int64 `json:"started"`
	// Catalog is the version of the node's copy of the catalog.
	Catalog Version `json:"catalog"`
	// Trouble is what the node's router has found wrong.
	Trouble RouterTrouble `json:"trouble,omitzero"`

	// GoneSince is when gossip lost the node, and zero while it is alive. It is not sent or saved.
	GoneSince time.Time `json:"-"`
}

// LatestFormat returns the latest format that the node can read.
func (m Member) LatestFormat() format.Number {
	return m.Reads.OrFirst()
}

// Alive reports whether gossip still hears from the node.
func (m Member) Alive() bool {
	return m.GoneSince.IsZero()
}

// RouterTrouble holds the faults that a router has found in its surroundings. It is gossiped, so that any router can
// report them.
type RouterTrouble struct {
	// Proxy is the address of a proxy whose clients the router cannot tell apart.
	Proxy string `json:"proxy,omitempty"`
	// SpoolDamaged says that some of the clicks which the router had saved could not be read at its start.
	SpoolDamaged bool `json:"spool_damaged,omitempty"`
	// SpoolFailing says that the router cannot save the clicks that wait for a shard.
	SpoolFailing bool `json:"spool_failing,omitempty"`
}
