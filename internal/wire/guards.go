package wire

import (
	"context"

	"shortring/internal/audit"
	"shortring/internal/bucket"
)

// Guards is what a shard does for rate limits and the audit log.
type Guards interface {
	// Lease settles with the buckets that all routers share. Only the root's leader answers, and it keeps them in memory.
	Lease(ctx context.Context, asked []Lease) ([]Grant, error)
	// Audit returns entries of the audit log, newest first.
	Audit(ctx context.Context, query audit.Query) (audit.Page, error)
}

// Lease is one router's call on one bucket.
type Lease struct {
	Bucket string      `json:"bucket"`
	Rate   bucket.Rate `json:"rate"`
	// Owed is what was spent beyond the last grant, or if negative what is given back of it.
	Owed   float64 `json:"owed"`
	Wanted float64 `json:"wanted"`
}

// Grant answers a Lease.
type Grant struct {
	Tokens float64 `json:"tokens"`
	// Left is what the bucket holds afterwards, which may be a debt.
	Left float64 `json:"left"`
}

// Lease implements Shard.
func (c *Client) Lease(ctx context.Context, asked []Lease) ([]Grant, error) {
	grants, err := askJSON[[]Grant](ctx, c, leasePath, asked)
	if err == nil && len(grants) != len(asked) {
		return nil, errCutShort
	}
	return grants, err
}

// Audit implements Shard.
func (c *Client) Audit(ctx context.Context, query audit.Query) (audit.Page, error) {
	return askJSON[audit.Page](ctx, c, auditPath, query)
}

func encodeEvents(events []audit.Event) (message []byte) {
	for _, event := range events {
		message = AppendField(message, event.Encode())
	}
	return message
}

func decodeEvents(message []byte) ([]audit.Event, error) {
	if len(message) == 0 {
		return nil, nil
	}
	return decodeRows(message, 1, func(row [][]byte) (audit.Event, error) { return audit.Decode(row[0]) })
}
