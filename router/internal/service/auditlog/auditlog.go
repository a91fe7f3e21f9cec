// Package auditlog reads the audit log, for admins. Shards write it, in one entry with each change.
package auditlog

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/cursor"
	"shortring/router/internal/shards"
)

const (
	defaultPageSize = 50
	// MaxPageSize is the most entries that one call returns.
	MaxPageSize = 1000
)

// What can be asked for.
var (
	Kinds   = []string{"link", "user", "token", "domain", "block", "limit", "prefix"}
	Actions = []string{"create", "edit", "disable", "enable", "delete", "restore", "erase"}
)

// Service is safe for concurrent use.
type Service struct {
	Shards  *shards.Set
	Catalog *cluster.Copy
}

// List returns a page of entries, newest first.
func (s *Service) List(ctx context.Context, caller access.User, request api.AuditQuery) (api.AuditPage, error) {
	catalog := s.Catalog.Current()
	cursors := cursor.Scope{Secret: catalog.HashKey, User: caller.ID, Kind: "audit"}
	query, err := parseQuery(catalog, cursors, request)
	if err := cmp.Or(permit.Check(caller, access.ReadAuditLog, access.Shared), err); err != nil {
		return api.AuditPage{}, err
	}
	page, missing, err := s.Shards.Audit(ctx, query)
	shown := api.AuditPage{Items: make([]api.AuditEntry, len(page.Entries)), MissingPrefixes: missing}
	for i, entry := range page.Entries {
		shown.Items[i] = show(catalog, entry)
	}
	if query.Oldest.Time().Before(page.LostAt) {
		shown.EntriesLostAt = page.LostAt
	}
	if page.Next != nil {
		shown.NextCursor = new(cursors.Seal(cursor.Place{Numbers: [3]int64{int64(page.Next.ID), int64(page.Next.Subject)}}))
	}
	return shown, err
}

func parseQuery(catalog *cluster.Catalog, cursors cursor.Scope, request api.AuditQuery) (query audit.Query, err error) {
	query = audit.Query{
		User: strings.TrimSpace(request.User), Subject: strings.TrimSpace(request.Subject), Limit: cmp.Or(request.Limit, defaultPageSize),
		Kind: strings.ToLower(strings.TrimSpace(request.Kind)), Action: strings.ToLower(strings.TrimSpace(request.Action)),
	}
	if query.Kind != "" && !slices.Contains(Kinds, query.Kind) {
		return query, api.FieldErrorf(http.StatusBadRequest, "kind", "must be one of %s", strings.Join(Kinds, ", "))
	}
	if query.Action != "" && !slices.Contains(Actions, query.Action) {
		return query, api.FieldErrorf(http.StatusBadRequest, "action", "must be one of %s", strings.Join(Actions, ", "))
	}
	if query.User != "" {
		if query.User, err = accounts.OwnerID(catalog, "user", query.User); err != nil {
			return query, err
		}
	}
	query.Subject = storedSubject(catalog, query.Kind, query.Subject)
	if request.From != "" {
		from, err := link.ParseTime(request.From, link.StartOfDay)
		if query.Oldest = idAt(from); err != nil {
			return query, api.Invalid("from", err)
		}
	}
	if request.To != "" {
		to, err := link.ParseTime(request.To, link.EndOfDay)
		if err != nil {
			return query, api.Invalid("to", err)
		}
		// A whole second, which is how times are printed, includes its fractions.
		last := time.Microsecond
		if to.Nanosecond() == 0 {
			last = time.Second
		}
		if query.After = (&audit.Position{ID: idAt(to.Add(last))}); query.After.ID < query.Oldest {
			return query, api.FieldErrorf(http.StatusBadRequest, "to", "is before from")
		}
	}
	if request.Cursor != "" {
		place, err := cursors.Open(request.Cursor)
		if err != nil {
			return query, err
		}
		query.After = &audit.Position{ID: audit.ID(place.Numbers[0]), Subject: int(place.Numbers[1])}
	}
	return query, nil
}

// storedSubject spells a subject as the log does, where the kind says how.
func storedSubject(catalog *cluster.Catalog, kind, typed string) string {
	if user, found := catalog.FindUser(typed); found && kind == "user" {
		return user.ID
	}
	if host, err := link.ParseHost(typed); err == nil && kind == "block" {
		return host
	}
	domains := hosts.NewTable(catalog)
	if domain, err := domains.Named(typed); err == nil && kind == "domain" && typed != "" {
		return cmp.Or(domain.Label, hosts.DefaultName)
	}
	key, name := link.Split(typed)
	if short, err := url.Parse(typed); err == nil && short.Host != "" {
		key, name = short.Path, api.AsVisited+short.Host
	}
	if domain, err := domains.Named(name); err == nil {
		if stored, err := link.ParseKeyOn(key, domain.Label); err == nil {
			return stored
		}
	}
	return typed
}

// idAt holds a time to what an id has room for, since people write the year 9999 for "no end".
func idAt(t time.Time) audit.ID {
	const latestMicros = 1<<56 - 1
	return audit.NewID(min(t.UnixMicro(), latestMicros), 0)
}

func show(catalog *cluster.Catalog, entry audit.Entry) api.AuditEntry {
	shown := api.AuditEntry{
		Time: entry.At.ID.Time(), UserID: entry.User, UserName: catalog.Users[entry.User].Name, TokenID: entry.Token,
		Action: entry.Action, Kind: entry.Kind, Subject: entry.Subject, Fields: []string{},
	}
	if entry.User == access.Public.ID {
		shown.UserName = access.Public.Name
	}
	if entry.Fields != "" {
		shown.Fields = strings.Split(entry.Fields, ",")
	}
	return shown
}
