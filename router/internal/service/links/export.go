package links

import (
	"context"
	"sync/atomic"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/cursor"
)

// Export returns the next page of the links that the caller may see, with all their fields and their click totals.
func (s *Service) Export(ctx context.Context, caller Caller, request api.ExportQuery) (api.ExportPage, error) {
	filter, err := s.Filter(caller, access.ReadLink, api.LinkFilter{Tags: []string{request.Tag}, Owner: request.Owner, Team: request.Team})
	if err != nil {
		return api.ExportPage{}, err
	}
	states := []link.State{""}
	if request.Tombstones {
		states = append(states, link.Deleted)
		// An erased link has no owner, team or tag, so it cannot match a filter on those.
		if !filter.Indexed() {
			states = append(states, link.Erased)
		}
	}
	list := stagedList{kind: exporting, stages: inStates(filter, states...), pageSize: MaxPageSize}
	records, next, err := s.nextStagedPage(ctx, caller, list, request.Cursor)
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
		page.Items[i] = caller.exportData(records[i].Record, counted.Clicks)
		page.Items[i].Team = s.teamName(caller, records[i].Team)
		page.Items[i].Blocked = records[i].URL != "" &&
			s.screen.Blocked(records[i].URL, new(atomic.Uint64), records[i].Options.Destinations()...)
	}
	return page, nil
}

// exportData converts a record to its exported form. The counted clicks are added to the record's imported clicks. The
// password's hash is included only if the caller may export it.
func (c Caller) exportData(record link.Record, counted int64) api.LinkData {
	data := api.LinkData{
		LongURL: record.URL, Title: record.Title, Tags: record.Tags, Notes: record.Notes, FurtherKeys: record.FurtherKeys,
		State: string(record.State), StateBefore: string(record.StateBefore),
		TakenDown: string(record.TakenDown), Swept: record.Swept,
		Owner: record.Owner, UpdatedBy: record.Editor,
		CreatedAt: record.Created, UpdatedAt: record.Updated, ExpiresAt: record.Expires,
		Clicks: record.Clicks + counted, Analytics: string(record.Options.Analytics),
		Unguessable: record.Options.Unguessable, PasswordProtected: record.Options.Password != "",
		ShownOptions: showOptions(record),
	}
	data.Key, data.Domain = c.Site.Name(record.Key)
	if record.Options.Password != "" && c.may(access.ExportPassword, access.Link(&record)) {
		data.PasswordHash = record.Options.Password
	}
	return data
}

// stagedList describes a list that has several stages. It returns the links that match the first stage's filter, then
// those that match the second, and so on.
type stagedList struct {
	// kind is the kind of the list's cursors.
	kind        string
	stages      []link.Filter
	pageSize    int
	oldestFirst bool
}

// inStates returns a copy of the filter for each of the states.
func inStates(filter link.Filter, states ...link.State) (stages []link.Filter) {
	for _, state := range states {
		filter.State = state
		stages = append(stages, filter)
	}
	return stages
}

// nextStagedPage returns the next page of a stagedList, and the cursor for the page after it, or nil at the end. It
// fails rather than skip a link, and after an error it can be called again with the same cursor.
func (s *Service) nextStagedPage(
	ctx context.Context, caller Caller, list stagedList, from string,
) ([]wire.Listed, *string, error) {
	at, err := s.openCursor(caller, list.kind, from)
	if err != nil {
		return nil, nil, err
	}
	if at.stage >= len(list.stages) {
		return nil, nil, cursor.ErrInvalid
	}
	query := wire.Query{Filter: list.stages[at.stage], After: at.after, Limit: list.pageSize, Backward: list.oldestFirst}
	page, err := s.listComplete(ctx, caller, query)
	if err != nil {
		return nil, nil, err
	}
	page = caller.maskPageEnd(page, query)
	at.after = page.Next
	if page.Next == nil {
		at.stage++
	}
	if at.stage == len(list.stages) {
		return page.Records, nil, nil
	}
	return page.Records, new(s.sealCursor(caller, list.kind, at)), nil
}
