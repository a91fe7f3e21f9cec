// Package auditlog reads the audit log, for admins. Shards write it: each event in the same log entry as its change.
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
	rows "shortring/internal/accounts"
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

// Kinds and Actions list the values by which the log can be filtered.
var (
	Kinds   = []string{"link", "user", "team", "token", "session", "domain", "block", "limit", "prefix"}
	Actions = []string{"create", "edit", "disable", "enable", "delete", "restore", "erase", "revert", "reclaim", "add-member", "remove-member"}
)

// Service reads the log. It is safe for concurrent use.
type Service struct {
	Shards   *shards.Set
	Catalog  *cluster.Copy
	Accounts *accounts.Service
	// BaseOf returns the base path of a domain's short links.
	BaseOf func(*hosts.Domain) hosts.Base
}

// List returns a page of entries, newest first.
func (s *Service) List(ctx context.Context, caller access.User, request api.AuditQuery) (api.AuditPage, error) {
	if err := permit.Check(caller, access.ReadAuditLog, access.Shared); err != nil {
		return api.AuditPage{}, err
	}
	cursors := cursor.Scope{Secret: s.Catalog.Current().HashKey, User: caller.ID, Kind: "audit"}
	query, err := s.parseFilters(request)
	if err == nil {
		err = setRange(&query, cursors, request)
	}
	if err != nil {
		return api.AuditPage{}, err
	}
	page, missing, err := s.Shards.Audit(ctx, query)
	shown := api.AuditPage{Items: s.showWithNames(ctx, page.Entries), MissingPrefixes: missing}
	if query.Oldest.Time().Before(page.LostAt) {
		shown.EntriesLostAt = page.LostAt
	}
	if page.Next != nil {
		shown.NextCursor = new(cursors.Seal(cursor.Place{Numbers: cursor.Numbers{int64(page.Next.ID), int64(page.Next.Subject)}}))
	}
	return shown, err
}

// parseFilters returns the query for the user, the kind, the action and the subject that a request asks for.
func (s *Service) parseFilters(request api.AuditQuery) (query audit.Query, err error) {
	query = audit.Query{
		Kind:   strings.ToLower(strings.TrimSpace(request.Kind)),
		Action: strings.ToLower(strings.TrimSpace(request.Action)),
		Limit:  cmp.Or(request.Limit, defaultPageSize),
	}
	if query.Kind != "" && !slices.Contains(Kinds, query.Kind) {
		return query, api.FieldErrorf(http.StatusBadRequest, "kind", "must be one of %s", strings.Join(Kinds, ", "))
	}
	if query.Action != "" && !slices.Contains(Actions, query.Action) {
		return query, api.FieldErrorf(http.StatusBadRequest, "action", "must be one of %s", strings.Join(Actions, ", "))
	}
	query.Subject = s.storedSubject(query.Kind, strings.TrimSpace(request.Subject))
	if strings.TrimSpace(request.User) != "" {
		query.User, err = s.Accounts.OwnerID("user", request.User)
	}
	return query, err
}

// setRange sets where a query begins and ends, from the request's times and its cursor.
func setRange(query *audit.Query, cursors cursor.Scope, request api.AuditQuery) error {
	if request.From != "" {
		from, err := link.ParseTime(request.From, link.StartOfDay)
		if err != nil {
			return api.Invalid("from", err)
		}
		query.Oldest = idAt(from)
	}
	if request.To != "" {
		to, err := link.ParseTime(request.To, link.EndOfDay)
		if err != nil {
			return api.Invalid("to", err)
		}
		// Times are printed without fractions of a second, so a time that has none includes all of its second.
		precision := time.Microsecond
		if to.Nanosecond() == 0 {
			precision = time.Second
		}
		query.After = &audit.Position{ID: idAt(to.Add(precision))}
		if query.After.ID < query.Oldest {
			return api.FieldErrorf(http.StatusBadRequest, "to", "is before from")
		}
	}
	if request.Cursor != "" {
		place, err := cursors.Open(request.Cursor)
		if err != nil {
			return err
		}
		query.After = &audit.Position{ID: audit.ID(place.Numbers[0]), Subject: int(place.Numbers[1])}
	}
	return nil
}

// storedSubject returns a typed subject as the log spells it: a user or a team by id, a host in its normal form, a domain by its
// label, and anything else as a stored key if it can be one.
func (s *Service) storedSubject(kind, typed string) string {
	if id, err := s.Accounts.OwnerID("subject", typed); err == nil && kind == "user" {
		return id
	}
	if team, found := rows.In(s.Shards.Mirror()).FindTeam(typed); found && kind == rows.TeamKind {
		return team.ID
	}
	if host, err := link.ParseHost(typed); err == nil && kind == "block" {
		return host
	}
	domains := hosts.NewTable(s.Catalog.Current())
	if domain, err := domains.Named(typed); err == nil && typed != "" {
		// A domain's name in Unicode is a valid key too, but far more likely means the domain.
		inUnicode := typed != domain.Name && typed == link.DisplayHost(domain.Name)
		if kind == "domain" || kind == "" && inUnicode {
			return cmp.Or(domain.Label, hosts.DefaultName)
		}
	}
	key, domainName := link.Split(typed)
	if short, err := url.Parse(typed); err == nil && short.Host != "" {
		key = s.BaseOf(domains.Visited([]byte(short.Host))).KeyIn(strings.TrimPrefix(short.Path, "/"))
		domainName = api.AsVisited + short.Host
	}
	if domain, err := domains.Named(domainName); err == nil {
		if storedKey, err := link.ParseKeyOn(key, domain.Label); err == nil {
			return storedKey
		}
	}
	return typed
}

// idAt returns the first id of an event at a time. It takes a later time than an id has room for as the latest that
// there is, since people write the year 9999 for "no end".
func idAt(t time.Time) audit.ID {
	const latestMicros = 1<<56 - 1
	return audit.NewID(min(t.UnixMicro(), latestMicros), 0)
}

// show returns an entry as the API shows it, but without names.
func show(entry audit.Entry) api.AuditEntry {
	fields, allow := entry.SplitFields()
	return api.AuditEntry{
		Time: entry.At.ID.Time(), UserID: entry.User, TokenID: entry.Token,
		Action: entry.Action, Kind: entry.Kind, Subject: entry.Subject, Allow: allow, Fields: fields,
	}
}
