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

// MaxDepth is how far into a list, in links, a numbered page may reach. It limits the links that a sort holds in
// memory.
const MaxDepth = 10_000

// ErrTooDeep refuses a page past MaxDepth.
var ErrTooDeep = api.Errorf(http.StatusUnprocessableEntity,
	"pages by number reach only the first %d links of a list; ask for fewer, or page through /api/v1/links", MaxDepth)

// Search asks for a numbered page of the links that the caller may see.
type Search struct {
	Text string
	// Tags lists the tags that a link must all have.
	Tags []string
	// From and Before limit the time of creation. A zero time means no limit.
	From, Before time.Time
	// Keep, if it is set, filters the links that match the other fields. The links that it is given may not have their
	// click counts yet.
	Keep func(api.Link) bool

	// MostClicked and Compare choose the order, which is newest first if neither is set. Both see click counts that
	// include imported clicks.
	MostClicked bool
	Compare     func(a, b api.Link) int

	// Cursor continues after an earlier page of a list that is sorted newest first. Such a page has no total, so no
	// links beyond the page are read.
	Cursor     string
	Skip, Take int
}

// Found is a page of links.
type Found struct {
	Links []api.Link
	// Total is the number of links that match. It is nil for a search with a cursor, or if there were too many to
	// count.
	Total *int64
	More  bool
}

// Find returns a numbered page of links. It charges the call's budget for the reply that will be built from the page.
func Find(ctx context.Context, all *front.Services, caller links.Caller, search Search) (Found, error) {
	found, err := finder{all}.find(ctx, caller, search)
	if err != nil {
		return found, err
	}
	return found, budget.Grow(ctx, replyBytesOf(found.Links))
}

// finder builds numbered pages from the operations on links, since our own API pages only by cursor.
type finder struct{ *front.Services }

// find returns the page that a search asks for. If an index provides the order and the shards' counts provide the
// total, it reads only as far as the end of the page. Otherwise it reads all links that match, up to the limits of
// links.Service.Each.
func (s finder) find(ctx context.Context, caller links.Caller, search Search) (found Found, err error) {
	if search.Skip > MaxDepth-search.Take {
		return found, ErrTooDeep
	}
	walk := links.Walk{Query: api.LinkQuery{Filter: api.LinkFilter{Text: search.Text}, Cursor: search.Cursor}, Before: search.Before}
	if len(search.Tags) > 0 {
		walk.Query.Filter.Tags = search.Tags[:1]
	}
	if caller.SeesAll() && search.unfiltered() {
		count, err := s.Stats.Shards.Counts(ctx)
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

	end := search.Skip + search.Take
	matched := 0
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

// findSorted returns a page in the order of search.Compare. It reads all links that match, and regularly drops those
// that sort after the end of the page, to limit its memory.
func (s finder) findSorted(ctx context.Context, caller links.Caller, search Search, walk links.Walk) (Found, error) {
	var best []api.Link
	end := search.Skip + search.Take
	var total int64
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

// eachMatch calls visit for each link that matches the search, until visit returns false.
func (s finder) eachMatch(
	ctx context.Context, caller links.Caller, search Search, walk links.Walk, visit func(api.Link) bool,
) error {
	return s.Links.Each(ctx, caller, walk, func(one api.Link) bool {
		if !search.From.IsZero() && one.CreatedAt.Before(search.From) {
			return false // All later links of the walk are older still.
		}
		skipped := len(link.WithoutTags(search.Tags, one.Tags)) > 0 || search.Keep != nil && !search.Keep(one)
		return skipped || visit(one)
	})
}

func (s Search) unfiltered() bool {
	return s.Text == "" && len(s.Tags) == 0 && s.From.IsZero() && s.Before.IsZero() &&
		s.Keep == nil && s.Cursor == ""
}

// ByClicks compares links so that those with the fewest clicks come first.
func ByClicks(a, b api.Link) int {
	return cmp.Compare(*a.Clicks, *b.Clicks)
}
