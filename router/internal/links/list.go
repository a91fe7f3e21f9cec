package links

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	defaultPageSize = 50

	// MaxPageSize is the most links that one call returns.
	MaxPageSize = 1000
)

// List returns a page of the links that the caller may see, newest first.
func (s *Service) List(ctx context.Context, caller Caller, request api.LinkQuery) (api.LinkPage, error) {
	query, err := s.parseQuery(caller, request)
	if err != nil {
		return api.LinkPage{}, err
	}
	page, err := s.shard.List(ctx, query)
	if err != nil {
		return api.LinkPage{}, err
	}
	shown := api.LinkPage{Items: make([]api.Link, len(page.Records)), MissingPrefixes: page.Missing}
	for i, record := range page.Records {
		shown.Items[i] = s.show(caller, record)
	}
	if caller.User.Role != cluster.Author { // they may be someone else's
		shown.UnreadableKeys = page.Unreadable
	}
	if page.Next != nil {
		shown.NextCursor = new(formatCursor(*page.Next))
	}
	return shown, nil
}

func (s *Service) parseQuery(caller Caller, request api.LinkQuery) (wire.Query, error) {
	query := wire.Query{Limit: cmp.Or(request.Limit, defaultPageSize), Filter: link.Filter{
		Text: strings.TrimSpace(request.Text), Tag: strings.TrimSpace(request.Tag),
		Owner: request.Owner, State: link.State(strings.ToLower(request.State)),
	}}
	if !slices.Contains([]link.State{"", link.Active, link.Disabled, link.Deleted}, query.Filter.State) {
		return query, api.FieldErrorf(http.StatusBadRequest, "state", "must be active, disabled or deleted")
	}
	if host := strings.TrimSpace(request.Host); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		destination, err := link.ParseURL(host)
		if err != nil {
			return query, api.Invalid("host", err)
		}
		if query.Filter.Host = destination.Host; destination.Host == "" { // which would match every link
			return query, api.FieldErrorf(http.StatusBadRequest, "host", "must be a host name, such as example.com")
		}
	}
	// An owner that is no user may be the id of one who was removed.
	if owner, found := s.catalog.Current().FindUser(request.Owner); found {
		query.Filter.Owner = owner.ID
	}
	if caller.User.Role == cluster.Author {
		if request.Owner != "" && query.Filter.Owner != caller.User.ID {
			return query, api.FieldErrorf(http.StatusForbidden, "owner", "must be yourself, since an author has only their own links")
		}
		query.Filter.Owner = caller.User.ID
	}
	if request.Cursor != "" {
		var valid bool
		if query.After, valid = parseCursor(request.Cursor); !valid {
			return query, api.FieldErrorf(http.StatusBadRequest, "cursor", "is not one that a list returned")
		}
	}
	return query, nil
}

func formatCursor(at link.Position) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", at.Created, at.Key))
}

func parseCursor(cursor string) (*link.Position, bool) {
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	number, key, _ := strings.Cut(string(text), " ")
	created, numberErr := strconv.ParseInt(number, 10, 64)
	return &link.Position{Created: created, Key: key}, decodeErr == nil && numberErr == nil && key != ""
}
