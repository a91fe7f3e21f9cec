package links

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// Export returns the next page of the links that the caller may see, with all that there is of them.
func (s *Service) Export(ctx context.Context, caller Caller, request api.ExportQuery) (api.ExportPage, error) {
	filter, err := s.Filter(caller, api.LinkQuery{Tag: request.Tag, Owner: request.Owner})
	if err != nil {
		return api.ExportPage{}, err
	}
	states := []link.State{""}
	if request.Tombstones {
		if states = append(states, link.Deleted); !filter.Indexed() { // an erased link has no owner and no tag
			states = append(states, link.Erased)
		}
	}
	records, next, err := s.walk(ctx, caller, filter, states, request.Cursor, MaxPageSize)
	page := api.ExportPage{Items: make([]api.LinkData, len(records)), NextCursor: next}
	if err != nil || len(records) == 0 {
		return page, err
	}
	keys := make([]string, len(records))
	for i, record := range records {
		keys[i] = record.Key
	}
	for i, counted := range s.store.Summaries(ctx, keys) {
		if counted == nil {
			return api.ExportPage{}, clicksUnknown(keys[i])
		}
		page.Items[i] = caller.data(records[i], counted.Clicks)
		page.Items[i].Blocked = records[i].URL != "" && s.screen.Blocked(records[i].URL, new(atomic.Uint64), records[i].Options.Destinations()...)
	}
	return page, nil
}

func (c Caller) data(record link.Record, counted int64) api.LinkData {
	data := api.LinkData{
		LongURL: record.URL, Title: record.Title, Tags: record.Tags,
		State: string(record.State), StateBefore: string(record.StateBefore), TakenDown: string(record.TakenDown), Swept: record.Swept,
		Owner: record.Owner, UpdatedBy: record.Editor, CreatedAt: record.Created, UpdatedAt: record.Updated, ExpiresAt: record.Expires,
		Clicks: record.Clicks + counted, Analytics: string(record.Options.Analytics), Unguessable: record.Options.Unguessable,
		PasswordProtected: record.Options.Password != "", ShownOptions: showOptions(record),
	}
	if data.Key, data.Domain = c.Site.Name(record.Key); c.User.Role != cluster.Viewer { // who could not take the password off
		data.PasswordHash = record.Options.Password
	}
	return data
}

// walk returns the next page of the links that a filter picks, in each of the states in turn, and the
// cursor after it, or nil at the end. It passes over none in silence, and after an error it may be repeated.
func (s *Service) walk(
	ctx context.Context, caller Caller, filter link.Filter, states []link.State, cursor string, limit int,
) ([]link.Record, *string, error) {
	query := wire.Query{Filter: filter, Limit: limit}
	state, position, _ := strings.Cut(cursor, ".")
	query.Filter.State = link.State(state)
	stage := slices.Index(states, query.Filter.State)
	var err error
	if query.After, err = parseCursor(position, false); err != nil || stage < 0 {
		return nil, nil, api.FieldErrorf(http.StatusBadRequest, "cursor", "is not one that this call returned")
	}
	page, err := s.listWhole(ctx, caller, query)
	switch {
	case err != nil:
		return nil, nil, err
	case page.Next != nil:
		return page.Records, new(state + "." + formatCursor(*page.Next, false)), nil
	case stage+1 < len(states):
		return page.Records, new(string(states[stage+1]) + "."), nil
	}
	return page.Records, nil, nil
}
