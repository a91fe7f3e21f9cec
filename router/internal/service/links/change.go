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

// changesPerWrite keeps a write of the largest records, each with the one that it replaces, within a shard's queue.
const changesPerWrite = 250

// Target is the link that a change is for.
type Target struct {
	Key string
	// Revision is the one that the change was based on, or 0 for whichever is stored.
	Revision uint64
}

// Edit sets the fields that are given.
func (s *Service) Edit(ctx context.Context, caller Caller, target Target, edit api.LinkEdit) (api.Link, error) {
	return s.change(ctx, caller, target, func(record *link.Record) error {
		if err := mustNotBeTombstone(*record); err != nil {
			return err
		}
		if edit.Disabled.Given {
			if err := caller.setDisabled(record, edit.Disabled.Value); err != nil {
				return err
			}
		}
		return s.setFields(caller, record, s.clock(), edit)
	})
}

// Delete turns a link into a tombstone that can be restored.
func (s *Service) Delete(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, markDeleted)
	return err
}

// DeleteAll deletes many links, and answers each by itself.
func (s *Service) DeleteAll(ctx context.Context, caller Caller, keys []string) ([]Outcome, error) {
	return s.changeMany(ctx, caller, keys, markDeleted)
}

func markDeleted(record *link.Record) error {
	if !record.Tombstone() {
		record.State, record.StateBefore = link.Deleted, record.State
	}
	record.Swept = false
	return nil
}

// Retag sets, adds and removes tags on many links, in that order, and answers each by itself.
func (s *Service) Retag(ctx context.Context, caller Caller, edit api.BulkEdit) ([]Outcome, error) {
	set, setErr := link.ParseTags(edit.Tags.Value)
	add, addErr := link.ParseTags(edit.AddTags)
	remove, removeErr := link.ParseTags(edit.RemoveTags)
	if err := cmp.Or(api.Invalid("tags", setErr), api.Invalid("add_tags", addErr), api.Invalid("remove_tags", removeErr)); err != nil {
		return nil, err
	}
	if !edit.Tags.Given && len(add)+len(remove) == 0 {
		return nil, api.Errorf(http.StatusBadRequest, "there is nothing to change: give tags, add_tags or remove_tags")
	}
	return s.changeMany(ctx, caller.On(edit.Domain), edit.Keys, func(record *link.Record) (err error) {
		if err := mustNotBeTombstone(*record); err != nil {
			return err
		}
		if edit.Tags.Given {
			record.Tags = set
		}
		record.Tags, err = link.ParseTags(link.WithoutTags(slices.Concat(record.Tags, add), remove))
		return api.Invalid("add_tags", err)
	})
}

func mustNotBeTombstone(record link.Record) error {
	switch record.State {
	case link.Erased:
		return erased(record)
	case link.Deleted:
		return api.Errorf(http.StatusConflict, "the link %s is deleted; restore it first", quoted(record.Key))
	}
	return nil
}

// Restore gives a deleted link back the state that it had.
func (s *Service) Restore(ctx context.Context, caller Caller, target Target) (api.Link, error) {
	return s.change(ctx, caller, target, func(record *link.Record) error {
		if record.State == link.Erased {
			return erased(*record)
		}
		if record.State == link.Deleted {
			record.State, record.StateBefore, record.Swept = record.StateBefore, "", false
		}
		return nil
	})
}

func (s *Service) change(ctx context.Context, caller Caller, target Target, alter func(*link.Record) error) (api.Link, error) {
	if err := caller.checkOwn(access.EditLink); err != nil {
		return api.Link{}, err
	}
	outcome := s.outcomes(ctx, caller, s.changeAll(ctx, caller, caller.locate(target.Key), target.Revision, false, alter))[0]
	return outcome.Link, outcome.Err
}

func (s *Service) changeMany(ctx context.Context, caller Caller, keys []string, alter func(*link.Record) error) (outcomes []Outcome, err error) {
	if err := caller.checkOwn(access.EditLink); err != nil {
		return nil, err
	}
	for part := range slices.Chunk(keys, changesPerWrite) {
		outcomes = append(outcomes, s.outcomes(ctx, caller, s.changeAll(ctx, caller, caller.locate(part...), 0, true, alter))...)
	}
	return outcomes, nil
}

// rewrite is the next revision of the link at one place in a call.
type rewrite struct {
	place int
	next  link.Record
}

// changeAll reads links, alters them and stores each as its next revision. Where
// another writer gets in between, it starts again from what that one stored.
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
		var edits []rewrite
		for _, i := range pending {
			stored := answers[i].Record
			next, err := s.nextRevision(caller, revision, stored, alter)
			if answers[i].Err = cmp.Or(err, ctx.Err()); answers[i].Err == nil && next.Revision != stored.Revision {
				edits = append(edits, rewrite{place: i, next: next})
			} else if err == nil {
				// Another router may have made this very change, and the change stream may not have brought it yet.
				s.store.Invalidate(stored.Key, stored.Revision)
			}
		}
		edits = s.refuseForwarding(ctx, caller, answers, edits)
		if len(edits) == 0 {
			break
		}
		writes := make([]wire.Write, len(edits))
		for n, one := range edits {
			writes[n] = wire.Write{Record: one.next, Bulk: inBulk, Audit: caller.events(answers[one.place].Record, one.next)}
		}
		pending = nil
		for n, answer := range wire.PutAll(ctx, s.store, writes) {
			answers[edits[n].place] = answer
			if errors.Is(answer.Err, wire.ErrConflict) {
				pending = append(pending, edits[n].place)
			}
		}
	}
	return answers
}

func (s *Service) outcomes(ctx context.Context, caller Caller, answers []wire.Answer) []Outcome {
	outcomes := make([]Outcome, len(answers))
	var living []*api.Link
	for i, answer := range answers {
		if outcomes[i].Err = answer.Err; answer.Err == nil {
			outcomes[i].Link = s.show(caller, answer.Record)
		}
		if answer.Err == nil && !answer.Record.Tombstone() { // a delete's answer has no body
			living = append(living, &outcomes[i].Link)
		}
	}
	s.addClicks(ctx, living...)
	return outcomes
}

// nextRevision returns stored itself if alter changes nothing.
func (s *Service) nextRevision(caller Caller, revision uint64, stored link.Record, alter func(*link.Record) error) (link.Record, error) {
	// An erased link has no owner, and nothing that alter could change.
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
		next.Editor, next.Updated = caller.User.ID, link.Stamp(s.clock())
	}
	return next, nil
}
