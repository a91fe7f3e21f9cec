package links

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/revision"
)

// Editable is a link with the extra information that an edit form needs.
type Editable struct {
	api.Link
	// PasswordMark is a keyed hash that changes when the password changes, and reveals nothing about the password. It
	// is empty if the link has no password.
	PasswordMark string
	// MayEdit and MayPassOn say whether the caller may change the link, and its owner and team.
	MayEdit, MayPassOn bool
}

// GetEditable returns a link as Get does, together with its PasswordMark.
func (s *Service) GetEditable(ctx context.Context, caller Caller, key string) (Editable, error) {
	record, err := s.readLink(ctx, caller, access.ReadLink, key)
	if err != nil {
		return Editable{}, err
	}
	shown := s.showEditable(ctx, caller, record)
	s.addClicks(ctx, &shown.Link)
	return shown, nil
}

// Revise edits a link with the fields that the plan computes from the stored link. If another writer changes the link
// in between, Revise runs the plan again.
func (s *Service) Revise(
	ctx context.Context, caller Caller, key string, plan revision.Plan[Editable, api.LinkEdit],
) error {
	for ctx.Err() == nil {
		err := s.tryToRevise(ctx, caller, key, plan)
		problem, refused := errors.AsType[*api.Problem](err)
		if !refused || problem.Status != http.StatusPreconditionFailed {
			return err
		}
	}
	return ctx.Err()
}

// tryToRevise makes one attempt at Revise. It fails with 412 if the link changes between the read and the write.
func (s *Service) tryToRevise(
	ctx context.Context, caller Caller, key string, plan revision.Plan[Editable, api.LinkEdit],
) error {
	if err := caller.checkAny(access.EditLink); err != nil {
		return err
	}
	record, err := s.readLink(ctx, caller, access.ReadLink, key)
	if err != nil {
		return err
	}
	if err := cmp.Or(caller.check(access.EditLink, &record), mustNotBeTombstone(record)); err != nil {
		return err
	}
	stored := s.showEditable(ctx, caller, record)
	fields, err := plan.Fields(stored)
	if err != nil {
		return err
	}
	result := record
	if err := s.setFields(caller, &result, s.clock(), fields); err != nil {
		return err
	}
	if err := s.holders.setHolder(caller, &result, fields.Owner, fields.Team); err != nil {
		return err
	}
	if err := plan.Check(stored, s.showEditable(ctx, caller, result)); err != nil {
		return err
	}
	_, err = s.Edit(ctx, caller, Target{Key: key, Revision: stored.Revision}, fields)
	return err
}

func (s *Service) showEditable(ctx context.Context, caller Caller, record link.Record) Editable {
	shown := Editable{
		Link:    s.show(caller, record),
		MayEdit: caller.may(access.EditLink, access.Link(&record)), MayPassOn: caller.may(access.PassLinkOn, access.Link(&record)),
	}
	s.addRemovedNames(ctx, &shown.Link)
	if record.Options.Password != "" {
		mark := keyedHash(s.catalog.Current().HashKey, "password mark", record.Key, record.Options.Password)
		shown.PasswordMark = hex.EncodeToString(mark)
	}
	return shown
}
