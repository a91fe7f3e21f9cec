package links

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// Target is the link that a change is for.
type Target struct {
	Key string
	// Revision is the one that the change was based on, or 0 for whichever is stored.
	Revision uint64
}

// Edit sets the fields that are given.
func (s *Service) Edit(ctx context.Context, caller Caller, target Target, edit api.LinkEdit) (api.Link, error) {
	return s.change(ctx, caller, target, func(record *link.Record) error {
		switch {
		case record.State == link.Erased:
			return erased(*record)
		case record.State == link.Deleted:
			return api.Errorf(http.StatusConflict, "the link %q is deleted; restore it first", record.Key)
		case edit.Disabled.Given && edit.Disabled.Value:
			record.State = link.Disabled
		case edit.Disabled.Given:
			record.State = link.Active
		}
		return caller.setFields(record, s.clock(), edit)
	})
}

// Delete turns a link into a tombstone that can be restored.
func (s *Service) Delete(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, func(record *link.Record) error {
		if !record.Tombstone() {
			record.State, record.StateBefore = link.Deleted, record.State
		}
		return nil
	})
	return err
}

// Restore gives a deleted link back the state that it had.
func (s *Service) Restore(ctx context.Context, caller Caller, target Target) (api.Link, error) {
	return s.change(ctx, caller, target, func(record *link.Record) error {
		if record.State == link.Erased {
			return erased(*record)
		}
		if record.State == link.Deleted {
			record.State, record.StateBefore = record.StateBefore, ""
		}
		return nil
	})
}

// Erase removes all of a link but its key, which stays taken.
func (s *Service) Erase(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, func(record *link.Record) error {
		*record = link.Record{Key: record.Key, Revision: record.Revision, State: link.Erased}
		return nil
	})
	return err
}

// change reads a link, alters it and stores it as the next revision. If another
// writer gets in between, it starts again from what that one stored.
func (s *Service) change(ctx context.Context, caller Caller, target Target, alter func(*link.Record) error) (api.Link, error) {
	if err := caller.mayWrite(); err != nil {
		return api.Link{}, err
	}
	stored, err := s.read(ctx, target.Key)
	for err == nil {
		var next link.Record
		if next, err = s.nextRevision(caller, target, stored, alter); err != nil {
			break
		}
		if next.Revision == stored.Revision {
			s.cache.Void(stored.Key, stored.Revision) // whoever did make the change may not have told us yet
			return s.show(caller, stored), nil
		}
		if stored, err = s.put(ctx, next); err == nil {
			return s.show(caller, stored), nil
		}
		if errors.Is(err, wire.ErrConflict) {
			err = ctx.Err()
		}
	}
	return api.Link{}, err
}

// nextRevision returns stored itself if alter changes nothing.
func (s *Service) nextRevision(caller Caller, target Target, stored link.Record, alter func(*link.Record) error) (link.Record, error) {
	// An erased link has no owner, and nothing that alter could change.
	if err := caller.maySee(stored); err != nil && stored.State != link.Erased {
		return stored, err
	}
	if target.Revision != 0 && target.Revision != stored.Revision {
		return stored, api.FieldErrorf(http.StatusPreconditionFailed, "If-Match",
			"names revision %d, but the link is at revision %d", target.Revision, stored.Revision)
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
