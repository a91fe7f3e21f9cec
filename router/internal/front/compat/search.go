package compat

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/front"
	"shortring/router/internal/service/links"
)

// MaxDepth is how many links into a list a numbered page may reach. It bounds the links that a sort holds in memory.
const MaxDepth = 10_000

// ErrTooDeep refuses a page past MaxDepth.
var ErrTooDeep = api.Errorf(http.StatusUnprocessableEntity,
	"pages by number reach only the first %d links of a list; ask for fewer, or page through /api/v1/links", MaxDepth)

// Search asks for a numbered page of the links that the caller may see.
type Search struct {
	Text string
	// Tags must all be on a link.
	Tags []string
	// From and Before bound the time of creation, where they are set.
	From, Before time.Time
	// Keep, if it is set, picks among the links that the other fields match. Their clicks are not yet counted.
	Keep func(api.Link) bool

	// The order is newest first, unless one of these is set. Both count imported clicks.
	MostClicked bool
	Compare     func(a, b api.Link) int

	// Cursor continues after an earlier page of a list that has the newest first. Such a page has no total,
	// so nothing past its own links is read.
	Cursor     string
	Skip, Take int
}

// Found is a page of links.
type Found struct {
	Links []api.Link
	// Total is nil after a cursor, and if there were too many to count.
	Total *int64
	More  bool
}

// Find returns a numbered page of links, and charges the call with the reply that will be made of it.
func Find(ctx context.Context, all *front.Services, caller links.Caller, search Search) (Found, error) {
	found, err := finder{all}.find(ctx, caller, search)
	if err != nil {
		return found, err
	}
	return found, budget.Grow(ctx, replyBytesOf(found.Links))
}

// finder makes numbered pages, which our own API does not have, out of the operations on links.
type finder struct{ *front.Services }

// find reads only as far as the page where an index has the order and the shards' counts have the total.
// Otherwise it goes through all links that match, within the bounds of a walk.
func (s finder) find(ctx context.Context, caller links.Caller, search Search) (found Found, err error) {
	if search.Skip > MaxDepth-search.Take {
		return found, ErrTooDeep
	}
	walk := links.Walk{Query: api.LinkQuery{Text: search.Text, Cursor: search.Cursor}, Before: search.Before}
	if len(search.Tags) > 0 {
		walk.Query.Tag = search.Tags[0]
	}
	if caller.SeesAll() && search.unfiltered() {
		count, err := s.Stats.CountLinks(ctx, caller, "")
		if err != nil {
			return found, err
		}
		found.Total = &count.Links
		if search.MostClicked {
			walk.Query.Sort = "clicks"
			search.MostClicked = false
		}
	}
	if search.MostClicked {
		search.Compare = func(a, b api.Link) int { return ByClicks(b, a) }
	}
	if search.Compare != nil {
		return s.findSorted(ctx, caller, search, walk)
	}

	end, matched := search.Skip+search.Take, 0
	counting := found.Total == nil && search.Cursor == ""
	if !counting {
		walk.Query.Limit = end + 1
	}
	var kept links.Kept
	err = s.eachMatch(ctx, caller, search, walk, func(one api.Link) bool {
		matched++
		if matched > search.Skip && matched <= end {
			found.Links = append(found.Links, one)
			kept.Add(ctx, bytesOf(one))
		}
		return kept.Err == nil && (counting || matched <= end)
	})
	err = cmp.Or(kept.Err, err)
	found.More = matched > end
	if err != nil && (!found.More || !errors.Is(err, links.ErrTooMany)) {
		return Found{}, err
	}
	if counting && err == nil {
		found.Total = new(int64(matched))
	}
	return found, s.Links.CountClicks(ctx, found.Links)
}

// findSorted holds only the links that may still come up to the page's end.
func (s finder) findSorted(ctx context.Context, caller links.Caller, search Search, walk links.Walk) (Found, error) {
	var best []api.Link
	end, total := search.Skip+search.Take, int64(0)
	var kept links.Kept
	trimmedBytes := 0
	trim := func() {
		slices.SortFunc(best, func(a, b api.Link) int {
			return cmp.Or(search.Compare(a, b), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.Stored, a.Stored))
		})
		best = slices.Delete(best, min(len(best), end), len(best))
		kept.Bytes = bytesOf(best...)
		trimmedBytes = kept.Bytes
	}
	walk.Clicks = true
	err := s.eachMatch(ctx, caller, search, walk, func(one api.Link) bool {
		if len(best) > end && kept.Bytes > trimmedBytes+2*links.ChargeBytes {
			trim()
		}
		total++
		best = append(best, one)
		return kept.Add(ctx, bytesOf(one))
	})
	err = cmp.Or(kept.Err, err)
	trim()
	return Found{Links: best[min(len(best), search.Skip):], Total: &total, More: total > int64(end)}, err
}

func (s finder) eachMatch(ctx context.Context, caller links.Caller, search Search, walk links.Walk, visit func(api.Link) bool) error {
	return s.Links.Each(ctx, caller, walk, func(one api.Link) bool {
		if !search.From.IsZero() && one.CreatedAt.Before(search.From) {
			return false // All later links of the walk are older still.
		}
		return len(link.WithoutTags(search.Tags, one.Tags)) > 0 || search.Keep != nil && !search.Keep(one) || visit(one)
	})
}

func (s Search) unfiltered() bool {
	return s.Text == "" && len(s.Tags) == 0 && s.From.IsZero() && s.Before.IsZero() && s.Keep == nil && s.Cursor == ""
}

// ByClicks compares links so that those with the fewest clicks come first.
func ByClicks(a, b api.Link) int {
	return cmp.Compare(*a.Clicks, *b.Clicks)
}
