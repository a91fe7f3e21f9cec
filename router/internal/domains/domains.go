// Package domains holds each operation on domains. Anyone may list theirs, and only an admin change them.
package domains

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/accounts"
	"shortring/router/internal/hosts"
	"shortring/router/internal/links"
	"shortring/router/internal/shards"
)

const maxDomains = 2000

// Service is safe for concurrent use.
type Service struct {
	Shards *shards.Set
	Links  *links.Service
	Clock  link.Clock
}

// List returns the caller's domains, the default first.
func (s *Service) List(caller links.Caller) api.List[api.Domain] {
	list := api.List[api.Domain]{Items: []api.Domain{}}
	for _, domain := range caller.Site.Domains().All() {
		if caller.User.MayUse(domain.Label) && (!domain.Removed || caller.User.Role == cluster.Admin) {
			list.Items = append(list.Items, show(caller, domain))
		}
	}
	return list
}

// Add adds a domain. If its host is that of one which was removed, that one comes back with its links.
func (s *Service) Add(ctx context.Context, caller links.Caller, request api.NewDomain) (api.Domain, error) {
	host, baseURL, err := parseBase(request.Host)
	if err := cmp.Or(accounts.MustBeAdmin(caller.User), api.Invalid("host", err)); err != nil {
		return api.Domain{}, err
	}
	return s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		label := link.NewLabel(host, func(label string) bool { _, used := catalog.Domains[label]; return used })
		entry := cluster.Domain{Created: link.Stamp(s.Clock())}
		if held := cmp.Or(table.Having(host), removedAs(table, host)); held != nil && !held.Removed {
			return "", taken("host", host, held)
		} else if held != nil {
			label, entry = held.Label, held.Domain
		} else if len(catalog.Domains) >= maxDomains {
			return "", api.Errorf(http.StatusConflict, "there are %d domains, which is the limit", maxDomains)
		}
		entry.Removed, entry.BaseURL = false, baseURL
		catalog.Domains[label] = entry
		if err := addHosts(catalog, caller, label, "host", []string{host}); err != nil {
			return "", err
		}
		return label, s.setFields(catalog, caller, label, request.DomainFields)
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
	return s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		domain, err := find(caller, table, name)
		if err != nil {
			return "", err
		}
		if domain.Removed {
			return "", api.FieldErrorf(http.StatusConflict, "domain", "%s has been removed; add it again first", domain.Name)
		}
		return domain.Label, s.setFields(catalog, caller, domain.Label, fields)
	})
}

// Remove stops serving a domain. If it ever had links they are kept, and its hosts answer 410 until it is added again.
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
		if catalog.Domains[domain.Label] = entry; s.neverUsed(ctx, domain.Label) {
			delete(catalog.Domains, domain.Label)
		}
		return domain.Label, nil
	})
	return err
}

// neverUsed reports whether it is sure that no key has been given out on a domain.
func (s *Service) neverUsed(ctx context.Context, label string) bool {
	for _, state := range []link.State{"", link.Deleted, link.Erased} {
		page, err := s.Shards.List(ctx, wire.Query{Filter: link.Filter{Domains: []string{label}, State: state}, Limit: 1})
		if err != nil || page.Next != nil || len(page.Records)+len(page.Missing)+len(page.Unreadable) > 0 {
			return false
		}
	}
	return true
}

// change returns the domain whose label alter does.
func (s *Service) change(ctx context.Context, caller links.Caller, alter func(*cluster.Catalog, *hosts.Table) (string, error)) (shown api.Domain, err error) {
	if err := accounts.MustBeAdmin(caller.User); err != nil {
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
	return api.Domain{
		Name: cmp.Or(domain.Name, hosts.DefaultName), Default: domain.Default(), Label: domain.Label, Hosts: append([]string{}, domain.Hosts...),
		BaseURL: cmp.Or(domain.BaseURL, base), RootURL: domain.RootURL, NotFoundURL: domain.NotFoundURL, NotFoundPage: domain.NotFoundPage,
		ExpiredURL: domain.ExpiredURL, ExpiredPage: domain.ExpiredPage, Removed: domain.Removed,
	}
}
