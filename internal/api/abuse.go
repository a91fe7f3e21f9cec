package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// The modes of blocking. The mode decides for a host that no entry covers.
const (
	BlocklistMode = "blocklist" // Links may lead to such a host.
	AllowlistMode = "allowlist" // Links may not lead to such a host.
)

// Block says whether links may lead to a host and its subdomains.
type Block struct {
	Host      string    `json:"host"`
	Allow     bool      `json:"allow"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
}

// NewBlock asks for a host to be blocked or, with Allow, to be allowed.
type NewBlock struct {
	Host   string `json:"host"`
	Allow  bool   `json:"allow,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// BlockMode asks for BlocklistMode or AllowlistMode.
type BlockMode struct {
	Mode string `json:"mode"`
}

// Blocks holds the mode of blocking, and all blocked and allowed hosts.
type Blocks struct {
	Mode  string  `json:"mode"`
	Items []Block `json:"items"`
	// HostsInFiles counts the hosts in the blocklist files of the router that answers.
	HostsInFiles int `json:"hosts_in_files"`
}

// Allowed returns the hosts whose entries allow them.
func (b Blocks) Allowed() (hosts []string) {
	for _, entry := range b.Items {
		if entry.Allow {
			hosts = append(hosts, entry.Host)
		}
	}
	return hosts
}

// Takedown asks to disable all links of an owner, all links to a host, or those that match both. With Lift, it asks to
// undo that.
type Takedown struct {
	Owner  string `json:"owner,omitempty"`
	Host   string `json:"host,omitempty"`
	Lift   bool   `json:"lift,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// Progress answers one step of a change to any number of links. The change is complete when NextCursor is nil.
type Progress struct {
	Changed    int     `json:"changed"`
	NextCursor *string `json:"next_cursor"`
}

// Blocks returns the blocked and the allowed hosts.
func (c *Client) Blocks(ctx context.Context) (Blocks, error) {
	return call[Blocks](ctx, c, request{method: http.MethodGet, path: "blocks"})
}

// AddBlock blocks or allows a host.
func (c *Client) AddBlock(ctx context.Context, block NewBlock) (Block, error) {
	return call[Block](ctx, c, request{method: http.MethodPost, path: "blocks", body: block})
}

// RemoveBlock removes a host's entry.
func (c *Client) RemoveBlock(ctx context.Context, host string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "blocks/" + url.PathEscape(host)}, nil)
}

// SetBlockMode sets the mode of blocking.
func (c *Client) SetBlockMode(ctx context.Context, mode string) (Blocks, error) {
	return call[Blocks](ctx, c, request{method: http.MethodPatch, path: "blocks", body: BlockMode{Mode: mode}})
}

// TakeDown does one step of a takedown.
func (c *Client) TakeDown(ctx context.Context, takedown Takedown) (Progress, error) {
	return call[Progress](ctx, c, request{method: http.MethodPost, path: "takedowns", body: takedown})
}
