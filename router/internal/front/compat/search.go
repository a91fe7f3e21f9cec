package stats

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
	"shortring/router/internal/service/links"
)

// MaxDepth is how far into a list pages go by number. It bounds the links that a sort holds.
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
	// Keep, if it is set, picks among the rest. It is not given their clicks.
	Keep func(api.Link) bool

	// The order is newest first, unless one of these is set. Both count imported clicks.
	MostClicked bool
	Compare     func(a, b api.Link) int

	// Cursor goes on after an earlier page of the newest first. It has no total, and so reads no further than its own links.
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

// Find returns a page, and charges the call with the reply that will be made of it.
func (s *Service) Find(ctx context.Context, caller links.Caller, search Search) (Found, error) {
	found, err := s.find(ctx, caller, search)
	if err != nil {
		return found, err
	}
	return found, budget.Grow(ctx, replyBytesOf(found.Links))
}

// find reads only as far as the page where an index has the order and the shards' counts have the total.
// Otherwise it goes through all links that match, within the bounds of a walk.
func (s *Service) find(ctx context.Context, caller links.Caller, search Search) (found Found, err error) {
	if search.Skip > MaxDepth-search.Take {
		return found, ErrTooDeep
	}
	walk := links.Walk{Query: api.LinkQuery{Text: search.Text, Cursor: search.Cursor}, Before: search.Before}
	if len(search.Tags) > 0 {
		walk.Query.Tag = search.Tags[0]
	}
	if caller.SeesAll() && search.unfiltered() {
		counts, err := s.Shards.Counts(ctx)
		if err != nil {
			return found, err
		}
		if found.Total = &counts.Links; search.MostClicked {
			walk.Query.Sort, search.MostClicked = "clicks", false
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
	var kept held
	err = s.eachMatch(ctx, caller, search, walk, func(one api.Link) bool {
		if matched++; matched > search.Skip && matched <= end {
			found.Links = append(found.Links, one)
			kept.add(ctx, bytesOf(one))
		}
		return kept.err == nil && (counting || matched <= end)
	})
	err = cmp.Or(kept.err, err)
	if found.More = matched > end; err != nil && (!found.More || !errors.Is(err, links.ErrTooMany)) {
		return Found{}, err
	}
	if counting && err == nil {
		found.Total = new(int64(matched))
	}
	return found, s.Links.CountClicks(ctx, found.Links)
}

// findSorted holds only the links that may still come up to the page's end.
func (s *Service) findSorted(ctx context.Context, caller links.Caller, search Search, walk links.Walk) (Found, error) {
	var best []api.Link
	end, total := search.Skip+search.Take, int64(0)
	var kept held
	trimmedBytes := 0
	trim := func() {
		slices.SortFunc(best, func(a, b api.Link) int {
			return cmp.Or(search.Compare(a, b), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.Stored, a.Stored))
		})
		best = slices.Delete(best, min(len(best), end), len(best))
		kept.bytes = bytesOf(best...)
		trimmedBytes = kept.bytes
	}
	walk.Clicks = true
	err := s.eachMatch(ctx, caller, search, walk, func(one api.Link) bool {
		if len(best) > end && kept.bytes > trimmedBytes+2*chargeBytes {
			trim()
		}
		total++
		best = append(best, one)
		return kept.add(ctx, bytesOf(one))
	})
	err = cmp.Or(kept.err, err)
	trim()
	return Found{Links: best[min(len(best), search.Skip):], Total: &total, More: total > int64(end)}, err
}

func (s *Service) eachMatch(ctx context.Context, caller links.Caller, search Search, walk links.Walk, visit func(api.Link) bool) error {
	return s.Links.Each(ctx, caller, walk, func(one api.Link) bool {
		if !search.From.IsZero() && one.CreatedAt.Before(search.From) {
			return false // and so are all that follow
		}
		return len(link.WithoutTags(search.Tags, one.Tags)) > 0 || search.Keep != nil && !search.Keep(one) || visit(one)
	})
}

func (s Search) unfiltered() bool {
	return s.Text == "" && len(s.Tags) == 0 && s.From.IsZero() && s.Before.IsZero() && s.Keep == nil && s.Cursor == ""
}

// ByClicks puts the links with the fewest first.
func ByClicks(a, b api.Link) int {
	return cmp.Compare(*a.Clicks, *b.Clicks)
}
