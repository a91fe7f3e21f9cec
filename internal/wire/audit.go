package wire

import (
	"context"

	"shortring/internal/audit"
)

// AuditLog holds the shard's method that reads the audit log.
type AuditLog interface {
	// Audit returns entries of the audit log, newest first.
	Audit(ctx context.Context, query audit.Query) (audit.Page, error)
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
