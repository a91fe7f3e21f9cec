package stats

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"shortring/internal/access"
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
	filter, err := s.Links.Filter(caller, access.ReadLink, api.LinkFilter{Owner: request.Owner, Team: request.Team})
	if err != nil {
		return api.TagPage{}, err
	}
	encoded, hasLetter := strings.CutPrefix(request.Cursor, tagCursorLetter)
	after, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || request.Cursor != "" && !hasLetter {
		return api.TagPage{}, cursor.ErrInvalid
	}
	r, err := s.begin(ctx, caller, request.Patience)
	if err != nil {
		return api.TagPage{}, err
	}
	// A space at the end of the prefix counts, since the caller may be about to type the tag's next word.
	start := strings.TrimLeft(link.FoldText(request.Prefix), " ")
	query := wire.TagQuery{Filter: filter, Start: start, After: string(after), Limit: cmp.Or(request.Limit, defaultTagsPerPage)}
	page, last, err := s.pageOfTags(ctx, r, query)
	if last != "" {
		page.NextCursor = new(tagCursorLetter + base64.RawURLEncoding.EncodeToString([]byte(last)))
	}
	return page, err
}

// pageOfTags makes one pass over the links. If more tags follow the page, it also returns the id of the page's last tag.
func (s *Service) pageOfTags(ctx context.Context, r run, query wire.TagQuery) (page api.TagPage, last string, err error) {
	limit := query.Limit
	query.Limit++
	query.Job = r.job()
	var found wire.TagPage
	err = r.follow(ctx, wholeWork, func(ctx context.Context) (_ wire.Progress, err error) {
		found, page.MissingPrefixes, err = s.Shards.Tags(ctx, query)
		return found.Progress, err
	})
	if err != nil {
		return api.TagPage{}, "", err
	}
	if len(found.Tags) > limit {
		found.Tags = found.Tags[:limit]
		last = found.Tags[limit-1].ID
	}
	page.Items = []api.Tag{}
	for _, tag := range found.Tags {
		page.Items = append(page.Items, api.Tag{Name: tag.Name, Links: tag.Links, Clicks: tag.Clicks, Bots: tag.Bots})
	}
	return page, last, nil
}

// Tags returns all tags of the links that the caller may see, sorted by name. It fails if it would leave any link out.
func (s *Service) Tags(ctx context.Context, caller links.Caller) (tags []api.Tag, err error) {
	// Each page is a pass over all links, so the pages are as large as a reply can be sure to afford.
	const tagsPerPass = 5000
	filter, err := s.Links.Filter(caller, access.ReadLink, api.LinkFilter{})
	if err != nil {
		return nil, err
	}
	// All passes share one run, and so one limit on their time.
	r := s.beginSilently(caller)
	query := wire.TagQuery{Filter: filter, Limit: tagsPerPass}
	var kept links.Kept
	for {
		page, last, err := s.pageOfTags(ctx, r, query)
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
		if last == "" {
			return tags, nil
		}
		query.After = last
	}
}
