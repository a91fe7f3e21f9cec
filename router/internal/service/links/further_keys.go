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
	stored := s.readOwn(ctx, caller, target.Key)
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
	if !slices.ContainsFunc(all, caller.mayNeedPointers) {
		return all
	}
	claims := make([]*claim, len(all))
	var keys []string
	for i, c := range all {
		claims[i] = &claim{link: &c.record, field: c.aliasField, imported: c.imported}
		if c.aliasField != "" && (!c.imported || s.needsLooseForm(caller, c.record)) {
			claims[i].withLooseForm(caller, c.record.Key)
		}
		claims[i].addFurtherKeys(caller, nil)
		keys = append(keys, c.record.Key)
	}
	own := lookups{}
	own.read(ctx, s.store, keys)
	var ofFreeKeys []*claim
	// Pointers are written before links, so without this map a later link of the call could win a key from an earlier.
	promised := map[string]link.Record{}
	for _, one := range claims {
		known := own[one.link.Key]
		if len(one.keys) > 0 {
			one.err = known.err
		}
		if known.err == nil && known.record == nil && one.takeFrom(promised) {
			ofFreeKeys = append(ofFreeKeys, one)
		}
	}
	s.takeKeys(ctx, caller, ofFreeKeys, dryRun)
	for i, one := range claims {
		if one.err != nil {
			all[i].finish(link.Record{}, one.err)
		}
	}
	return unfinished(all)
}

// mayNeedPointers reports whether a new link may have more keys than its own.
func (c Caller) mayNeedPointers(one *creation) bool {
	return one.aliasField != "" && (len(one.record.FurtherKeys) > 0 || c.hasLooseAliases(one.record.Key))
}

// takeFrom adds the keys of a claim's link to those that earlier links of the same call will have, with their records.
// If one of them is there already, it refuses the claim instead and returns false.
func (c *claim) takeFrom(promised map[string]link.Record) bool {
	if holder := promised[c.link.Key]; holder.State == link.Pointer {
		c.err = c.checkHolder(wantedKey{stored: c.link.Key, asked: c.link.Key}, holder)
	}
	for _, key := range c.keys {
		if holder, taken := promised[key.stored]; taken && c.err == nil {
			c.err = c.checkHolder(key, holder)
		}
	}
	if c.err != nil {
		return false
	}
	promised[c.link.Key] = *c.link
	for _, key := range c.keys {
		promised[key.stored] = link.NewPointer(key.stored, c.link)
	}
	return true
}

// allKeysOf returns the stored keys that lead to a link: its own, its further keys, and their loose forms.
func (c Caller) allKeysOf(record *link.Record) []string {
	all := claim{link: record}
	all.withLooseForm(c, record.Key)
	all.addFurtherKeys(c, nil)
	keys := []string{record.Key}
	for _, key := range all.keys {
		keys = append(keys, key.stored)
	}
	return keys
}
