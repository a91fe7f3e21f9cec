package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
)

// Revert gives a link the destination and the settings that it had at an earlier revision, and disables or enables it
// as it was then. That is an edit like any other: it makes a new revision, and today's rules apply.
func (s Historian) Revert(ctx context.Context, caller Caller, target Target, to api.Revert) (api.Link, error) {
	_, alter, err := s.planRevert(ctx, caller, target, to)
	if err != nil {
		return api.Link{}, err
	}
	return s.change(ctx, caller, target, alter)
}

// PreviewRevert returns the revision that Revert would make, and stores nothing. If a revert would change nothing, that
// is the link's present revision, with no fields.
func (s Historian) PreviewRevert(ctx context.Context, caller Caller, key string, to api.Revert) (api.Revision, error) {
	current, alter, err := s.planRevert(ctx, caller, Target{Key: key}, to)
	if err != nil {
		return api.Revision{}, err
	}
	next, err := s.nextRevision(caller, 0, current, alter)
	if err := cmp.Or(caller.check(access.ReadLink, &current), err); err != nil {
		return api.Revision{}, err
	}
	return s.newRevisionViewer(ctx, caller, current, next).revision(current, next), nil
}

// planRevert returns a link's record, and the function that reverts it.
func (s Historian) planRevert(
	ctx context.Context, caller Caller, target Target, to api.Revert,
) (current link.Record, alter func(*link.Record) error, err error) {
	if err := caller.checkAny(access.EditLink); err != nil {
		return current, nil, err
	}
	if to.Revision < 1 {
		return current, nil, api.FieldErrorf(http.StatusBadRequest, "revision", "must be a number from the link's history")
	}
	edition := uint64(to.Revision)
	stored := s.readOwn(ctx, caller, target.Key)
	if stored.Err != nil {
		return current, nil, stored.Err
	}
	current = stored.Record
	// What would refuse any edit comes before what is wrong with the revision.
	if _, err := s.nextRevision(caller, target.Revision, current, func(record *link.Record) error {
		return mustNotBeTombstone(*record)
	}); err != nil {
		return current, nil, err
	}
	old, err := s.findRevision(ctx, current, edition)
	return current, func(record *link.Record) error {
		if err := mustNotBeTombstone(*record); err != nil {
			return err
		}
		if record.FirstEdition() > edition {
			// The link has been erased and its alias reclaimed since it was read.
			return notKeptError(*record, edition)
		}
		return s.revertRecord(caller, record, old)
	}, err
}

// findRevision returns the record that a link had at an edition. Its Spent is the most that the link has had since,
// because taking max_clicks off resets that count, and a revert must not give those clicks out again.
func (s Historian) findRevision(ctx context.Context, current link.Record, edition uint64) (link.Record, error) {
	var spent int64
	for newest, more := current.Edition(), true; more && newest >= edition; {
		records, goesOn, err := s.readRevisions(ctx, current, newest, int(min(newest-edition+2, table.RevisionsKept)))
		if err != nil {
			return link.Record{}, err
		}
		for _, record := range records {
			spent = max(spent, record.Spent)
			if record.Edition() == edition {
				record.Spent = spent
				return record, nil
			}
			newest = record.Edition() - 1
		}
		more = goesOn
	}
	return link.Record{}, notKeptError(current, edition)
}

func notKeptError(current link.Record, edition uint64) error {
	if edition > current.Edition() {
		return api.FieldErrorf(http.StatusBadRequest, "revision",
			"%d does not exist: the link is at revision %d", edition, current.Edition())
	}
	if edition < current.FirstEdition() {
		return api.FieldErrorf(http.StatusBadRequest, "revision", "%d is not in the link's history: it was that of the erased link", edition)
	}
	return api.FieldErrorf(http.StatusBadRequest, "revision",
		"%d is not in the link's history, which keeps at most the last %d, and none from the first release", edition, table.RevisionsKept)
}

// revertRecord makes a record as an old one was, and marks it as a revert if that changes anything.
func (s Historian) revertRecord(caller Caller, record *link.Record, old link.Record) error {
	before := *record
	if err := caller.revertState(record, old); err != nil {
		return cannotRevert(old, err)
	}
	if err := s.revertContent(caller, record, old); err != nil {
		return cannotRevert(old, err)
	}
	if !reflect.DeepEqual(before, *record) {
		record.Lineage.RevertedAt = record.Edition() + 1
		record.Lineage.RevertedTo = old.Edition()
	}
	return nil
}

// revertState disables or enables a link as an old record was. Only an admin can lift a takedown or bring one back.
func (c Caller) revertState(record *link.Record, old link.Record) error {
	wasDisabled := old.State == link.Disabled || old.StateBefore == link.Disabled
	switch {
	case wasDisabled == (record.State == link.Disabled):
		return nil
	case wasDisabled && old.TakenDown == "":
		// The link was only disabled, so an admin's revert must not make that a takedown.
		record.State = link.Disabled
		return nil
	}
	return c.setDisabled(record, wasDisabled)
}

// revertContent gives a record the destination and the settings of an old one, and checks them as if they were typed.
func (s Historian) revertContent(caller Caller, record *link.Record, old link.Record) error {
	now := s.clock()
	// An edit may leave a passed expiry as it is, but may not set one.
	if old.Expired(now) && !old.Expires.Equal(record.Expires) {
		return api.FieldErrorf(http.StatusBadRequest, "expires_at",
			"%s has passed, so the link would expire at once; edit the link instead", old.Expires.Format(time.RFC3339))
	}
	// Whether the key is a secret belongs to the key, which no revision changes.
	old.Options.Unguessable = record.Options.Unguessable
	record.Settings = old.Settings
	record.Spent = max(record.Spent, old.Spent)
	options := api.ShowOptions(old.Options)
	return s.setFields(caller, record, now, api.LinkEdit{LongURL: api.Some(old.URL), LinkOptions: api.RequestOptions(&options)})
}

// cannotRevert turns the refusal of one of an old record's fields into a refusal of its revision, which is the only
// field that the caller has sent.
func cannotRevert(old link.Record, err error) error {
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused {
		return err
	}
	return api.FieldErrorf(problem.Status, "revision", "%d cannot be brought back: %s", old.Edition(), problem.Detail)
}
