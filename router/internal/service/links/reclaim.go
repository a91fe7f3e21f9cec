package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/permit"
)

// reclaimHint ends the refusal of a new link whose alias was erased.
const reclaimHint = ", unless an admin reclaims it"

// IsErasedAlias reports whether a new link was refused because its alias is that of an erased link.
func IsErasedAlias(problem *api.Problem) bool {
	return problem != nil && problem.Status == http.StatusConflict && strings.HasSuffix(problem.Detail, reclaimHint)
}

// Reclaim makes a new link under the key of an erased one. It is the only operation that gives a key out twice.
func (s Historian) Reclaim(
	ctx context.Context, caller Caller, key string, request api.NewLink, idempotencyKey string,
) (api.Link, error) {
	if err := cmp.Or(permit.Check(caller.User, access.ReclaimKey, access.Shared), caller.checkCreate(idempotencyKey)); err != nil {
		return api.Link{}, err
	}
	caller = caller.On(request.Domain)
	stored := s.readOwn(ctx, caller, key)
	if stored.Err != nil && stored.Record.State != link.Pointer {
		return api.Link{}, stored.Err
	}
	c, err := s.parseReclaim(caller, stored.Record.Key, request, idempotencyKey)
	if err != nil {
		return api.Link{}, err
	}
	if stored.Record.State == link.Pointer {
		stored = s.eraseUnusedPointer(ctx, caller, stored.Record)
	}
	if stored.Record.State == link.Erased {
		stored = s.replaceErased(ctx, caller, stored.Record, c.record)
	}
	if stored.Err != nil && !errors.Is(stored.Err, wire.ErrConflict) {
		return api.Link{}, stored.Err
	}
	// The stored link is now the new one, or one that an earlier try of this call made, or someone else's.
	isOurs, err := c.satisfiedBy(stored.Record)
	if !isOurs || stored.Record.Lineage.ReclaimedAt == 0 {
		return api.Link{}, cmp.Or(err, notErasedError(stored.Record))
	}
	outcome := s.outcomes(ctx, caller, []wire.Answer{{Record: stored.Record}})[0]
	return outcome.Link, outcome.Err
}

// parseReclaim validates the request for the link that is to have a stored key.
func (s Historian) parseReclaim(caller Caller, stored string, request api.NewLink, idempotencyKey string) (creation, error) {
	if request.Reuse {
		return creation{}, api.FieldErrorf(http.StatusBadRequest, "reuse", "cannot go with a reclaim, which always makes a link")
	}
	if strings.TrimSpace(request.CustomAlias+request.Alias) == "" {
		request.CustomAlias, _ = link.Split(stored)
	}
	c, err := s.parseCreation(caller, request, idempotencyKey, s.clock())
	if err == nil && c.record.Key != stored {
		err = api.FieldErrorf(http.StatusBadRequest, c.aliasField, "must be left out, or be the alias to reclaim, %s", quoted(stored))
	}
	return c, err
}

// replaceErased stores a new link as the next revision of an erased one.
func (s Historian) replaceErased(ctx context.Context, caller Caller, erased, next link.Record) wire.Answer {
	next.Revision = erased.Revision + 1
	next.Lineage.ReclaimedAt = next.Edition()
	// The erased link answers the visits to its key already, so the new one can capture only the paths under it.
	answers := []wire.Answer{{Record: erased}}
	if len(s.refuseForwarding(ctx, caller, answers, []pendingEdit{{next: next}})) == 0 {
		return answers[0]
	}
	spelling := claim{link: &next, field: "key"}
	spelling.withLooseForm(caller, next.Key)
	s.takeKeys(ctx, caller, []*claim{&spelling}, false)
	if spelling.err != nil {
		return wire.Answer{Record: erased, Err: spelling.err}
	}
	return wire.PutAll(ctx, s.store, []wire.Write{{Record: next, Audit: caller.auditEvents(erased, next)}})[0]
}

// eraseUnusedPointer turns a pointer into an erased record, unless it still leads to a link that is not erased.
func (s Historian) eraseUnusedPointer(ctx context.Context, caller Caller, pointer link.Record) wire.Answer {
	target := s.readStored(ctx, pointer.Target())
	if target.Err != nil && !isNotFound(target.Err) {
		return wire.Answer{Err: target.Err}
	}
	if target.Err == nil && target.Record.State != link.Erased && target.Record.AnswersTo(pointer.Key, caller.hasLooseAliases(pointer.Key)) {
		return wire.Answer{Err: api.Errorf(http.StatusConflict,
			"the key %s leads to the link %s; take it off that link, or erase the link, first", quoted(pointer.Key), quoted(target.Record.Key))}
	}
	erased := link.Record{Key: pointer.Key, Revision: pointer.Revision + 1, State: link.Erased}
	return wire.PutAll(ctx, s.store, []wire.Write{{Record: erased, Audit: caller.auditEvents(pointer, erased)}})[0]
}

func notErasedError(record link.Record) error {
	switch record.State {
	case link.Erased:
		return api.Errorf(http.StatusConflict, "the link %s was reclaimed and erased again meanwhile", quoted(record.Key))
	case link.Deleted:
		return api.Errorf(http.StatusConflict, "the link %s is deleted but not erased; restore it, or erase it first", quoted(record.Key))
	}
	return api.Errorf(http.StatusConflict, "the link %s is not erased; edit it, or erase it first", quoted(record.Key))
}
