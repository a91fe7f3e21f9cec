package links

import (
	"cmp"
	"context"
	"reflect"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// compare decides what to do with a row whose key is taken by the stored link. It returns api.ImportUnchanged,
// api.ImportUpdated if the link is to be overwritten, or the reason to reject the row.
func (a *importRow) compare(caller Caller, stored link.Record, mode api.ImportMode) (string, error) {
	next, changed := a.applyTo(stored, mode.Whole)
	same := len(changed) == 0
	switch {
	case stored.State == link.Pointer:
		return "", a.conflictError(whyTaken(stored))
	case stored.State != link.Erased && !caller.may(access.EditLink, access.Link(&stored)):
		return "", a.conflictError("is taken")
	case (!mode.Update || stored.Tombstone()) && a.onlyEarlierEquals(stored, mode):
		return api.ImportUnchanged, nil
	case stored.Tombstone() && (!same || stored.State != a.record.State && !stored.Swept):
		return "", a.conflictError("belongs to a deleted link, and a key is never given out twice")
	case same && (!mode.Update || stored.Tombstone() || a.record.Clicks <= stored.Clicks):
		return api.ImportUnchanged, nil
	case next.State == link.Erased:
		return "", a.conflictError("is erased in the row but not here, and an import erases nothing")
	case stored.TakenDown != "" && next.TakenDown != stored.TakenDown:
		return "", a.conflictError("was taken down by an admin, and no import undoes that")
	case !mode.Update:
		return "", a.conflictError("is taken by a link with another " + describeChanges(changed) + "; update overwrites it")
	case next.TakenDown != stored.TakenDown && !caller.may(access.TakeDownLink, access.Link(&stored)):
		return "", a.conflictError("is taken down in the row, which only an admin can do")
	}
	if err := validateCombination(next); err != nil {
		return "", err
	}
	return api.ImportUpdated, nil
}

// applyTo returns the stored link with the row's values applied, and the names of the fields that this changes. The
// link keeps its owner, its team and its creation time.
// If rowIsComplete is set, settings that the row leaves out are cleared.
func (a *importRow) applyTo(stored link.Record, rowIsComplete bool) (next link.Record, changed []string) {
	next = stored
	from := &a.record
	if from.State == link.Erased {
		next.State = link.Erased
		return next, changedFields(stored, next)
	}
	next.URL = from.URL
	if rowIsComplete {
		next.Settings = from.Settings
	} else {
		next.Settings = stored.Overlay(from.Settings)
	}
	if rowIsComplete || from.FurtherKeys != nil {
		next.FurtherKeys = from.FurtherKeys
	}
	if link.SameTags(next.Tags, stored.Tags) {
		next.Tags = stored.Tags // The same tags in another order or letter case do not count as a change.
	}
	setsState := a.row.State != ""
	if lacksPassword(a.row) {
		// Such a row is imported as disabled. If the link has been given a password since then, it keeps both that
		// password and its state.
		next.Options.Password = stored.Options.Password
		setsState = stored.Options.Password == ""
	}
	if setsState && !stored.Swept {
		next.State = from.State
		next.StateBefore = from.StateBefore
		next.TakenDown = from.TakenDown
		next.Swept = from.Swept
	}
	// If the link has a click limit both before and after, the clicks that were consumed here stay consumed.
	if stored.Options.MaxClicks == 0 || next.Options.MaxClicks == 0 {
		next.Spent = from.Spent
	}
	// This comparison is much quicker than changedFields, so it comes first.
	if reflect.DeepEqual(stored, next) {
		return next, nil
	}
	return next, changedFields(stored, next)
}

// update overwrites the links of the given rows. If a row has more clicks than its link, the link's total is raised to
// the row's. The two totals are never added together.
func (s Importer) update(ctx context.Context, caller Caller, rows []*importRow, mode api.ImportMode) {
	keys := make([]string, len(rows))
	answers := make([]wire.Answer, len(rows))
	indexes := make(map[string]int, len(rows))
	for i, a := range rows {
		keys[i] = a.record.Key
		answers[i].Record.Key = a.record.Key
		indexes[a.record.Key] = i
		next, _ := a.applyTo(a.outcome.Record, mode.Whole)
		answers[i].Err = s.takeKeysOfEdit(ctx, caller, a.outcome.Record, next, mode.DryRun)
	}
	counted := s.store.Summaries(ctx, keys)
	alter := func(record *link.Record) error {
		i := indexes[record.Key]
		// The link may have changed since it was first compared with the row, so compare it again.
		outcome, err := rows[i].compare(caller, *record, mode)
		if outcome != api.ImportUpdated {
			return err
		}
		*record, _ = rows[i].applyTo(*record, mode.Whole)
		if rows[i].record.Clicks <= record.Clicks {
			return nil
		}
		if counted[i] == nil {
			return clicksUnknown(record.Key)
		}
		record.Clicks = max(record.Clicks, rows[i].record.Clicks-counted[i].Clicks)
		return nil
	}
	if mode.DryRun {
		var edits []pendingEdit
		for i, a := range rows {
			next, err := s.nextRevision(caller, 0, a.outcome.Record, alter)
			answers[i] = wire.Answer{Record: a.outcome.Record, Err: cmp.Or(err, answers[i].Err)}
			if answers[i].Err == nil {
				edits = append(edits, pendingEdit{index: i, next: next})
			}
		}
		for _, allowed := range s.refuseForwarding(ctx, caller, answers, edits) {
			answers[allowed.index].Record = allowed.next
		}
	} else {
		answers = s.changeAll(ctx, caller, answers, 0, true, alter)
	}
	for i, a := range rows {
		if answers[i].Err != nil {
			a.result = rowResult{Err: answers[i].Err}
		} else if answers[i].Record.Edition() == a.outcome.Record.Edition() {
			a.result.Outcome = api.ImportUnchanged
		}
	}
}
