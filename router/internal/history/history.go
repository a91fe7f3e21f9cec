// Package history reads the audit log, for admins. Shards write it, in one entry with each change.
package history

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/accounts"
	"shortring/router/internal/shards"
)

const (
	defaultPageSize = 50
	// MaxPageSize is the most entries that one call returns.
	MaxPageSize = 1000
)

// What can be asked for.
var (
	Kinds   = []string{"link", "user", "token", "block", "limit", "prefix"}
	Actions = []string{"create", "edit", "disable", "enable", "delete", "restore", "erase"}
)

// Service is safe for concurrent use.
type Service struct {
	Shards  *shards.Set
	Catalog *cluster.Copy
}

// List returns a page of entries, newest first.
func (s *Service) List(ctx context.Context, caller cluster.User, request api.AuditQuery) (api.AuditPage, error) {
	catalog := s.Catalog.Current()
	query, err := parseQuery(catalog, request)
	if err := cmp.Or(accounts.MustBeAdmin(caller), err); err != nil {
		return api.AuditPage{}, err
	}
	page, missing, err := s.Shards.Audit(ctx, query)
	shown := api.AuditPage{Items: make([]api.AuditEntry, len(page.Entries)), MissingPrefixes: missing}
	for i, entry := range page.Entries {
		shown.Items[i] = show(catalog, entry)
	}
	if page.Next != nil {
		shown.NextCursor = new(fmt.Sprintf("%x-%x", page.Next.ID, page.Next.Subject))
	}
	return shown, err
}

func parseQuery(catalog *cluster.Catalog, request api.AuditQuery) (audit.Query, error) {
	query := audit.Query{
		User: strings.TrimSpace(request.User), Subject: strings.TrimSpace(request.Subject), Limit: cmp.Or(request.Limit, defaultPageSize),
		Kind: strings.ToLower(strings.TrimSpace(request.Kind)), Action: strings.ToLower(strings.TrimSpace(request.Action)),
	}
	if query.Kind != "" && !slices.Contains(Kinds, query.Kind) {
		return query, api.FieldErrorf(http.StatusBadRequest, "kind", "must be one of %s", strings.Join(Kinds, ", "))
	}
	if query.Action != "" && !slices.Contains(Actions, query.Action) {
		return query, api.FieldErrorf(http.StatusBadRequest, "action", "must be one of %s", strings.Join(Actions, ", "))
	}
	if user, found := catalog.FindUser(query.User); found { // or it may be the id of one who was removed
		query.User = user.ID
	}
	if user, found := catalog.FindUser(query.Subject); found && query.Kind == "user" {
		query.Subject = user.ID
	}
	if request.From != "" {
		from, err := link.ParseTime(request.From, link.StartOfDay)
		if query.Oldest = audit.NewID(from.UnixMicro(), 0); err != nil {
			return query, api.Invalid("from", err)
		}
	}
	if request.Cursor != "" {
		query.After = &audit.Position{}
		if _, err := fmt.Sscanf(request.Cursor, "%x-%x", &query.After.ID, &query.After.Subject); err != nil {
			return query, api.FieldErrorf(http.StatusBadRequest, "cursor", "is not one that this list returned")
		}
	} else if request.To != "" {
		to, err := link.ParseTime(request.To, link.EndOfDay)
		query.After = &audit.Position{ID: audit.NewID(to.Add(time.Second).UnixMicro(), 0)}
		return query, api.Invalid("to", err)
	}
	return query, nil
}

func show(catalog *cluster.Catalog, entry audit.Entry) api.AuditEntry {
	shown := api.AuditEntry{
		Time: entry.At.ID.Time(), UserID: entry.User, UserName: catalog.Users[entry.User].Name, TokenID: entry.Token,
		Action: entry.Action, Kind: entry.Kind, Subject: entry.Subject, Fields: []string{},
	}
	if entry.Fields != "" {
		shown.Fields = strings.Split(entry.Fields, ",")
	}
	return shown
}
