package stats

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

// maxTags limits how many tags Tags returns, to bound the memory that the list takes.
const maxTags = 50_000

// tagBytes is the memory that a tag takes besides its name.
const tagBytes = 96

// Totals holds the number of links in a set, not counting deleted ones, and their all-time clicks and bot visits.
// Clicks includes imported clicks.
type Totals struct{ Links, Clicks, Bots int64 }

func (t *Totals) add(one api.Link) {
	t.Links++
	t.Clicks += *one.Clicks
	t.Bots += one.Bots
}

// Totals returns the totals of all the links that the caller may see. If the caller sees every link, the shards supply
// the totals. Otherwise Totals has to go through the links one by one.
func (s *Service) Totals(ctx context.Context, caller links.Caller) (totals Totals, err error) {
	if !caller.SeesAll() {
		err = s.Links.Each(ctx, caller, links.Walk{Clicks: true}, func(one api.Link) bool {
			totals.add(one)
			return true
		})
		return totals, err
	}
	counts, err := s.Shards.Counts(ctx)
	if err != nil {
		return totals, err
	}
	ctx, cancel := context.WithTimeout(ctx, sumTimeout)
	defer cancel()
	sum, missing, err := s.Shards.Stats(ctx, wire.StatsQuery{Edges: []clicks.Hour{0, math.MaxInt32}})
	err = cmp.Or(err, shards.NoneMissing(missing))
	if err != nil && ctx.Err() != nil {
		return totals, api.Errorf(http.StatusServiceUnavailable, "all clicks could not be added up within %v", sumTimeout)
	}
	return Totals{Links: counts.Links, Clicks: counts.ImportedClicks + sum.Total.Clicks, Bots: sum.Total.Bots}, err
}

// Count is a number of links. AtLeast says that counting stopped at that number, so there may be more.
type Count struct {
	Links   int64
	AtLeast bool
}

// CountLinks counts the links that the caller may see, or only those with the tag if one is given. If it has to go
// through the links one by one, it stops at links.MaxPageSize.
func (s *Service) CountLinks(ctx context.Context, caller links.Caller, tag string) (count Count, err error) {
	if caller.SeesAll() && tag == "" {
		counts, err := s.Shards.Counts(ctx)
		return Count{Links: counts.Links}, err
	}
	err = s.Links.Each(ctx, caller, links.Walk{Query: api.LinkQuery{Filter: api.LinkFilter{Tags: []string{tag}}}}, func(api.Link) bool {
		count.Links++
		count.AtLeast = count.Links == links.MaxPageSize
		return !count.AtLeast
	})
	return count, err
}

// Tag holds the totals of the links that have one tag. Name is the tag as the newest of those links spells it.
type Tag struct {
	Name string
	Totals
}

// Tags goes through the links that the caller may see, and returns their tags, sorted by name.
func (s *Service) Tags(ctx context.Context, caller links.Caller) ([]Tag, error) {
	byName := map[string]Tag{}
	var kept links.Kept
	err := s.Links.Each(ctx, caller, links.Walk{Clicks: true}, func(one api.Link) bool {
		for _, name := range one.Tags {
			folded := link.FoldTag(name)
			tag, known := byName[folded]
			if !known {
				// The tag is charged three times, because it is held in the map, in the list and in the reply.
				kept.Add(ctx, 3*(tagBytes+len(name)))
			}
			tag.Name = cmp.Or(tag.Name, name)
			tag.add(one)
			byName[folded] = tag
		}
		return len(byName) <= maxTags && kept.Err == nil
	})
	err = cmp.Or(kept.Err, err)
	if len(byName) > maxTags {
		return nil, api.Errorf(http.StatusUnprocessableEntity, "there are more than %d tags, which is too many to list", maxTags)
	}
	tags := make([]Tag, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tags = append(tags, byName[name])
	}
	return tags, err
}

// MaxTagsPerPage is the most tags that one call of ListTags returns.
const MaxTagsPerPage = 1000

// ListTags returns a page of the tags of the links that the caller may see.
func (s *Service) ListTags(ctx context.Context, caller links.Caller, request api.TagQuery) (api.TagPage, error) {
	tags, err := s.Tags(ctx, caller)
	page := api.TagPage{Items: []api.Tag{}}
	for _, tag := range tags {
		if strings.HasPrefix(link.FoldTag(tag.Name), link.FoldTag(request.Prefix)) {
			page.Items = append(page.Items, api.Tag{Name: tag.Name, Links: tag.Links, Clicks: tag.Clicks, Bots: tag.Bots})
		}
	}
	return page, err
}
