package links

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/policy/permit"
)

const (
	// maxImportedClicks is far above any real total, and far from an overflow of their sums.
	maxImportedClicks = 1 << 40
	// clockSlack allows for a file whose times are in another zone than it says.
	clockSlack = 24 * time.Hour
)

// parseRow holds a row to the rules of any new link, except that it may have expired.
func (s *Service) parseRow(c *creation, caller Caller, row *api.LinkData, now time.Time) (err error) {
	c.imported = true
	c.bulk = true
	c.record = link.Record{Revision: 1, Request: link.RequestID(rand.Uint64())}
	if c.label, err = caller.On(row.Domain).labelForNew(); err != nil {
		return err
	}
	if strings.TrimSpace(row.Key) != "" {
		c.aliasField = "key"
		if c.record.Key, err = link.ParseKeyOn(row.Key, c.label); err != nil {
			return api.Invalid("key", err)
		}
	}
	if err := setState(&c.record, caller, row); err != nil || c.record.State == link.Erased {
		return err
	}
	if err := cmp.Or(s.setHistory(&c.record, caller, row, now), s.setContent(&c.record, caller, row, now)); err != nil {
		return err
	}
	// Visitors see a swept link as it was, so any other would redirect while no list had it.
	if c.record.Swept && !c.record.Expired(now) {
		return api.FieldErrorf(http.StatusBadRequest, "swept", "is only for a link that has expired")
	}
	if c.aliasField == "" {
		c.drawFromRow(s.catalog.Current().HashKey, row.CreatedAt)
	}
	return nil
}

// drawFromRow lets a row with no key meet its link again. Clicks do not tell rows apart, since they grow between exports.
func (c *creation) drawFromRow(hashKey []byte, created time.Time) {
	r := &c.record
	settings := r.Fingerprint()
	identity := []string{
		"import", r.Owner, c.label, r.URL, settings.Title, string(r.State), settings.Options,
		link.Stamp(created).Format(time.RFC3339Nano), settings.Expires,
	}
	seed := keyedHash(hashKey, append(identity, settings.Rest...)...)
	// The upper half says which row it is, and the lower which call.
	r.Request = link.RequestID(binary.BigEndian.Uint32(seed))<<32 | r.Request&math.MaxUint32
	c.repeatable, c.draws = true, draws{seed: seed, long: r.Options.Unguessable, label: c.label}
}

func lacksPassword(row *api.LinkData) bool {
	return row.PasswordProtected && row.PasswordHash == ""
}

func parseState(field, typed string, allowed ...link.State) (link.State, error) {
	state := link.State(strings.ToLower(strings.TrimSpace(typed)))
	if state != "" && !slices.Contains(allowed, state) {
		return "", api.FieldErrorf(http.StatusBadRequest, field, "must be one of %s", slices.Clone(allowed)) // a copy keeps it off the heap
	}
	return state, nil
}

func setState(record *link.Record, caller Caller, row *api.LinkData) error {
	state, stateErr := parseState("state", row.State, link.Active, link.Disabled, link.Deleted, link.Erased)
	before, beforeErr := parseState("state_before_delete", row.StateBefore, link.Active, link.Disabled)
	takenDown, takenErr := parseState("state_before_takedown", row.TakenDown, link.Active, link.Disabled)
	if record.State = cmp.Or(state, link.Active); record.Tombstone() && record.Key == "" {
		return api.FieldErrorf(http.StatusBadRequest, "key", "is needed for a link that is %s", state)
	}
	if record.State == link.Erased {
		// An erased link has no owner, so the row would take a key in nobody's name.
		if err := permit.Check(caller.User, access.ImportAsIs, access.Shared); err != nil {
			return err
		}
		record.Options.ForwardPath = row.ForwardPath
		return nil
	}
	visible := &record.State
	if record.State == link.Deleted {
		record.StateBefore, record.Swept, visible = cmp.Or(before, link.Active), row.Swept, &record.StateBefore
	}
	if record.TakenDown = takenDown; takenDown != "" || lacksPassword(row) {
		*visible = link.Disabled
	}
	return cmp.Or(stateErr, beforeErr, takenErr)
}

func (s *Service) setHistory(record *link.Record, caller Caller, row *api.LinkData, now time.Time) error {
	record.Owner, record.Clicks = caller.User.ID, row.Clicks
	record.Created, record.Expires = link.Stamp(cmp.Or(row.CreatedAt, now)), link.Stamp(row.ExpiresAt)
	if !row.UpdatedAt.IsZero() {
		record.Updated, record.Editor = link.Stamp(row.UpdatedAt), caller.User.ID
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
	if row.Clicks < 0 || row.Clicks > maxImportedClicks {
		return api.FieldErrorf(http.StatusBadRequest, "clicks", "must be from 0 to %d", maxImportedClicks)
	}
	return nil
}

func checkPast(field string, at, now time.Time) error {
	if at.After(now.Add(clockSlack)) || at.Year() < 0 {
		return api.FieldErrorf(http.StatusBadRequest, field, "%s is in the future, or before the year 0", at.Format(time.RFC3339))
	}
	return nil
}

func (s *Service) setContent(record *link.Record, caller Caller, row *api.LinkData, now time.Time) error {
	if row.PasswordHash != "" && !password.Known(row.PasswordHash) {
		return api.FieldErrorf(http.StatusBadRequest, "password_hash", "is not one from an export of shortring's")
	}
	record.Options = link.Options{Unguessable: row.Unguessable, Password: row.PasswordHash}
	options := api.RequestOptions(&row.ShownOptions)
	options.Analytics = api.Some(row.Analytics)
	// Elsewhere a limit counts all clicks that a link has had.
	if record.Spent = row.Clicks; row.ClicksLeft != nil {
		record.Spent = row.MaxClicks - min(row.MaxClicks, max(0, *row.ClicksLeft))
	}
	return s.setFields(caller, record, now, api.LinkEdit{LongURL: api.Some(row.LongURL), Title: api.Some(row.Title), Tags: api.Some(row.Tags), LinkOptions: options})
}
