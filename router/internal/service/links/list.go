package links

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/permit"
)

const (
	defaultPageSize = 50

	// MaxPageSize is the most links that one call returns.
	MaxPageSize = 1000
)

// List returns a page of the links that the caller may see, with the newest or the most clicked first.
func (s *Service) List(ctx context.Context, caller Caller, request api.LinkQuery) (api.LinkPage, error) {
	query, err := s.parseQuery(caller, request)
	if err != nil {
		return api.LinkPage{}, err
	}
	page, err := s.store.List(ctx, query)
	if err != nil {
		return api.LinkPage{}, err
	}
	page = caller.maskPageEnd(page, query.After)
	shown := api.LinkPage{Items: make([]api.Link, len(page.Records)), MissingPrefixes: page.Missing}
	items := make([]*api.Link, len(page.Records))
	for i, record := range page.Records {
		shown.Items[i] = s.show(caller, record.Record)
		items[i] = &shown.Items[i]
	}
	s.addClicks(ctx, items...)
	// The unreadable keys may be someone else's, so only a caller who may read everyone's links gets them.
	if caller.may(access.ReadLink, access.SomeoneElses) {
		shown.UnreadableKeys = page.Unreadable
	}
	if page.Next != nil {
		shown.NextCursor = new(s.sealCursor(caller, listKind(query), cursorState{after: page.Next}))
	}
	return shown, nil
}

func (s *Service) parseQuery(caller Caller, request api.LinkQuery) (query wire.Query, err error) {
	query.Limit = cmp.Or(request.Limit, defaultPageSize)
	if query.Filter, err = s.Filter(caller, request.Filter); err != nil {
		return query, err
	}
	sort := strings.ToLower(strings.TrimSpace(request.Sort))
	query.ByClicks = sort == "clicks"
	if !query.ByClicks && sort != "" && sort != "created" {
		return query, api.FieldErrorf(http.StatusBadRequest, "sort", "must be created or clicks")
	}
	at, err := s.openCursor(caller, listKind(query), request.Cursor)
	query.After = at.after
	return query, err
}

// Filter returns the filter that selects the links which a query asks for, limited to those that the caller may see.
func (s *Service) Filter(caller Caller, request api.LinkFilter) (link.Filter, error) {
	filter := link.Filter{
		Text: strings.TrimSpace(request.Text), Tag: strings.TrimSpace(cmp.Or(request.Tags...)),
		State: link.State(strings.ToLower(request.State)),
	}
	if !slices.Contains([]link.State{"", link.Active, link.Disabled, link.Deleted}, filter.State) {
		return filter, api.FieldErrorf(http.StatusBadRequest, "state", "must be active, disabled or deleted")
	}
	scope, err := access.ScopeOf(caller.User, access.ReadLink)
	if err != nil {
		return filter, permit.Explain(err)
	}
	filter.Domains = scope.Domains
	if caller.Domain != "" {
		domain, err := caller.domain()
		if err != nil {
			return filter, err
		}
		filter.Domains = []string{domain.Label}
	}
	host := strings.TrimSpace(request.Host)
	if host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		destination, err := link.ParseURL(host)
		if err != nil {
			return filter, api.Invalid("host", err)
		}
		filter.Host = link.SameHost(destination.Host)
		if filter.Host == "" { // A filter with an empty host would match every link.
			return filter, api.FieldErrorf(http.StatusBadRequest, "host", "must be a host name, such as example.com")
		}
	}
	var ownerErr error
	if strings.TrimSpace(request.Owner) != "" {
		filter.Owner, ownerErr = s.accounts.OwnerID("owner", request.Owner)
	}
	// A caller who sees only their own links must not learn which user names exist. So an unknown name gets the same
	// error as the name of another user.
	if scope.Owner != "" {
		if ownerErr != nil || filter.Owner != "" && filter.Owner != scope.Owner {
			return filter, api.FieldErrorf(http.StatusForbidden, "owner",
				"must be yourself, since an author has only their own links")
		}
		filter.Owner = scope.Owner
	}
	return filter, ownerErr
}
