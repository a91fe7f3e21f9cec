package api

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Backup tells the cluster that a complete backup has been taken.
type Backup struct {
	Began time.Time `json:"began"`
}

// Dump returns a stream of a prefix's dump, which the caller must close. Only the context limits how long it takes.
func (c *Client) Dump(ctx context.Context, prefix string) (io.ReadCloser, error) {
	withoutTimeout := *c.http
	withoutTimeout.Timeout = 0
	return c.send(ctx, &withoutTimeout, request{method: http.MethodGet, path: prefixPath(prefix) + "/dump"})
}

// AcceptLoss tells a prefix to go on without the clicks and audit events that all its replicas have lost.
func (c *Client) AcceptLoss(ctx context.Context, prefix string) (Prefix, error) {
	return call[Prefix](ctx, c, request{method: http.MethodPost, path: prefixPath(prefix) + "/accept-loss"})
}

// RecordBackup reports a backup, so that the status and the metrics show it.
func (c *Client) RecordBackup(ctx context.Context, backup Backup) error {
	return c.do(ctx, request{method: http.MethodPost, path: "backups", body: backup}, nil)
}
