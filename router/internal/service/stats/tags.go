package stats

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/cursor"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

const (
	defaultTagsPerPage = 100

	// MaxTagsPerPage is the most tags that one call of ListTags returns.
	MaxTagsPerPage = 1000

	// maxTags limits how many tags Tags returns, to bound the memory that the list takes.
	maxTags = 50_000

	// tagBytes is the memory that a tag takes besides its name.
	tagBytes = 96

	// tagCursorLetter begins the cursor of a list of tags. The rest is the last tag of a page, which the caller has
	// seen.
	tagCursorLetter = "t"
)

// ListTags returns a page of the tags of the links that the caller may see.
func (s *Service) ListTags(ctx context.Context, caller links.Caller, request api.TagQuery) (api.TagPage, error) {
	filter, err := s.Links.Filter(caller, api.LinkFilter{Owner: request.Owner})
	if err != nil {
		return api.TagPage{}, err
	}
	encoded, hasLetter := strings.CutPrefix(request.Cursor, tagCursorLetter)
	after, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || request.Cursor != "" && !hasLetter {
		return api.TagPage{}, cursor.ErrInvalid
	}
	ctx, r, err := s.begin(ctx, caller, request.Patience)
	if err != nil {
		return api.TagPage{}, err
	}
	limit := cmp.Or(request.Limit, defaultTagsPerPage)
	query := wire.TagQuery{
		// A space at the end of the prefix counts, since the caller may be about to type the tag's next word.
		Filter: filter, Start: strings.TrimLeft(link.FoldText(request.Prefix), " "), After: string(after), Limit: limit + 1, Job: r.job,
	}
	var found wire.TagPage
	page := api.TagPage{Items: []api.Tag{}}
	err = r.follow(ctx, 0, 1, func() (_ wire.Progress, err error) {
		found, page.MissingPrefixes, err = s.Shards.Tags(ctx, query)
		return found.Progress, err
	})
	if err != nil {
		return api.TagPage{}, err
	}
	if len(found.Tags) > limit {
		found.Tags = found.Tags[:limit]
		page.NextCursor = new(tagCursorLetter + base64.RawURLEncoding.EncodeToString([]byte(found.Tags[limit-1].ID)))
	}
	for _, tag := range found.Tags {
		page.Items = append(page.Items, api.Tag{Name: tag.Name, Links: tag.Links, Clicks: tag.Clicks, Bots: tag.Bots})
	}
	return page, nil
}

// Tags returns all tags of the links that the caller may see, sorted by name. It fails if it would leave any link out.
func (s *Service) Tags(ctx context.Context, caller links.Caller) (tags []api.Tag, err error) {
	// Each page is a pass over all links, so the pages are as large as a reply can be sure to afford.
	const tagsPerPass = 5000
	var kept links.Kept
	for next := new(""); next != nil; {
		page, err := s.ListTags(ctx, caller, api.TagQuery{Limit: tagsPerPass, Cursor: *next})
		for _, tag := range page.Items {
			// The tag is charged twice, because it is held in the list and in the reply.
			kept.Add(ctx, 2*(tagBytes+len(tag.Name)))
		}
		if err := cmp.Or(err, shards.NoneMissing(page.MissingPrefixes), kept.Err); err != nil {
			return nil, err
		}
		tags = append(tags, page.Items...)
		if len(tags) > maxTags {
			return nil, api.Errorf(http.StatusUnprocessableEntity,
				"there are more than %d tags, which is too many for one list; page through /api/v1/tags", maxTags)
		}
		next = page.NextCursor
	}
	return tags, nil
}
