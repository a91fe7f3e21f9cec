package api

import (
	"context"
	"net/http"
	"net/url"
)

// TagQuery asks for a page of tags, in the order of their names. Its fields are sent as query parameters.
type TagQuery struct {
	// Prefix is how the tags must begin, in any letter case.
	Prefix string
	// Owner and Team, if they are set, have only the links of that user and of that team counted.
	Owner, Team string
	Limit       int
	Cursor      string
	Patience
}

// Tag is a tag with the number of links that have it, and all clicks that those links have ever had. Deleted links are
// left out, and imported clicks are included.
type Tag struct {
	Name   string `json:"name"`
	Links  int64  `json:"links"`
	Clicks int64  `json:"clicks"`
	// Bots counts the visits by bots, which Clicks leaves out. It is not sent.
	Bots int64 `json:"-"`
}

// TagPage is part of the list of tags. The list has ended when NextCursor is nil.
type TagPage struct {
	Items      []Tag   `json:"items"`
	NextCursor *string `json:"next_cursor"`
	// MissingPrefixes names the prefixes that did not answer. The counts lack their links.
	MissingPrefixes []string `json:"missing_prefixes,omitempty"`
}

// TagRename asks to replace some tags with another, on all the links that the caller may edit. If links have the new
// tag already, or there are several old tags, that is a merge.
type TagRename struct {
	Tags   []string `json:"tags"`
	To     string   `json:"to"`
	Cursor string   `json:"cursor,omitempty"`
}

// Tags returns a page of tags. If the query has no Wait, it follows a long count to its end. Otherwise it may return an
// *Unfinished.
func (c *Client) Tags(ctx context.Context, query TagQuery) (TagPage, error) {
	values := url.Values{
		"prefix": {query.Prefix}, "owner": {query.Owner}, "team": {query.Team},
		"limit": {positive(query.Limit)}, "cursor": {query.Cursor},
	}
	return follow[TagPage](ctx, c, "tags", values, query.Patience)
}

// RenameTags does one step of a rename.
func (c *Client) RenameTags(ctx context.Context, rename TagRename) (Progress, error) {
	return call[Progress](ctx, c, request{method: http.MethodPost, path: "tags/rename", body: rename})
}
