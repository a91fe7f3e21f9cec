package links

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/policy/permit"
)

// clockSlack is how far in the future a row's times may be. It allows for a file whose times are in a different zone
// from the one that it states.
const clockSlack = 24 * time.Hour

// parseRow validates a row, and fills in its creation. The rules are those for any new link, except that the link may
// already have expired.
func (s Importer) parseRow(c *creation, caller Caller, row *api.LinkData, now time.Time) (err error) {
	c.imported = true
	c.bulk = true
	c.record = link.Record{Revision: 1, Request: link.RequestID(rand.Uint64())}
	c.label, c.record.Team, err = s.holders.placeNewLink(caller, row.Domain, row.Team)
	if err != nil {
		return err
	}
	if strings.TrimSpace(row.Key) != "" {
		c.aliasField = "key"
		if c.record.Key, err = link.ParseKeyOn(row.Key, c.label); err != nil {
			return api.Invalid("key", err)
		}
	}
	err = setState(&c.record, caller, row)
	if err != nil || c.record.State == link.Erased {
		return err
	}
	if err := cmp.Or(s.setHistory(&c.record, caller, row, now), s.setContent(&c.record, caller, row, now)); err != nil {
		return err
	}
	// Visitors see a swept link in the state that it had before the sweep. If it had not expired, it would therefore
	// redirect while lists treated it as deleted.
	if c.record.Swept && !c.record.Expired(now) {
		return api.FieldErrorf(http.StatusBadRequest, "swept", "is only for a link that has expired")
	}
	if c.aliasField == "" {
		c.drawFromRow(s.catalog.Current(), row)
	}
	return nil
}

// drawFromRow seeds the draws of a row with no key from the row's content, so that importing the row again finds the
// same link. Clicks and notes are left out of the seed, because they change while a row stays the same row.
func (c *creation) drawFromRow(catalog *cluster.Catalog, row *api.LinkData) {
	r := &c.record
	lasting := r.Settings
	lasting.Notes = ""
	settings := lasting.Fingerprint()
	identity := []string{
		"import", r.Owner, c.label, r.URL, settings.Title, string(r.State), settings.Options,
		link.Stamp(row.CreatedAt).Format(time.RFC3339Nano), settings.Expires,
	}
	identity = append(identity, settings.Rest...)
	if row.RowID != "" {
		// No tag contains a line break, so this cannot be taken for one more tag.
		identity = append(identity, "\n"+row.RowID)
	}
	seed := keyedHash(catalog.HashKey, append(identity, teamFingerprint(r.Team)...)...)
	mark := ownedMark(seed)
	if catalog.ClusterFormat() == format.First {
		// A retry may reach a router of format 1, which knows only this mark.
		mark = sharedMark(seed)
	}
	// The lower half of the request id stays random, and identifies this call.
	r.Request = mark | r.Request&math.MaxUint32
	c.idempotent = true
	c.draws = draws{seed: seed, label: c.label}
}

// lacksPassword reports whether a row says that its link has a password, but includes neither it nor its hash.
func lacksPassword(row *api.LinkData) bool {
	return row.PasswordProtected && row.PasswordHash == "" && row.Password == ""
}

func parseState(field, typed string, allowed ...link.State) (link.State, error) {
	state := link.State(strings.ToLower(strings.TrimSpace(typed)))
	if state != "" && !slices.Contains(allowed, state) {
		// Passing a copy keeps allowed from escaping to the heap on every call.
		return "", api.FieldErrorf(http.StatusBadRequest, field, "must be one of %s", slices.Clone(allowed))
	}
	return state, nil
}

// setState validates the row's state fields, and sets them in the record. A link that was taken down, or whose password
// is missing, is imported as disabled.
func setState(record *link.Record, caller Caller, row *api.LinkData) error {
	state, stateErr := parseState("state", row.State, link.Active, link.Disabled, link.Deleted, link.Erased)
	before, beforeErr := parseState("state_before_delete", row.StateBefore, link.Active, link.Disabled)
	takenDown, takenErr := parseState("state_before_takedown", row.TakenDown, link.Active, link.Disabled)
	record.State = cmp.Or(state, link.Active)
	if record.Tombstone() && record.Key == "" {
		return api.FieldErrorf(http.StatusBadRequest, "key", "is needed for a link that is %s", state)
	}
	if record.State == link.Erased {
		// An erased link has no owner, so this row would take a key in nobody's name. That needs its own permission.
		if err := permit.Check(caller.User, access.ImportAsIs, access.Shared); err != nil {
			return err
		}
		record.Team = ""
		record.Options.ForwardPath = row.ForwardPath
		return nil
	}
	visible := &record.State
	if record.State == link.Deleted {
		record.StateBefore = cmp.Or(before, link.Active)
		record.Swept = row.Swept
		visible = &record.StateBefore
	}
	record.TakenDown = takenDown
	if takenDown != "" || lacksPassword(row) {
		*visible = link.Disabled
	}
	return cmp.Or(stateErr, beforeErr, takenErr)
}

// setHistory validates the row's owner, editor, times and clicks, and sets them in the record. The caller becomes the
// owner and the editor, unless they may import links in other users' names.
func (s Importer) setHistory(record *link.Record, caller Caller, row *api.LinkData, now time.Time) error {
	record.Owner = caller.User.ID
	record.Clicks = row.Clicks
	record.Created = link.Stamp(cmp.Or(row.CreatedAt, now))
	record.Expires = link.Stamp(row.ExpiresAt)
	if !row.UpdatedAt.IsZero() {
		record.Updated = link.Stamp(row.UpdatedAt)
		record.Editor = caller.User.ID
	}
	if caller.may(access.ImportAsIs, access.SomeoneElses) {
		var ownerErr, editorErr error
		if row.Owner != "" {
			record.Owner, ownerErr = s.accounts.OwnerID("owner", row.Owner)
		}
		if row.UpdatedBy != "" && !row.UpdatedAt.IsZero() {
			record.Editor, editorErr = s.accounts.OwnerID("updated_by", row.UpdatedBy)
		} else if row.Swept {
			record.Editor = ""
		}
		if err := cmp.Or(ownerErr, editorErr); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkPast("created_at", record.Created, now), checkPast("updated_at", record.Updated, now)); err != nil {
		return err
	}
	if record.Expires.Year() > 9999 || record.Expires.Year() < 0 {
		return api.FieldErrorf(http.StatusBadRequest, "expires_at", "is after the year 9999, or before the year 0")
	}
	if row.Clicks < 0 || row.Clicks > api.MaxImportedClicks {
		return api.FieldErrorf(http.StatusBadRequest, "clicks", "must be from 0 to %d", api.MaxImportedClicks)
	}
	return nil
}

func checkPast(field string, at, now time.Time) error {
	if at.After(now.Add(clockSlack)) || at.Year() < 0 {
		return api.FieldErrorf(http.StatusBadRequest, field,
			"%s is in the future, or before the year 0", at.Format(time.RFC3339))
	}
	return nil
}

// setContent validates the row's destination, title, tags, notes and options, and sets them in the record.
func (s Importer) setContent(record *link.Record, caller Caller, row *api.LinkData, now time.Time) error {
	if row.PasswordHash != "" && !password.Known(row.PasswordHash) {
		return api.FieldErrorf(http.StatusBadRequest, "password_hash", "is not one from an export of shortring's")
	}
	if len(row.FurtherKeys) > 0 && record.Key == "" {
		return api.FieldErrorf(http.StatusBadRequest, "key", "is needed for a link that has further_keys")
	}
	record.Options = link.Options{Unguessable: row.Unguessable, Password: row.PasswordHash}
	options := api.RequestOptions(&row.ShownOptions)
	options.Analytics = api.Some(row.Analytics)
	if row.Password != "" {
		if row.PasswordHash != "" {
			return api.FieldErrorf(http.StatusBadRequest, "password", "cannot go with password_hash")
		}
		options.Password = api.Some(row.Password)
	}
	// In other shorteners, a click limit counts every click that the link has had. So all the row's clicks count as
	// consumed, unless the row says how many are left.
	record.Spent = row.Clicks
	if row.ClicksLeft != nil {
		record.Spent = row.MaxClicks - min(row.MaxClicks, max(0, *row.ClicksLeft))
	}
	return s.setFields(caller, record, now, api.LinkEdit{
		LongURL: api.Some(row.LongURL), Title: api.Some(row.Title), Tags: api.Some(row.Tags), Notes: api.Some(row.Notes),
		FurtherKeys: api.Some(row.FurtherKeys), LinkOptions: options,
	})
}
