package links

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/ring"
)

// Loosen does one step of giving their loose forms to the aliases that a domain had before it got loose aliases. It
// returns the cursor for the next step. Of several aliases with one loose form, the one that is spelt so keeps it, or
// else the oldest gets it. The others go on working as they are spelt. The caller must be allowed to manage domains.
func (s Stepper) Loosen(ctx context.Context, caller Caller, cursor string) (progress api.Progress, err error) {
	domain, err := caller.domain()
	if err != nil {
		return progress, err
	}
	if !domain.LooseAliases {
		return progress, api.FieldErrorf(http.StatusConflict, "domain", "does not have loose_aliases")
	}
	list := stagedList{
		kind: loosening + " " + domain.Label, pageSize: MaxPageSize, oldestFirst: true,
		stages: inStates(link.Filter{Domains: []string{domain.Label}}, "", link.Deleted),
	}
	records, next, err := s.nextStagedPage(ctx, caller, list, cursor)
	if err != nil {
		return progress, err
	}
	var claims []*claim
	for i := range records {
		record := &records[i].Record
		keys := record.FurtherKeys
		if s.needsLooseForm(caller, *record) {
			own, _ := link.Split(record.Key)
			keys = append([]string{own}, keys...)
		}
		// Each key has a claim of its own, so that one which is taken does not cost the link its others.
		for _, key := range keys {
			wanted := &claim{link: record, field: "key", imported: true}
			wanted.withLooseForm(caller, link.Stored(key, domain.Label))
			if len(wanted.keys) > 0 {
				claims = append(claims, wanted)
			}
		}
	}
	for part := range slices.Chunk(claims, MaxPageSize) {
		s.takeKeys(ctx, caller, part, false)
	}
	for _, one := range claims {
		if one.err == nil {
			progress.Changed++
		} else if !isCapture(one.err) {
			return api.Progress{}, one.err
		}
	}
	progress.NextCursor = next
	return progress, nil
}

// needsLooseForm reports whether the key of an older or an imported link is to be treated as an alias. No record says
// whether its key was generated, so a key is left alone if it could have been: in lower case it would be easier to guess.
func (s *Service) needsLooseForm(caller Caller, record link.Record) bool {
	key, label := link.Split(record.Key)
	hasItsLength := func(shape link.KeyShape) bool { return shape.Length == len(key) }
	mayBeGenerated := strings.Trim(key, ring.Alphabet) == "" && slices.Contains(s.catalog.Current().Owners(), key[0]) &&
		slices.ContainsFunc(caller.Site.domains.ByLabel(label).AllKeyShapes(), hasItsLength)
	return !mayBeGenerated && !record.Options.Unguessable && record.State != link.Erased
}
