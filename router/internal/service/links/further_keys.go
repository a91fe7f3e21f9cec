package links

import (
	"context"
	"net/http"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
)

// furtherKeysField is the name of the request field that lists a link's further keys.
const furtherKeysField = "further_keys"

// parseFurtherKeys validates the further keys of a link, and returns them without repeats. It returns nil for none.
func parseFurtherKeys(record *link.Record, typed []string) (keys []string, _ error) {
	_, label := link.Split(record.Key)
	for _, one := range typed {
		if link.TrimKey(one) == "" {
			continue
		}
		stored, err := link.ParseKeyOn(one, label)
		if err != nil {
			return nil, api.FieldErrorf(http.StatusBadRequest, furtherKeysField, "has %.200q, which %v", one, err)
		}
		if key, _ := link.Split(stored); stored != record.Key && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	switch {
	case len(keys) > link.MaxFurtherKeys:
		return nil, api.FieldErrorf(http.StatusBadRequest, furtherKeysField, "has more than %d keys", link.MaxFurtherKeys)
	case len(keys) > 0 && record.Options.Unguessable:
		return nil, api.FieldErrorf(http.StatusBadRequest, furtherKeysField, "would make an unguessable link easy to find")
	}
	return keys, nil
}

// addFurtherKeys adds to a claim those further keys of its link that the link does not have yet.
func (c *claim) addFurtherKeys(caller Caller, present []string) {
	_, label := link.Split(c.link.Key)
	for _, key := range c.link.FurtherKeys {
		if slices.Contains(present, key) {
			continue
		}
		stored := link.Stored(key, label)
		c.keys = slices.DeleteFunc(c.keys, func(wanted wantedKey) bool { return wanted.stored == stored })
		c.keys = append(c.keys, wantedKey{stored: stored, asked: stored})
		c.withLooseForm(caller, stored)
	}
}

// takeFurtherKeys stores the pointers for the further keys that an edit is about to give a link. It first tries the
// edit on the stored link, so that an edit which is refused takes no key.
func (s *Service) takeFurtherKeys(ctx context.Context, caller Caller, target Target, alter func(*link.Record) error) error {
	if err := caller.checkAny(access.EditLink); err != nil {
		return err
	}
	stored := s.readAll(ctx, caller.locate(target.Key))[0]
	if stored.Err != nil {
		return stored.Err
	}
	next, err := s.nextRevision(caller, target.Revision, stored.Record, alter)
	if err != nil {
		return err
	}
	return s.takeKeysOfEdit(ctx, caller, stored.Record, next, false)
}

// takeKeysOfEdit stores the pointers for the further keys that the next revision of a link adds.
func (s *Service) takeKeysOfEdit(ctx context.Context, caller Caller, stored, next link.Record, dryRun bool) error {
	wanted := claim{link: &next, field: furtherKeysField}
	wanted.addFurtherKeys(caller, stored.FurtherKeys)
	if len(wanted.keys) == 0 {
		return nil
	}
	_, label := link.Split(next.Key)
	if !s.accounts.TeamsAllowOn(caller.User, access.CreateLink, label) {
		return api.FieldErrorf(http.StatusForbidden, furtherKeysField, "cannot be added on a domain on which you may not make links")
	}
	s.takeKeys(ctx, caller, []*claim{&wanted}, dryRun)
	return wanted.err
}

// dropRefusedClaims takes the further keys and the loose forms that new links need, and returns the creations that may
// go on. A creation whose own key is taken goes on too: its write will meet the stored link, which may be its own.
func (s *Service) dropRefusedClaims(ctx context.Context, caller Caller, all []*creation, dryRun bool) []*creation {
	var (
		claims    []*claim
		claimants []*creation
		keys      []string
	)
	for i, c := range all {
		if c.aliasField == "" || len(c.record.FurtherKeys) == 0 && !caller.hasLooseAliases(c.record.Key) {
			continue
		}
		wanted := &claim{link: &c.record, field: c.aliasField, imported: c.imported}
		if !c.imported || s.needsLooseForm(caller, c.record) {
			wanted.withLooseForm(caller, c.record.Key)
		}
		wanted.addFurtherKeys(caller, nil)
		wanted.yieldTo(all[:i])
		if len(wanted.keys) > 0 {
			claims = append(claims, wanted)
			claimants = append(claimants, c)
			keys = append(keys, c.record.Key)
		}
	}
	if len(claims) == 0 {
		return all
	}
	own := lookups{}
	own.read(ctx, s.store, keys)
	var ofFreeKeys []*claim
	for _, one := range claims {
		known := own[one.link.Key]
		if known.err == nil && known.record == nil {
			ofFreeKeys = append(ofFreeKeys, one)
		} else {
			one.err = known.err
		}
	}
	s.takeKeys(ctx, caller, ofFreeKeys, dryRun)
	for i, one := range claims {
		if one.err != nil {
			claimants[i].finish(link.Record{}, one.err)
		}
	}
	return unfinished(all)
}

// yieldTo refuses a claim that wants the key of an earlier link of the same call. Pointers are written before links, so
// the later link would otherwise win.
func (c *claim) yieldTo(earlier []*creation) {
	for _, key := range c.keys {
		i := slices.IndexFunc(earlier, func(other *creation) bool { return other.record.Key == key.stored })
		if i >= 0 {
			c.err = c.checkHolder(key, earlier[i].record)
		}
	}
}
