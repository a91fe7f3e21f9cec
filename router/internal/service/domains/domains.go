// Package domains holds each operation on domains. Anyone may list theirs, and only an admin change them.
package domains

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/revision"
	"shortring/router/internal/shards"
)

const maxDomains = 2000

var errTooManyDomains = api.Errorf(http.StatusConflict, "there are %d domains, counting those that were removed, which is the limit", maxDomains)

// Service is safe for concurrent use.
type Service struct {
	Shards *shards.Set
	Links  *links.Service
	Clock  link.Clock
}

// List returns the caller's domains, the default first.
func (s *Service) List(caller links.Caller) api.List[api.Domain] {
	list := api.List[api.Domain]{Items: []api.Domain{}}
	seesRemoved := access.May(caller.User, access.ManageDomains, access.Shared)
	for _, domain := range caller.Site.Domains().All() {
		if access.May(caller.User, access.UseDomain, access.Domain(domain.Label)) && (!domain.Removed || seesRemoved) {
			list.Items = append(list.Items, show(caller, domain))
		}
	}
	return list
}

// Add adds a domain. If its host is that of one which was removed, that one comes back with its links and settings.
func (s *Service) Add(ctx context.Context, caller links.Caller, request api.NewDomain) (api.Domain, error) {
	return s.change(ctx, caller, func(catalog *cluster.Catalog, _ *hosts.Table) (string, error) {
		return s.add(catalog, caller, request)
	})
}

// errAsAsked ends a change that has nothing to do.
var errAsAsked = errors.New("the domain already is as asked")

// Ensure is Add for a request that may be a repeat: it also succeeds if the domain is there already, just as asked.
func (s *Service) Ensure(ctx context.Context, caller links.Caller, request api.NewDomain) error {
	_, err := s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		if s.isAsAsked(*catalog, caller, table, request) {
			return "", errAsAsked
		}
		return s.add(catalog, caller, request)
	})
	if errors.Is(err, errAsAsked) {
		return nil
	}
	return err
}

// isAsAsked tries the request's fields on a copy of the catalog, and reports whether they change nothing.
func (s *Service) isAsAsked(catalog cluster.Catalog, caller links.Caller, table *hosts.Table, request api.NewDomain) bool {
	host, baseURL, err := parseBase(request.Host)
	held := table.Having(host)
	if err != nil || held == nil || held.Removed || held.BaseURL != baseURL {
		return false
	}
	catalog.Domains = maps.Clone(catalog.Domains)
	err = s.setFields(&catalog, caller, held.Label, request.DomainFields)
	return err == nil && reflect.DeepEqual(catalog.Domains[held.Label], held.Domain)
}

// add returns the domain's label.
func (s *Service) add(catalog *cluster.Catalog, caller links.Caller, request api.NewDomain) (string, error) {
	host, baseURL, err := parseBase(request.Host)
	if err != nil {
		return "", api.Invalid("host", err)
	}
	forgetRetired(catalog, host)
	table := hosts.NewTable(catalog)
	label, entry := newLabel(catalog, host), cluster.Domain{Created: link.Stamp(s.Clock())}
	held := cmp.Or(table.Having(host), removedAs(table, host))
	switch {
	case held != nil && !held.Removed:
		return "", taken("host", host, held)
	case held != nil:
		label, entry = held.Label, held.Domain
	case len(catalog.Domains) >= maxDomains:
		return "", errTooManyDomains
	}
	entry.Removed, entry.BaseURL = false, baseURL
	catalog.Domains[label] = entry
	if err := addHosts(catalog, caller, label, "host", []string{host}); err != nil {
		return "", err
	}
	return label, s.setFields(catalog, caller, label, request.DomainFields)
}

func newLabel(catalog *cluster.Catalog, host string) string {
	return link.NewLabel(host, func(label string) bool {
		_, used := catalog.Domains[label]
		return used
	})
}

// removedAs finds a removed domain by its name, though another may have had that host since.
func removedAs(table *hosts.Table, name string) *hosts.Domain {
	for _, domain := range table.All() {
		if domain.Removed && domain.Name == name {
			return domain
		}
	}
	return nil
}

// Edit sets the fields that are given.
func (s *Service) Edit(ctx context.Context, caller links.Caller, name string, fields api.DomainFields) (api.Domain, error) {
	return s.Revise(ctx, caller, name, revision.Setting[api.Domain](fields))
}

// Revise edits a domain by a plan.
func (s *Service) Revise(ctx context.Context, caller links.Caller, name string, plan revision.Plan[api.Domain, api.DomainFields]) (api.Domain, error) {
	return s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		domain, err := find(caller, table, name)
		if err != nil {
			return "", err
		}
		if domain.Removed {
			return "", api.FieldErrorf(http.StatusConflict, "domain", "%s has been removed; add it again first", domain.Name)
		}
		stored := show(caller, domain)
		fields, err := plan.Fields(stored)
		if err != nil {
			return "", err
		}
		if err := s.setFields(catalog, caller, domain.Label, fields); err != nil {
			return "", err
		}
		return domain.Label, plan.Check(stored, show(caller, hosts.NewTable(catalog).Labelled(domain.Label)))
	})
}

// Remove stops serving a domain. Its links, pages and settings are kept, and its hosts answer 410 until it is added again.
func (s *Service) Remove(ctx context.Context, caller links.Caller, name string) error {
	_, err := s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		domain, err := find(caller, table, name)
		if err != nil {
			return "", err
		}
		if domain.Default() {
			return "", api.FieldErrorf(http.StatusConflict, "domain", "is the default one, which cannot be removed")
		}
		entry := domain.Domain
		entry.Removed = true
		catalog.Domains[domain.Label] = entry
		return domain.Label, nil
	})
	return err
}

// change returns the domain whose label alter does.
func (s *Service) change(ctx context.Context, caller links.Caller, alter func(*cluster.Catalog, *hosts.Table) (string, error)) (shown api.Domain, err error) {
	if err := permit.Check(caller.User, access.ManageDomains, access.Shared); err != nil {
		return shown, err
	}
	err = s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if catalog.Domains == nil {
			catalog.Domains = map[string]cluster.Domain{}
		}
		label, err := alter(catalog, hosts.NewTable(catalog))
		shown = show(caller, hosts.NewTable(catalog).Labelled(label))
		return err
	})
	return shown, err
}

func find(caller links.Caller, table *hosts.Table, name string) (*hosts.Domain, error) {
	domain, err := caller.Site.With(table).Domain(name)
	if err != nil {
		return nil, api.FieldErrorf(http.StatusNotFound, "domain", "%.300q does not exist", name)
	}
	return domain, nil
}

func show(caller links.Caller, domain *hosts.Domain) api.Domain {
	base := strings.TrimSuffix(caller.Site.ShortURL(""), "/")
	if hosts.Retired(domain.Domain) {
		base = "https://" + domain.Name
	}
	return api.Domain{
		Name: cmp.Or(domain.Name, hosts.DefaultName), Default: domain.Default(), Label: domain.Label, Hosts: append([]string{}, domain.Hosts...),
		BaseURL: cmp.Or(domain.BaseURL, base), RootURL: domain.RootURL, NotFoundURL: domain.NotFoundURL, NotFoundPage: domain.NotFoundPage,
		ExpiredURL: domain.ExpiredURL, ExpiredPage: domain.ExpiredPage, Removed: domain.Removed,
	}
}
