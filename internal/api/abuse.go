package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// The modes, which say what becomes of a host that no entry covers.
const (
	BlocklistMode = "blocklist" // links may lead to it
	AllowlistMode = "allowlist" // they may not
)

// Block says whether links may lead to a host and its subdomains.
type Block struct {
	Host      string    `json:"host"`
	Allow     bool      `json:"allow"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
}

// NewBlock asks for an entry.
type NewBlock struct {
	Host   string `json:"host"`
	Allow  bool   `json:"allow,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// BlockMode sets the mode.
type BlockMode struct {
	Mode string `json:"mode"`
}

// Blocks is all entries.
type Blocks struct {
	Mode  string  `json:"mode"`
	Items []Block `json:"items"`
	// HostsInFiles counts those in the blocklists of the router that answers.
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

// Takedown disables the links of an owner, to a host, or both; or with Lift, undoes that.
type Takedown struct {
	Owner  string `json:"owner,omitempty"`
	Host   string `json:"host,omitempty"`
	Lift   bool   `json:"lift,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// Progress answers one step of a change to any number of links. The change is whole when NextCursor is nil.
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

// SetBlockMode sets the mode.
func (c *Client) SetBlockMode(ctx context.Context, mode string) (Blocks, error) {
	return call[Blocks](ctx, c, request{method: http.MethodPatch, path: "blocks", body: BlockMode{Mode: mode}})
}

// TakeDown does one step of a takedown.
func (c *Client) TakeDown(ctx context.Context, takedown Takedown) (Progress, error) {
	return call[Progress](ctx, c, request{method: http.MethodPost, path: "takedowns", body: takedown})
}
