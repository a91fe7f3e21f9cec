package links

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/service/jobs"
	"shortring/router/internal/service/moments"
)

const (
	defaultPageSize = 50

	// MaxPageSize is the most links that one call returns.
	MaxPageSize = 1000
)

// listCall is one call for a page: what its cursor says, and what the shards are asked.
type listCall struct {
	cursorState
	query wire.Query
}

// List returns a page of the links that the caller may see, with the newest or the most clicked first.
func (s *Service) List(ctx context.Context, caller Caller, request api.LinkQuery) (api.LinkPage, error) {
	call, err := s.parseQuery(caller, request)
	if err != nil {
		return api.LinkPage{}, err
	}
	call.query.Count = call.after == nil
	page, err := s.search(ctx, call.query, jobs.Deadline(ctx, request.Wait))
	if err != nil {
		return api.LinkPage{}, err
	}
	if page.Unfinished {
		resume := s.sealCursor(caller, listKind(call.query), call.cursorState)
		return api.LinkPage{Items: []api.Link{}, NextCursor: &resume, Progress: &page.Done}, nil
	}
	if call.backward && len(page.Records) == 0 && page.Next == nil && len(page.Missing) == 0 {
		// The links before the cursor are gone, so the page that was asked for is now the first.
		request.Cursor = ""
		return s.List(ctx, caller, request)
	}
	if call.query.Count {
		call.count = roundCount(page.Count, len(page.Records))
	}
	page = caller.maskPageEnd(page, call.query)
	shown := s.showPage(ctx, caller, page, call)
	shown.PrevCursor, shown.NextCursor = s.cursorsAround(caller, call, page)
	return shown, nil
}

// search follows a query's job until the page is made or a deadline has passed. It asks the shards for one link more
// than the page has, so that a page leads on only if there is more to see.
func (s *Service) search(ctx context.Context, query wire.Query, deadline time.Time) (page wire.Page, err error) {
	limit := query.Limit
	query.Limit++
	progress, err := jobs.Follow(ctx, deadline, func() (wire.Progress, error) {
		page, err = s.store.List(ctx, query)
		return page.Progress, err
	})
	page.Progress = progress
	if len(page.Records) > limit {
		page.Records = page.Records[:limit]
		page.Next = new(page.Records[limit-1].Position())
	}
	return page, err
}

// roundCount turns a number that more links match than into a round one, unless the first page itself has more.
func roundCount(count *wire.Count, listed int) *wire.Count {
	if count == nil || !count.Over {
		return count
	}
	unit := int64(1)
	for unit*10 <= count.Links {
		unit *= 10
	}
	return &wire.Count{Links: max(count.Links/unit*unit, min(count.Links, int64(listed))), Over: true}
}

func (s *Service) showPage(ctx context.Context, caller Caller, page wire.Page, call listCall) api.LinkPage {
	shown := api.LinkPage{Items: make([]api.Link, len(page.Records)), MissingPrefixes: page.Missing}
	items := make([]*api.Link, len(page.Records))
	for i, record := range page.Records {
		shown.Items[i] = s.show(caller, record.Record)
		items[i] = &shown.Items[i]
	}
	s.addClicks(ctx, items...)
	s.addRemovedNames(ctx, items...)
	if call.backward {
		slices.Reverse(shown.Items)
	}
	if call.count != nil {
		shown.Total = &call.count.Links
		shown.TotalOver = call.count.Over
	}
	// The unreadable keys may be someone else's, so only a caller who may read everyone's links gets them.
	if caller.may(access.ReadLink, access.SomeoneElses) {
		shown.UnreadableKeys = page.Unreadable
	}
	return shown
}

// cursorsAround returns the cursors of the pages before and after one. Either is nil if the list ends on that side.
func (s *Service) cursorsAround(caller Caller, call listCall, page wire.Page) (prev, next *string) {
	kind := listKind(call.query)
	var onward, back *string
	if page.Next != nil {
		onward = new(s.sealCursor(caller, kind, cursorState{after: page.Next, backward: call.backward, firstPage: call.firstPage}))
	}
	if call.after != nil {
		// An empty page has no link to go back from, and leads to the first page.
		var at cursorState
		if len(page.Records) > 0 {
			at = cursorState{after: new(page.Records[0].Position()), backward: !call.backward, firstPage: call.firstPage}
		}
		back = new(s.sealCursor(caller, kind, at))
	}
	if call.backward {
		return onward, back
	}
	return back, onward
}

func (s *Service) parseQuery(caller Caller, request api.LinkQuery) (call listCall, err error) {
	query := &call.query
	query.Limit = cmp.Or(request.Limit, defaultPageSize)
	sort := strings.ToLower(strings.TrimSpace(request.Sort))
	query.ByClicks = sort == "clicks"
	if !query.ByClicks && sort != "" && sort != "created" {
		return call, api.FieldErrorf(http.StatusBadRequest, "sort", "must be created or clicks")
	}
	zone, err := moments.ParseZone(request.TimeZone)
	if err != nil {
		return call, api.Invalid("tz", err)
	}
	call.cursorState, err = s.openCursor(caller, listKind(*query), request.Cursor)
	if err != nil {
		return call, err
	}
	call.ticket = call.ticket.OrNew(s.clock())
	query.After = call.after
	query.Backward = call.backward
	call.firstTicket = cmp.Or(call.firstTicket, call.ticket)
	query.FirstPage = call.firstTicket.Job(caller.User.ID)
	query.Job = call.ticket.Job(caller.User.ID)
	query.Filter, err = s.FilterAt(caller, access.ReadLink, request.Filter, call.ticket.Began().In(zone))
	return call, err
}
