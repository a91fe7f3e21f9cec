package wire

import (
	"context"

	"shortring/internal/bucket"
)

// RateLeases holds the shard's method that hands out rate-limit tokens to routers.
type RateLeases interface {
	// Lease takes tokens from the rate-limit buckets that all routers share. Only the root's leader answers, and it
	// keeps the buckets in memory.
	Lease(ctx context.Context, asked []Lease) ([]Grant, error)
}

// Lease is one router's request for tokens from one bucket.
type Lease struct {
	Bucket string      `json:"bucket"`
	Rate   bucket.Rate `json:"rate"`
	// Owed is how many tokens the router used beyond its last grant. If it is negative, the router returns unused
	// tokens.
	Owed   float64 `json:"owed"`
	Wanted float64 `json:"wanted"`
}

// Grant is the answer to a Lease: the rate-limit tokens that the router is given.
type Grant struct {
	Tokens float64 `json:"tokens"`
	// Left is how many tokens the bucket holds afterwards, which may be fewer than zero.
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
