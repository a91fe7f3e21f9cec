package wire

import (
	"context"

	"shortring/internal/clicks"
	"shortring/internal/link"
)

// Tags lists the tags of a shard's links. Format 2 added it.
type Tags interface {
	// Tags returns the first tags that a query asks for, in the order of their ids.
	Tags(ctx context.Context, query TagQuery) (TagPage, error)
}

// TagQuery asks for the tags of the links that match a filter. A tag's id is what link.FoldTag makes of it.
type TagQuery struct {
	Filter link.Filter `json:"filter"`
	// Start is how the ids must begin, and After is an id that they must come after.
	Start string `json:"start,omitempty"`
	After string `json:"after,omitempty"`
	Limit int    `json:"limit"`
	// Prefixes is as in Query.
	Prefixes string `json:"prefixes"`
	Job      Job    `json:"job,omitempty"`
}

// TagTotal counts the links that have a tag, and all their clicks, including those that they were imported with.
type TagTotal struct {
	ID string `json:"id"`
	// Name is the spelling of the tag that sorts first.
	Name  string `json:"name"`
	Links int64  `json:"links"`
	clicks.Summary
}

// TagPage answers a TagQuery.
type TagPage struct {
	Progress
	Tags []TagTotal `json:"tags"`
}

// Tags implements Shard.
func (c *Client) Tags(ctx context.Context, query TagQuery) (TagPage, error) {
	return askJSON[TagPage](ctx, c, tagsPath, query)
}
