package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// changesPerWrite limits how many links one write changes. With this many, the write fits in a shard's queue even if
// every new record, and every record that it replaces, has the largest size.
const changesPerWrite = 250

// Target identifies the link to change.
type Target struct {
	Key string
	// Revision is the revision that the change is based on. The change fails with 412 if the link is at another
	// revision. Zero accepts any revision.
	Revision uint64
}

// Edit sets the fields that are given in edit, and returns the updated link.
func (s *Service) Edit(ctx context.Context, caller Caller, target Target, edit api.LinkEdit) (api.Link, error) {
	alter := func(record *link.Record) error {
		if err := mustNotBeTombstone(*record); err != nil {
			return err
		}
		if edit.Disabled.Given {
			if err := caller.setDisabled(record, edit.Disabled.Value); err != nil {
				return err
			}
		}
		if err := s.setFields(caller, record, s.clock(), edit); err != nil {
			return err
		}
		return s.holders.setHolder(caller, record, edit.Owner, edit.Team)
	}
	if len(edit.FurtherKeys.Value) > 0 {
		if err := s.takeFurtherKeys(ctx, caller, target, alter); err != nil {
			return api.Link{}, err
		}
	}
	return s.change(ctx, caller, target, alter)
}

// Delete turns a link into a tombstone that can be restored.
func (s *Service) Delete(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, markDeleted)
	return err
}

// DeleteAll deletes many links, and returns a separate outcome for each.
func (s *Service) DeleteAll(ctx context.Context, caller Caller, keys []string) ([]Outcome, error) {
	return s.changeMany(ctx, caller, keys, markDeleted)
}

func markDeleted(record *link.Record) error {
	if !record.Tombstone() {
		record.StateBefore = record.State
		record.State = link.Deleted
	}
	record.Swept = false
	return nil
}

// EditAll changes the tags, the owner or the team of many links, and returns a separate outcome for each link.
func (s *Service) EditAll(ctx context.Context, caller Caller, edit api.BulkEdit) ([]Outcome, error) {
	set, setErr := link.ParseTags(edit.Tags.Value)
	add, addErr := link.ParseTags(edit.AddTags)
	remove, removeErr := link.ParseTags(edit.RemoveTags)
	if err := cmp.Or(api.Invalid("tags", setErr), api.Invalid("add_tags", addErr), api.Invalid("remove_tags", removeErr)); err != nil {
		return nil, err
	}
	if !edit.Tags.Given && len(add)+len(remove) == 0 && !edit.Owner.Given && !edit.Team.Given {
		return nil, api.Errorf(http.StatusBadRequest, "there is nothing to change: give tags, add_tags, remove_tags, owner or team")
	}
	return s.changeMany(ctx, caller.On(edit.Domain), edit.Keys, func(record *link.Record) (err error) {
		if err := mustNotBeTombstone(*record); err != nil {
			return err
		}
		if edit.Tags.Given {
			record.Tags = set
		}
		record.Tags, err = link.ParseTags(link.WithoutTags(slices.Concat(record.Tags, add), remove))
		return cmp.Or(api.Invalid("add_tags", err), s.holders.setHolder(caller, record, edit.Owner, edit.Team))
	})
}

func mustNotBeTombstone(record link.Record) error {
	switch record.State {
	case link.Erased:
		return erasedError(record)
	case link.Deleted:
		return api.Errorf(http.StatusConflict, "the link %s is deleted; restore it first", quoted(record.Key))
	}
	return nil
}

// Restore returns a deleted link to the state that it had before it was deleted.
func (s *Service) Restore(ctx context.Context, caller Caller, target Target) (api.Link, error) {
	return s.change(ctx, caller, target, func(record *link.Record) error {
		if record.State == link.Erased {
			return erasedError(*record)
		}
		if record.State == link.Deleted {
			record.State = record.StateBefore
			record.StateBefore = ""
			record.Swept = false
		}
		return nil
	})
}

// change applies alter to one link, stores the result and returns it.
func (s *Service) change(
	ctx context.Context, caller Caller, target Target, alter func(*link.Record) error,
) (api.Link, error) {
	if err := caller.checkAny(access.EditLink); err != nil {
		return api.Link{}, err
	}
	answers := s.changeAll(ctx, caller, s.locateOwn(ctx, caller, target.Key), target.Revision, false, alter)
	outcome := s.outcomes(ctx, caller, answers)[0]
	return outcome.Link, outcome.Err
}

// changeMany applies alter to many links, changesPerWrite at a time, and returns an outcome for each.
func (s *Service) changeMany(
	ctx context.Context, caller Caller, keys []string, alter func(*link.Record) error,
) (outcomes []Outcome, err error) {
	if err := caller.checkAny(access.EditLink); err != nil {
		return nil, err
	}
	for part := range slices.Chunk(keys, changesPerWrite) {
		answers := s.changeAll(ctx, caller, caller.locate(part...), 0, true, alter)
		outcomes = append(outcomes, s.outcomes(ctx, caller, answers)...)
	}
	return outcomes, nil
}

// pendingEdit is the next revision of a link, not yet written, together with the link's index in the call.
type pendingEdit struct {
	index int
	next  link.Record
}

// changeAll reads links, applies alter to each, and stores each result as the link's next revision. If another writer
// changes a link in between, changeAll retries with the record that the other writer stored.
func (s *Service) changeAll(
	ctx context.Context, caller Caller, keys []wire.Answer, revision uint64, inBulk bool, alter func(*link.Record) error,
) []wire.Answer {
	answers := s.readAll(ctx, keys)
	var pending []int
	for i, answer := range answers {
		if answer.Err == nil {
			pending = append(pending, i)
		}
	}
	for len(pending) > 0 {
		var edits []pendingEdit
		for _, i := range pending {
			stored := answers[i].Record
			next, err := s.nextRevision(caller, revision, stored, alter)
			answers[i].Err = cmp.Or(err, ctx.Err())
			if answers[i].Err == nil && next.Revision != stored.Revision {
				edits = append(edits, pendingEdit{index: i, next: next})
			} else if err == nil {
				// Nothing is written, but this router's cache may be out of date: another router may have made the same
				// change, and the change stream may not have delivered it yet.
				s.store.Invalidate(stored.Key, stored.Revision)
			}
		}
		edits = s.refuseForwarding(ctx, caller, answers, edits)
		if len(edits) == 0 {
			break
		}
		writes := make([]wire.Write, len(edits))
		for n, one := range edits {
			writes[n] = wire.Write{Record: one.next, Bulk: inBulk, Audit: caller.auditEvents(answers[one.index].Record, one.next)}
		}
		pending = nil
		for n, answer := range wire.PutAll(ctx, s.store, writes) {
			answers[edits[n].index] = answer
			if errors.Is(answer.Err, wire.ErrConflict) {
				pending = append(pending, edits[n].index)
			}
		}
	}
	return answers
}

// outcomes converts the answers of changeAll to outcomes, with the clicks of each link that is not a tombstone.
func (s *Service) outcomes(ctx context.Context, caller Caller, answers []wire.Answer) []Outcome {
	outcomes := make([]Outcome, len(answers))
	var needClicks []*api.Link
	for i, answer := range answers {
		outcomes[i].Err = answer.Err
		if answer.Err == nil {
			outcomes[i].Link = s.show(caller, answer.Record)
		}
		// The reply to a delete has no body, so the clicks of a tombstone are not read.
		if answer.Err == nil && !answer.Record.Tombstone() {
			needClicks = append(needClicks, &outcomes[i].Link)
		}
	}
	s.addClicks(ctx, needClicks...)
	s.addRemovedNames(ctx, needClicks...)
	return outcomes
}

// nextRevision checks the caller's permission and the expected revision, and returns the record that results from
// applying alter to stored. If alter changes nothing, it returns stored with its revision unchanged.
func (s *Service) nextRevision(
	caller Caller, revision uint64, stored link.Record, alter func(*link.Record) error,
) (link.Record, error) {
	// A refusal is ignored for an erased link, which has no owner and nothing that alter could change.
	if err := caller.check(access.EditLink, &stored); err != nil && stored.State != link.Erased {
		return stored, err
	}
	if revision != 0 && revision != stored.Edition() {
		return stored, api.FieldErrorf(http.StatusPreconditionFailed, "If-Match",
			"names revision %d, but the link is at revision %d", revision, stored.Edition())
	}
	next := stored
	if err := alter(&next); err != nil || reflect.DeepEqual(next, stored) {
		return stored, err
	}
	next.Revision++
	if next.State != link.Erased {
		next.Editor = caller.User.ID
		next.Updated = link.Stamp(s.clock())
	}
	return next, nil
}
