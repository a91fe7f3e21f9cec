package api

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Backup tells the cluster of a backup that is whole.
type Backup struct {
	Began time.Time `json:"began"`
}

// Dump returns a prefix's dump as it is made, which the caller must close. Only the context limits its time.
func (c *Client) Dump(ctx context.Context, prefix string) (io.ReadCloser, error) {
	unhurried := *c.http
	unhurried.Timeout = 0
	return c.send(ctx, &unhurried, request{method: http.MethodGet, path: prefixPath(prefix) + "/dump"})
}

// AcceptLoss gives up the clicks and audit entries that every replica of a prefix has lost.
func (c *Client) AcceptLoss(ctx context.Context, prefix string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/accept-loss"})
}

// RecordBackup has status and the metrics show a backup.
func (c *Client) RecordBackup(ctx context.Context, backup Backup) error {
	return c.do(ctx, request{method: http.MethodPost, path: "backups", body: backup}, nil)
}
