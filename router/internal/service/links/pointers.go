package links

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// claim holds the keys that one link needs pointers for, and the outcome of taking them.
type claim struct {
	// link is the link as it is about to be stored.
	link *link.Record
	keys []wantedKey
	// field is the request field that a refusal names, and imported says that the link is a row of an import.
	field    string
	imported bool
	err      error
}

// wantedKey is the stored key of a pointer. asked is the stored key that the caller gave, which may be spelt otherwise.
type wantedKey struct{ stored, asked string }

// withLooseForm adds the loose form of a stored key to a claim, if the key's domain needs that.
func (c *claim) withLooseForm(caller Caller, asked string) {
	loose, needed := link.LooseKey(asked)
	isWanted := slices.ContainsFunc(c.keys, func(key wantedKey) bool { return key.stored == loose })
	if needed && caller.hasLooseAliases(asked) && loose != c.link.Key && !isWanted {
		c.keys = append(c.keys, wantedKey{stored: loose, asked: asked})
	}
}

// hasLooseAliases reports whether the domain of a stored key has loose aliases.
func (c Caller) hasLooseAliases(stored string) bool {
	_, label := link.Split(stored)
	return c.Site.domains.ByLabel(label).LooseAliases
}

// missingPointer is a key of a claim that is still free.
type missingPointer struct {
	wantedKey
	of *claim
}

// takeKeys stores the pointers that the claims lack, or in a dry run only checks that it could. A pointer stays for
// good, so none of a claim's is written unless all of its keys are free and would capture no visits.
func (s *Service) takeKeys(ctx context.Context, caller Caller, claims []*claim, dryRun bool) {
	missing := s.findMissingPointers(ctx, claims)
	checks := make([]captureCheck, len(missing))
	for i, one := range missing {
		checks[i] = captureCheck{key: one.stored, forwards: one.of.link.Options.TakesPaths(), field: one.of.field, imported: one.of.imported}
	}
	for i, err := range s.findCaptures(ctx, caller, checks) {
		missing[i].of.err = cmp.Or(missing[i].of.err, err)
	}
	missing = slices.DeleteFunc(missing, func(one missingPointer) bool { return one.of.err != nil })
	if dryRun || len(missing) == 0 {
		return
	}
	writes := make([]wire.Write, len(missing))
	for i, one := range missing {
		writes[i] = wire.Write{Record: link.NewPointer(one.stored, one.of.link), Bulk: len(claims) > 1}
	}
	for i, answer := range wire.PutAll(ctx, s.store, writes) {
		err := answer.Err
		if errors.Is(err, wire.ErrConflict) {
			err = missing[i].of.checkHolder(missing[i].wantedKey, answer.Record)
		}
		missing[i].of.err = cmp.Or(missing[i].of.err, err)
	}
}

// findMissingPointers returns the keys of the claims that are free. It refuses a claim with a key that something else
// has.
func (s *Service) findMissingPointers(ctx context.Context, claims []*claim) (missing []missingPointer) {
	var all []missingPointer
	for _, one := range claims {
		for _, key := range one.keys {
			all = append(all, missingPointer{wantedKey: key, of: one})
		}
	}
	for part := range slices.Chunk(all, keysPerRead) {
		keys := make([]string, len(part))
		for i, one := range part {
			keys[i] = one.stored
		}
		for i, answer := range wire.GetAll(ctx, s.store, keys) {
			one := part[i]
			switch {
			case errors.Is(answer.Err, wire.ErrAbsent):
				missing = append(missing, one)
			case answer.Err != nil:
				one.of.err = cmp.Or(one.of.err, answer.Err)
			default:
				one.of.err = cmp.Or(one.of.err, one.of.checkHolder(one.wantedKey, answer.Record))
			}
		}
	}
	return missing
}

// checkHolder refuses a key unless the record that has it is a pointer to the claim's own link.
func (c *claim) checkHolder(key wantedKey, holder link.Record) error {
	// A link under a reclaimed alias gets that alias's other spellings, but not the further keys of the erased link.
	isOwnSpelling := link.Loose(key.stored) == link.Loose(c.link.Key)
	isThisLinks := isOwnSpelling || holder.TargetReclaimedAt == c.link.Lineage.ReclaimedAt
	switch {
	case holder.State == link.Pointer && holder.Target() == c.link.Key && isThisLinks:
		return nil
	case key.stored != key.asked:
		return api.FieldErrorf(http.StatusConflict, c.field, "%s is taken in another spelling, since this domain ignores "+
			"letter case, hyphens and underscores%s", quoted(key.asked), c.importHint())
	}
	return api.FieldErrorf(http.StatusConflict, c.field, "%s %s", quoted(key.asked), whyTaken(holder))
}

// importHint ends the refusal of an imported row's key.
func (c *claim) importHint() string {
	if !c.imported {
		return ""
	}
	return "; to keep two spellings as two links, import them before you turn loose aliases on"
}

// whyTaken says why a new link or a further key cannot have the key of a record.
func whyTaken(by link.Record) string {
	switch by.State {
	case link.Erased:
		return "belongs to an erased link, and a key is never given out twice" + reclaimHint
	case link.Deleted:
		return "belongs to a deleted link, and a key is never given out twice"
	case link.Pointer:
		return "is taken, as a further key or another spelling of a link; an admin can reclaim it once that link lets it go"
	}
	return "is taken"
}

// readLink returns the record of the link that a typed key leads to, if the caller may do the action to it. The key may
// be one of the link's further keys or another spelling. A refusal names only that key, since the link's own may say
// what the caller must not know.
func (s *Service) readLink(ctx context.Context, caller Caller, action access.Action, typed string) (link.Record, error) {
	if err := caller.checkAny(action); err != nil {
		return link.Record{}, err
	}
	located := caller.locate(typed)[0]
	record, err := s.follow(ctx, caller, located)
	if err != nil {
		return link.Record{}, err
	}
	asTyped := record
	asTyped.Key = located.Record.Key
	if record.State == link.Erased {
		return link.Record{}, erasedError(asTyped)
	}
	return record, caller.check(action, &asTyped)
}

// follow returns the record of the link that a key from Caller.locate leads to. An erased link is returned even by a
// further key that it had.
func (s *Service) follow(ctx context.Context, caller Caller, located wire.Answer) (link.Record, error) {
	stored := located.Record.Key
	looseDomain := caller.hasLooseAliases(stored)
	answer := s.readAll(ctx, []wire.Answer{located})[0]
	if loose, needed := link.LooseKey(stored); isNotFound(answer.Err) && needed && looseDomain {
		if other := s.readStored(ctx, loose); !isNotFound(other.Err) {
			answer = other
		}
	}
	if answer.Record.State != link.Pointer {
		return answer.Record, answer.Err
	}
	target := s.readStored(ctx, answer.Record.Target())
	switch {
	case isNotFound(target.Err):
		return link.Record{}, noSuchLink(stored)
	case target.Err == nil && target.Record.State != link.Erased && !target.Record.AnswersTo(answer.Record.Key, looseDomain):
		return link.Record{}, api.Errorf(http.StatusGone, "the key %s has been taken off its link", quoted(stored))
	}
	return target.Record, target.Err
}

// readStored is readAll for one stored key.
func (s *Service) readStored(ctx context.Context, stored string) wire.Answer {
	return s.readAll(ctx, []wire.Answer{{Record: link.Record{Key: stored}}})[0]
}

// locateOwn is Caller.locate for the key of one link that is to be changed. On a domain with loose aliases, any spelling
// of the link's own key will do.
func (s *Service) locateOwn(ctx context.Context, caller Caller, typed string) []wire.Answer {
	located := caller.locate(typed)
	stored := located[0].Record.Key
	if located[0].Err != nil || !caller.hasLooseAliases(stored) {
		return located
	}
	// After an error, the caller's own read of the key meets it again.
	record, err := s.follow(ctx, caller, located[0])
	if err == nil && link.Loose(record.Key) == link.Loose(stored) {
		located[0].Record.Key = record.Key
	}
	return located
}

// readOwn reads the record of one link that is to be changed, under the key that locateOwn finds.
func (s *Service) readOwn(ctx context.Context, caller Caller, typed string) wire.Answer {
	return s.readAll(ctx, s.locateOwn(ctx, caller, typed))[0]
}

func isNotFound(err error) bool {
	problem, refused := errors.AsType[*api.Problem](err)
	return refused && problem.Status == http.StatusNotFound
}
