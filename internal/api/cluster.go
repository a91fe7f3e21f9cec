package api

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"shortring/ring"
)

// Prefix is a prefix that has a node.
type Prefix struct {
	Prefix string    `json:"prefix"`
	State  string    `json:"state"`
	Nodes  []Replica `json:"nodes"`
	// Leaving counts the nodes that have been removed, and that its group has yet to let go.
	Leaving int `json:"leaving"`
	// Fill is that of its fullest replica, or nil if none answered.
	Fill *Fill `json:"fill"`
	// Problem says what is wrong with the prefix, if anything is.
	Problem string `json:"problem,omitempty"`
}

// The roles of a replica.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower" // has every write
	RoleBehind   = "behind"   // serves what it has, and may lack recent writes
	RoleCopying  = "copying"  // has no whole copy, and serves nothing
	RoleDown     = "down"     // does not answer
)

// Replica is one of the nodes that are to hold a prefix.
type Replica struct {
	Node
	// ReadOnly says that it is never to vote, and Votes that it does now.
	ReadOnly bool   `json:"read_only"`
	Votes    bool   `json:"votes"`
	Role     string `json:"role"`
	// Applied is the last entry of the prefix's log that it has.
	Applied uint64 `json:"applied"`
	// LagSeconds is nil if it has not caught up since its start.
	LagSeconds *float64 `json:"lag_seconds"`
	// Copied counts the records that it has copied, out of about ToCopy, while it is copying.
	Copied  int64  `json:"copied"`
	ToCopy  int64  `json:"to_copy"`
	Problem string `json:"problem,omitempty"`
	// Warning says that the node doubts its clock, which does not keep it from serving.
	Warning string `json:"warning,omitempty"`
}

// NewReplica asks for a node, named by its id or its cluster address, to hold a prefix too.
type NewReplica struct {
	Node     string `json:"node"`
	ReadOnly bool   `json:"read_only"`
}

// Fill says how full a prefix is, and how fast it fills.
type Fill struct {
	Links    int64   `json:"links"`
	Records  int64   `json:"records"`
	Capacity int64   `json:"capacity"`
	Ratio    float64 `json:"ratio"`
	// Loose counts the records that are files, and Packing says that they are being packed on request.
	Loose   int64 `json:"loose"`
	Packing bool  `json:"packing"`
	// Rings counts the links in each of the 62 rings.
	Rings []int64 `json:"rings,omitempty"`
	// Term is what gives the ratio: records, disk or inodes.
	Term          string   `json:"term"`
	LinksPerDay   int64    `json:"links_per_day"`
	DaysUntilFull *float64 `json:"days_until_full"`
}

// NewPrefix asks for a prefix to be given to nodes, each named by its id or its cluster address.
type NewPrefix struct {
	Prefix string   `json:"prefix"`
	Nodes  []string `json:"nodes"`
}

// Node is a member of the cluster.
type Node struct {
	ID string `json:"id"`
	// Address is empty for a node that has no cluster port, or was never heard from.
	Address string `json:"address"`
	Alive   bool   `json:"alive"`
	Router  bool   `json:"router"`
	Zone    string `json:"zone,omitempty"`
	// Version is that of its binary.
	Version string `json:"version,omitempty"`
	// Prefix is the one that the node's shard is for, or empty if it has no shard.
	Prefix string `json:"prefix"`
	// Waiting says that it has a shard which the catalog does not name.
	Waiting bool `json:"waiting"`
	// Retired says that such a shard still has data, from before it was removed or replaced.
	Retired bool `json:"retired,omitempty"`
}

// Status is the whole cluster, as one router sees it.
type Status struct {
	Cluster         string `json:"cluster"`
	CatalogRevision uint64 `json:"catalog_revision"`
	// LastBackup is when the last whole backup began, or nil.
	LastBackup *time.Time `json:"last_backup"`
	Healthy    bool       `json:"healthy"`
	Nodes      []Node     `json:"nodes"`
	Prefixes   []Prefix   `json:"prefixes"`
	// Warnings say what routers have found wrong around themselves. They do not count against Healthy.
	Warnings []string `json:"warnings,omitempty"`
}

// Location says where a key lives, or would.
type Location struct {
	Key    string `json:"key"`
	Prefix string `json:"prefix"`
	Ring   int    `json:"ring"`
	Path   string `json:"path"`
	// Placement is nil if no router was asked.
	*Placement
}

// LocationOf returns what follows from a key alone.
func LocationOf(key string) Location {
	return Location{Key: key, Prefix: string(ring.Prefix(key)), Ring: ring.Of(key), Path: ring.Path(key)}
}

// Placement is what only a running cluster knows of a key.
type Placement struct {
	// Parked says that the key is on the root, since its prefix has no node.
	Parked bool   `json:"parked"`
	Nodes  []Node `json:"nodes"`
	// State is the link's state, or "absent", or "unknown" if its shard did not answer.
	State string `json:"state"`
	// Tier is "tree" or "pack", and empty unless the link is stored.
	Tier string `json:"tier,omitempty"`
}

// Prefixes returns the prefixes that have a node, in the order in which they open.
func (c *Client) Prefixes(ctx context.Context) (List[Prefix], error) {
	return call[List[Prefix]](ctx, c, request{method: http.MethodGet, path: "prefixes"})
}

// AddPrefix begins to hand a prefix over to a node. It is safe to repeat.
func (c *Client) AddPrefix(ctx context.Context, prefix NewPrefix) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: "prefixes", body: prefix})
}

// AddReplica begins to copy a prefix to one more node. It is safe to repeat.
func (c *Client) AddReplica(ctx context.Context, prefix string, replica NewReplica) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/replicas", body: replica})
}

// RemoveReplica begins to take a node, named by its id or its cluster address, out of a prefix.
func (c *Client) RemoveReplica(ctx context.Context, prefix, node string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodDelete, path: prefixPath(prefix) + "/replicas/" + url.PathEscape(node)})
}

// OpenPrefix has a prefix take generated keys.
func (c *Client) OpenPrefix(ctx context.Context, prefix string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/open"})
}

// SealPrefix has a prefix take no more generated keys.
func (c *Client) SealPrefix(ctx context.Context, prefix string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/seal"})
}

// PackPrefix begins to move all of a prefix's files to its pack.
func (c *Client) PackPrefix(ctx context.Context, prefix string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/pack"})
}

// CancelPrefix ends a join, and leaves the prefix's keys on the root.
func (c *Client) CancelPrefix(ctx context.Context, prefix string) error {
	return c.do(ctx, request{method: http.MethodPost, path: prefixPath(prefix) + "/cancel"}, nil)
}

// Status returns the nodes and the prefixes.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, request{method: http.MethodGet, path: "status"})
}

// Locate says where a key is stored.
func (c *Client) Locate(ctx context.Context, key string) (Location, error) {
	return call[Location](ctx, c, request{method: http.MethodGet, path: linkPath(key) + "/location"})
}

func prefixPath(prefix string) string {
	return "prefixes/" + url.PathEscape(prefix)
}
