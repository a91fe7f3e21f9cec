package api

import (
	"context"
	"net/http"
)

// SimilarLinks holds the links that a mistyped key may have meant, the likeliest first.
type SimilarLinks struct {
	Items []Link `json:"items"`
}

// SimilarLinks returns the links whose keys are like this one, which need not exist.
func (c *Client) SimilarLinks(ctx context.Context, key string) (SimilarLinks, error) {
	return call[SimilarLinks](ctx, c, request{method: http.MethodGet, path: linkPath(key) + "/similar"})
}
