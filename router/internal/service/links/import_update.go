package links

import (
	"context"
	"reflect"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// compare says what is to become of a row whose key is taken.
func (a *arrival) compare(caller Caller, stored link.Record, mode api.ImportMode) (string, error) {
	next, changed := a.over(stored, mode.Whole)
	switch same := len(changed) == 0; {
	case stored.State != link.Erased && !caller.may(access.EditLink, access.Link(&stored)):
		return "", a.clash("is taken")
	case stored.Tombstone() && (!same || stored.State != a.record.State && !stored.Swept):
		return "", a.clash("belongs to a deleted link, and a key is never given out twice")
	case same && (!mode.Update || stored.Tombstone() || a.record.Clicks <= stored.Clicks):
		return api.ImportUnchanged, nil
	case next.State == link.Erased:
		return "", a.clash("is erased in the row but not here, and an import erases nothing")
	case stored.TakenDown != "" && next.TakenDown != stored.TakenDown:
		return "", a.clash("was taken down by an admin, and no import undoes that")
	case !mode.Update:
		return "", a.clash("is taken by a link with another " + differences(changed) + "; update overwrites it")
	case next.TakenDown != stored.TakenDown && !caller.may(access.TakeDownLink, access.Link(&stored)):
		return "", a.clash("is taken down in the row, which only an admin can do")
	}
	if err := checkTogether(next); err != nil {
		return "", err
	}
	return api.ImportUpdated, nil
}

// over returns a link with what the row has, and the fields that this changes. Its owner and its creation stay.
func (a *arrival) over(stored link.Record, whole bool) (next link.Record, changed []string) {
	next, from := stored, &a.record
	if from.State == link.Erased {
		next.State = link.Erased
		return next, changedFields(stored, next)
	}
	next.URL = from.URL
	if whole {
		next.Settings = from.Settings
	} else {
		next.Settings = stored.Overlay(from.Settings)
	}
	if link.SameTags(next.Tags, stored.Tags) {
		next.Tags = stored.Tags // Another order or letter case is no change.
	}
	setsState := a.row.State != ""
	if lacksPassword(a.row) { // the link may have been given one since it arrived disabled
		next.Options.Password, setsState = stored.Options.Password, stored.Options.Password == ""
	}
	if setsState && !stored.Swept {
		next.State, next.StateBefore, next.TakenDown, next.Swept = from.State, from.StateBefore, from.TakenDown, from.Swept
	}
	// Clicks that were spent under a limit here stay spent.
	if stored.Options.MaxClicks == 0 || next.Options.MaxClicks == 0 {
		next.Spent = from.Spent
	}
	if reflect.DeepEqual(stored, next) { // much quicker than naming the fields
		return next, nil
	}
	return next, changedFields(stored, next)
}

// update overwrites the rows' links. It raises a link's clicks to its row's, and never adds the two.
func (s *Service) update(ctx context.Context, caller Caller, rows []*arrival, mode api.ImportMode) {
	keys, answers, places := make([]string, len(rows)), make([]wire.Answer, len(rows)), make(map[string]int, len(rows))
	for i, a := range rows {
		keys[i], answers[i].Record.Key, places[a.record.Key] = a.record.Key, a.record.Key, i
	}
	counted := s.store.Summaries(ctx, keys)
	alter := func(record *link.Record) error {
		i := places[record.Key]
		// It may have changed meanwhile.
		if outcome, err := rows[i].compare(caller, *record, mode); outcome != api.ImportUpdated {
			return err
		}
		if *record, _ = rows[i].over(*record, mode.Whole); rows[i].record.Clicks <= record.Clicks {
			return nil
		}
		if counted[i] == nil {
			return clicksUnknown(record.Key)
		}
		record.Clicks = max(record.Clicks, rows[i].record.Clicks-counted[i].Clicks)
		return nil
	}
	if mode.DryRun {
		var edits []rewrite
		for i, a := range rows {
			next, err := s.nextRevision(caller, 0, a.outcome.Record, alter)
			answers[i] = wire.Answer{Record: a.outcome.Record, Err: err}
			if err == nil {
				edits = append(edits, rewrite{place: i, next: next})
			}
		}
		for _, allowed := range s.refuseForwarding(ctx, caller, answers, edits) {
			answers[allowed.place].Record = allowed.next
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
