package links

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/router/internal/service/cursor"
)

// MaxHistoryPage is the most revisions that a page of a history may have, which is all that a link keeps.
const MaxHistoryPage = table.RevisionsKept

// hiddenTeam stands in a history for a team that the caller may not see.
const hiddenTeam = "(another team)"

// notInHistory lists the fields of api.Link that no edit sets, or that a revision gives in another way.
var notInHistory = []string{
	"key", "domain", "short_url", "expired", "revision", "created_at", "updated_at", "updated_by", "updated_by_name",
	"clicks", "clicks_left", "last_click_at", "team_id",
}

// Historian shows the histories of links, reverts links, and reclaims erased aliases.
type Historian struct{ *Service }

// History returns a page of a link's revisions, newest first. With a limit of 0, the page has as many as fit.
func (s Historian) History(ctx context.Context, caller Caller, key string, limit int, from string) (api.History, error) {
	current, err := s.readLink(ctx, caller, access.ReadLink, key)
	if err != nil {
		return api.History{}, err
	}
	// A cursor is the number of the next revision. It needs no sealing, since the caller may read every revision.
	newest := current.Edition()
	if from != "" {
		if newest, err = strconv.ParseUint(from, 10, 64); err != nil || newest == 0 || newest > current.Edition() {
			return api.History{}, cursor.ErrInvalid
		}
	}
	limit = cmp.Or(limit, MaxHistoryPage)
	// One more record is read than is shown, since each is compared with the one before it.
	records, more, err := s.readRevisions(ctx, current, newest, limit+1)
	if err != nil {
		return api.History{}, err
	}
	page := api.History{
		Items:     []api.Revision{},
		MayRevert: !current.Tombstone() && caller.may(access.EditLink, access.Link(&current)),
	}
	viewer := s.newRevisionViewer(ctx, caller, records...)
	for i, record := range records {
		isLast := i == len(records)-1
		if isLast && more || i == limit {
			page.NextCursor = new(strconv.FormatUint(record.Edition(), 10))
			break
		}
		var before link.Record
		// A backup that was taken during edits may lack some revisions in between.
		if !isLast && records[i+1].Edition() == record.Edition()-1 {
			before = records[i+1]
		}
		page.Items = append(page.Items, viewer.revision(before, record))
	}
	return page, nil
}

// readRevisions returns a link's kept revisions from one edition back, up to a limit and to about 1 MiB. more says that
// older ones may follow.
func (s Historian) readRevisions(
	ctx context.Context, current link.Record, newest uint64, limit int,
) (records []link.Record, more bool, err error) {
	if newest == current.Edition() {
		records = append(records, current)
		newest--
	}
	oldest := oldestKept(current)
	if newest < oldest {
		return records, false, nil
	}
	query := wire.RowQuery{
		Prefix: ring.Prefix(current.Key), Start: table.History.Under(current.Key),
		After: table.HistoryKey(current.Key, newest+1), Limit: limit - len(records),
	}
	rows, err := s.store.ReadRows(ctx, query)
	if errors.Is(err, wire.ErrUpgrading) {
		return records, false, nil // A cluster of format 1 keeps no history.
	}
	if err != nil {
		return nil, false, err
	}
	size := 0
	for _, row := range rows {
		record, err := table.RevisionIn(row)
		if err != nil {
			return nil, false, errors.Join(wire.ErrUnreadable, err)
		}
		if record.Edition() >= oldest {
			records = append(records, record)
		}
		if record.Edition() <= oldest {
			return records, false, nil
		}
		size += len(row.Value)
	}
	return records, len(rows) == query.Limit || size >= wire.FullPageBytes, nil
}

// oldestKept returns the oldest edition that a link's history may have.
func oldestKept(current link.Record) uint64 {
	return max(current.FirstEdition(), current.Edition()-min(current.Edition(), table.RevisionsKept-1))
}

// revisionViewer shows the revisions of a link to one caller.
type revisionViewer struct {
	service *Service
	caller  Caller
	// names holds the names of the users who own or have changed the link, by their ids.
	names map[string]string
}

func (s Historian) newRevisionViewer(ctx context.Context, caller Caller, records ...link.Record) revisionViewer {
	var ids []string
	for _, record := range records {
		ids = append(ids, record.Owner, record.Editor)
	}
	slices.Sort(ids)
	return revisionViewer{service: s.Service, caller: caller, names: s.accounts.DisplayNames(ctx, slices.Compact(ids))}
}

// revision describes the change from one record to the next. before is the zero record if it is not known.
func (v revisionViewer) revision(before, after link.Record) api.Revision {
	shown := v.service.show(v.caller, after)
	revision := api.Revision{
		Revision: after.Edition(), Action: actionOf(before, after), Time: shown.UpdatedAt,
		UserID: shown.UpdatedBy, UserName: v.names[shown.UpdatedBy], Before: api.Fields{}, After: api.Fields{},
	}
	if after.Lineage.RevertedAt == after.Edition() {
		revision.RevertedTo = after.Lineage.RevertedTo
	}
	if before.Revision == 0 && after.Edition() != after.FirstEdition() {
		revision.Action = api.UnknownAction
		revision.RevertedTo = 0
	}
	// These fields can change and still look the same.
	changedUnseen := map[string]bool{
		"owner_name": before.Owner != after.Owner, "team": before.Team != after.Team,
		"password_protected": before.Options.Password != after.Options.Password,
	}
	old := v.fields(before)
	for name, value := range v.fields(after) {
		if changedUnseen[name] || !bytes.Equal(old[name], value) {
			revision.Before[name] = old[name]
			revision.After[name] = value
		}
	}
	if changedUnseen["password_protected"] && before.Options.Password != "" && after.Options.Password != "" {
		api.SetField(revision.After, "password_changed", true)
	}
	if before.Revision == 0 {
		clear(revision.Before)
	}
	return revision
}

// fields returns what a history shows of a record. It is what the API shows of a link, so it has no password's hash,
// and a new field of api.Link is included by itself.
func (v revisionViewer) fields(record link.Record) api.Fields {
	fields := v.service.show(v.caller, record).Fields()
	for _, name := range notInHistory {
		delete(fields, name)
	}
	team := ""
	if record.Team != "" {
		team = cmp.Or(v.service.teamName(v.caller, record.Team), hiddenTeam)
	}
	api.SetField(fields, "team", team)
	api.SetField(fields, "owner_name", cmp.Or(v.names[record.Owner], record.Owner))
	api.SetField(fields, "imported_clicks", record.Clicks)
	return fields
}
