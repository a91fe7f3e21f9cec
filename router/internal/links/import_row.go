package links

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/accounts"
	"shortring/router/internal/password"
)

const (
	// maxImportedClicks is far above any real total, and far from an overflow of their sums.
	maxImportedClicks = 1 << 40
	// clockSlack allows for a file whose times are in another zone than it says.
	clockSlack = 24 * time.Hour
)

// parseRow holds a row to the rules of any new link, except that it may have expired, and that its key may differ from another's only in case.
func (s *Service) parseRow(caller Caller, row api.LinkData, now time.Time) (c creation, err error) {
	c = creation{imported: true, record: link.Record{Revision: 1, InBulk: true, Request: link.RequestID(rand.Uint64())}}
	if c.label, err = caller.On(row.Domain).labelForNew(); err != nil {
		return c, err
	}
	if strings.TrimSpace(row.Key) != "" {
		c.aliasField = "key"
		if c.record.Key, err = link.ParseKeyOn(row.Key, c.label); err != nil {
			return c, api.Invalid("key", err)
		}
	}
	if err := setState(&c.record, caller, row); err != nil || c.record.State == link.Erased {
		return c, err
	}
	if err := cmp.Or(s.setHistory(&c.record, caller, row, now), s.setContent(&c.record, caller, row, now)); err != nil {
		return c, err
	}
	if c.aliasField == "" {
		tags := slices.Sorted(slices.Values(c.record.Tags))
		identity := append([]string{"import", c.label, c.record.URL, c.record.Title, row.CreatedAt.UTC().Format(time.RFC3339Nano)}, tags...)
		var id link.RequestID
		id, c.draws = planDraws(s.catalog.Current().HashKey, c.record, strings.Join(identity, "\n"), false)
		// The upper half says which row it is, and the lower which call.
		c.record.Request = id&^math.MaxUint32 | c.record.Request&math.MaxUint32
		c.repeatable, c.draws.long, c.draws.label = true, row.Unguessable, c.label
	}
	return c, nil
}

func setState(record *link.Record, caller Caller, row api.LinkData) error {
	parse := func(field, typed string, allowed ...link.State) (link.State, error) {
		state := link.State(strings.ToLower(strings.TrimSpace(typed)))
		if state != "" && !slices.Contains(allowed, state) {
			return "", api.FieldErrorf(http.StatusBadRequest, field, "must be one of %s", allowed)
		}
		return state, nil
	}
	state, stateErr := parse("state", row.State, link.Active, link.Disabled, link.Deleted, link.Erased)
	before, beforeErr := parse("state_before_delete", row.StateBefore, link.Active, link.Disabled)
	takenDown, takenErr := parse("state_before_takedown", row.TakenDown, link.Active, link.Disabled)
	if record.State = cmp.Or(state, link.Active); record.Tombstone() && record.Key == "" {
		return api.FieldErrorf(http.StatusBadRequest, "key", "is needed for a link that is %s", state)
	}
	if record.State == link.Erased {
		if caller.User.Role != cluster.Admin { // it would take a key in nobody's name
			return accounts.MustBeAdmin(caller.User)
		}
		return nil
	}
	visible := &record.State
	if record.State == link.Deleted {
		record.StateBefore, record.Swept, visible = cmp.Or(before, link.Active), row.Swept, &record.StateBefore
	}
	if record.TakenDown = takenDown; takenDown != "" || row.PasswordProtected && row.PasswordHash == "" {
		*visible = link.Disabled
	}
	return cmp.Or(stateErr, beforeErr, takenErr)
}

func (s *Service) setHistory(record *link.Record, caller Caller, row api.LinkData, now time.Time) error {
	record.Owner, record.Clicks = caller.User.ID, row.Clicks
	record.Created, record.Expires = link.Stamp(cmp.Or(row.CreatedAt, now)), link.Stamp(row.ExpiresAt)
	if !row.UpdatedAt.IsZero() {
		record.Updated, record.Editor = link.Stamp(row.UpdatedAt), caller.User.ID
	}
	if caller.User.Role == cluster.Admin {
		var ownerErr, editorErr error
		if row.Owner != "" {
			record.Owner, ownerErr = accounts.OwnerID(s.catalog.Current(), "owner", row.Owner)
		}
		if row.UpdatedBy != "" && !row.UpdatedAt.IsZero() {
			record.Editor, editorErr = accounts.OwnerID(s.catalog.Current(), "updated_by", row.UpdatedBy)
		} else if row.Swept {
			record.Editor = ""
		}
		if err := cmp.Or(ownerErr, editorErr); err != nil {
			return err
		}
	}
	for field, at := range map[string]time.Time{"created_at": record.Created, "updated_at": record.Updated} {
		if at.After(now.Add(clockSlack)) || at.Year() < 0 {
			return api.FieldErrorf(http.StatusBadRequest, field, "%s is in the future, or before the year 0", at.Format(time.RFC3339))
		}
	}
	if record.Expires.Year() > 9999 || record.Expires.Year() < 0 {
		return api.FieldErrorf(http.StatusBadRequest, "expires_at", "is after the year 9999, or before the year 0")
	}
	if row.Clicks < 0 || row.Clicks > maxImportedClicks {
		return api.FieldErrorf(http.StatusBadRequest, "clicks", "must be from 0 to %d", maxImportedClicks)
	}
	return nil
}

func (s *Service) setContent(record *link.Record, caller Caller, row api.LinkData, now time.Time) error {
	if row.PasswordHash != "" && !password.Known(row.PasswordHash) {
		return api.FieldErrorf(http.StatusBadRequest, "password_hash", "is not one from an export of shortring's")
	}
	record.Options = link.Options{Unguessable: row.Unguessable, Password: row.PasswordHash}
	options := api.LinkOptions{
		Analytics: api.Some(row.Analytics), RedirectCode: api.Some(row.RedirectCode), CacheSeconds: api.Some(row.CacheSeconds),
		ForwardQuery: api.Some(row.ForwardQuery), ForwardPath: api.Some(row.ForwardPath), UTM: api.Some(row.UTM),
		ExpiredURL: api.Some(row.ExpiredURL), MaxClicks: api.Some(row.MaxClicks), Rules: api.Some(row.Rules),
	}
	if !row.StartsAt.IsZero() {
		options.StartsAt = api.Some(row.StartsAt.Format(time.RFC3339Nano))
	}
	// Elsewhere a limit counts all clicks that a link has had.
	if record.Spent = row.Clicks; row.ClicksLeft != nil {
		record.Spent = row.MaxClicks - min(row.MaxClicks, max(0, *row.ClicksLeft))
	}
	return s.setFields(caller, record, now, api.LinkEdit{LongURL: api.Some(row.LongURL), Title: api.Some(row.Title), Tags: api.Some(row.Tags), LinkOptions: options})
}
