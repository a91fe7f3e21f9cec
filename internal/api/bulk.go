package api

import (
	"context"
	"fmt"
	"net/http"
)

// The limits of one bulk call.
const (
	MaxBulkItems = 1000
	MaxBulkBytes = 8 << 20

	// MaxBulkPasswords limits the links with a password in one call, so that hashing takes only a few seconds.
	MaxBulkPasswords = 100
)

// BulkCreate asks for many links.
type BulkCreate[T any] struct {
	Links []T `json:"links"`
}

// BulkEdit changes the tags, the owner or the team of many links. It sets Tags if that is given, then adds, then removes.
type BulkEdit struct {
	Keys       []string           `json:"keys"`
	Domain     string             `json:"domain,omitempty"`
	Tags       Optional[[]string] `json:"tags,omitzero"`
	AddTags    []string           `json:"add_tags,omitempty"`
	RemoveTags []string           `json:"remove_tags,omitempty"`
	Owner      Optional[string]   `json:"owner,omitzero"`
	Team       Optional[string]   `json:"team,omitzero"`
}

// BulkDelete deletes many links.
type BulkDelete struct {
	Keys   []string `json:"keys"`
	Domain string   `json:"domain,omitempty"`
}

// BulkResults answers a bulk call, item by item and in order.
type BulkResults struct {
	Results []BulkResult `json:"results"`
}

// BulkResult is the answer that a call for this item alone would have got.
type BulkResult struct {
	Status int      `json:"status"`
	Link   *Link    `json:"link,omitempty"`
	Error  *Problem `json:"error,omitempty"`
}

// CreateLinks makes many links. With an idempotency key, the same call can be repeated.
func (c *Client) CreateLinks(ctx context.Context, links []NewLink, idempotencyKey string) (BulkResults, error) {
	return c.bulk(ctx, len(links), request{
		method: http.MethodPost, path: "links/bulk", header: idempotent(idempotencyKey), body: BulkCreate[NewLink]{Links: links},
	})
}

// EditLinks changes the tags, the owner or the team of many links.
func (c *Client) EditLinks(ctx context.Context, edit BulkEdit) (BulkResults, error) {
	return c.bulk(ctx, len(edit.Keys), request{method: http.MethodPost, path: "links/bulk-edit", body: edit})
}

// DeleteLinks deletes many links.
func (c *Client) DeleteLinks(ctx context.Context, keys []string) (BulkResults, error) {
	return c.bulk(ctx, len(keys), request{method: http.MethodPost, path: "links/bulk-delete", body: BulkDelete{Keys: keys}})
}

// bulk makes a bulk call. It fails unless there is one result for each item, because callers pair them by position.
func (c *Client) bulk(ctx context.Context, items int, r request) (BulkResults, error) {
	answer, err := call[BulkResults](ctx, c, r)
	if err == nil && len(answer.Results) != items {
		err = fmt.Errorf("%s answered %d of %d items, and not as shortring does", c.server, len(answer.Results), items)
	}
	if err != nil {
		return BulkResults{}, err
	}
	return answer, nil
}
