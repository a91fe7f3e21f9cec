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
	"shortring/router/internal/accounts"
)

const (
	defaultPageSize = 50

	// MaxPageSize is the most links that one call returns.
	MaxPageSize = 1000
)

// List returns a page of the links that the caller may see: newest first, or by their clicks.
func (s *Service) List(ctx context.Context, caller Caller, request api.LinkQuery) (api.LinkPage, error) {
	query, err := s.parseQuery(caller, request)
	if err != nil {
		return api.LinkPage{}, err
	}
	page, err := s.store.List(ctx, query)
	if err != nil {
		return api.LinkPage{}, err
	}
	shown := api.LinkPage{Items: make([]api.Link, len(page.Records)), MissingPrefixes: page.Missing}
	items := make([]*api.Link, len(page.Records))
	for i, record := range page.Records {
		shown.Items[i], items[i] = s.show(caller, record), &shown.Items[i]
	}
	s.addClicks(ctx, items...)
	if caller.User.Role != cluster.Author { // they may be someone else's
		shown.UnreadableKeys = page.Unreadable
	}
	if page.Next != nil {
		shown.NextCursor = new(formatCursor(*page.Next, query.ByClicks))
	}
	return shown, nil
}

func (s *Service) parseQuery(caller Caller, request api.LinkQuery) (query wire.Query, err error) {
	query.Limit = cmp.Or(request.Limit, defaultPageSize)
	if query.Filter, err = s.Filter(caller, request); err != nil {
		return query, err
	}
	sort := strings.ToLower(strings.TrimSpace(request.Sort))
	if query.ByClicks = sort == "clicks"; !query.ByClicks && sort != "" && sort != "created" {
		return query, api.FieldErrorf(http.StatusBadRequest, "sort", "must be created or clicks")
	}
	query.After, err = parseCursor(request.Cursor, query.ByClicks)
	return query, err
}

// Filter returns what picks the links that a query asks for, among those that the caller may see.
func (s *Service) Filter(caller Caller, request api.LinkQuery) (link.Filter, error) {
	filter := link.Filter{
		Text: strings.TrimSpace(request.Text), Tag: strings.TrimSpace(request.Tag),
		State: link.State(strings.ToLower(request.State)),
	}
	if !slices.Contains([]link.State{"", link.Active, link.Disabled, link.Deleted}, filter.State) {
		return filter, api.FieldErrorf(http.StatusBadRequest, "state", "must be active, disabled or deleted")
	}
	if filter.Domains = caller.User.Domains; caller.Domain != "" {
		domain, err := caller.domain()
		if err != nil {
			return filter, err
		}
		filter.Domains = []string{domain.Label}
	}
	if host := strings.TrimSpace(request.Host); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		destination, err := link.ParseURL(host)
		if err != nil {
			return filter, api.Invalid("host", err)
		}
		if filter.Host = link.SameHost(destination.Host); filter.Host == "" { // which would match every link
			return filter, api.FieldErrorf(http.StatusBadRequest, "host", "must be a host name, such as example.com")
		}
	}
	var ownerErr error
	if strings.TrimSpace(request.Owner) != "" {
		filter.Owner, ownerErr = accounts.OwnerID(s.catalog.Current(), "owner", request.Owner)
	}
	if caller.User.Role == cluster.Author { // who must not learn which names exist
		if ownerErr != nil || filter.Owner != "" && filter.Owner != caller.User.ID {
			return filter, api.FieldErrorf(http.StatusForbidden, "owner", "must be yourself, since an author has only their own links")
		}
		filter.Owner = caller.User.ID
	}
	return filter, ownerErr
}

// A cursor holds a position. In a list by clicks, it begins with those and a slash.
func formatCursor(at link.Position, byClicks bool) string {
	var text []byte
	if byClicks {
		text = fmt.Appendf(text, "%d/", at.Clicks)
	}
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(text, "%d %s", at.Created, at.Key))
}

// parseCursor returns nil for none.
func parseCursor(cursor string, byClicks bool) (*link.Position, error) {
	if cursor == "" {
		return nil, nil
	}
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	numbers, key, _ := strings.Cut(string(text), " ")
	if !byClicks {
		numbers = "0/" + numbers
	}
	clicksText, createdText, _ := strings.Cut(numbers, "/")
	clicks, clicksErr := strconv.ParseUint(clicksText, 10, 63)
	created, createdErr := strconv.ParseInt(createdText, 10, 64)
	if cmp.Or(decodeErr, clicksErr, createdErr) != nil || key == "" {
		return nil, api.FieldErrorf(http.StatusBadRequest, "cursor", "is not one that a list returned in this order")
	}
	return &link.Position{Clicks: int64(clicks), Created: created, Key: key}, nil
}
