// Package domains implements the operations on domains. Any user may list the domains that they may use, and only an
// admin may change domains.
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

var errTooManyDomains = api.Errorf(http.StatusConflict,
	"there are %d domains, counting those that were removed, which is the limit", maxDomains)

// Service provides the operations on domains. It is safe for concurrent use.
type Service struct {
	Shards *shards.Set
	Links  *links.Service
	Clock  link.Clock
}

// List returns the domains that the caller may use, with the default domain first. Only an admin sees removed domains.
func (s *Service) List(caller links.Caller) api.List[api.Domain] {
	list := api.List[api.Domain]{Items: []api.Domain{}}
	seesRemoved := access.May(caller.User, access.ManageDomains, access.Shared)
	for _, domain := range caller.Site.Domains().All() {
		// The domains of other people's teams are left out.
		if s.Links.DomainAllows(caller, access.SeeTeam, domain.Label) && (!domain.Removed || seesRemoved) {
			list.Items = append(list.Items, show(caller, domain))
		}
	}
	return list
}

// Add adds a domain. If the host belongs to a domain that was removed, that domain is restored with its links and
// settings.
func (s *Service) Add(ctx context.Context, caller links.Caller, request api.NewDomain) (api.Domain, error) {
	return s.change(ctx, caller, func(catalog *cluster.Catalog, _ *hosts.Table) (string, error) {
		return s.add(catalog, caller, request)
	})
}

// errNoChange aborts a change of the catalog that would change nothing. Ensure reports it as success.
var errNoChange = errors.New("the domain already is as asked")

// Ensure is like Add, but is safe to repeat: it also succeeds if the domain already exists exactly as requested.
func (s *Service) Ensure(ctx context.Context, caller links.Caller, request api.NewDomain) error {
	_, err := s.change(ctx, caller, func(catalog *cluster.Catalog, table *hosts.Table) (string, error) {
		if s.alreadyMatches(*catalog, caller, table, request) {
			return "", errNoChange
		}
		return s.add(catalog, caller, request)
	})
	if errors.Is(err, errNoChange) {
		return nil
	}
	return err
}

// alreadyMatches reports whether the requested domain exists with the requested settings. It finds out by applying the
// request's fields to a copy of the catalog.
func (s *Service) alreadyMatches(
	catalog cluster.Catalog, caller links.Caller, table *hosts.Table, request api.NewDomain,
) bool {
	host, baseURL, err := parseBase(request.Host)
	existing := table.ByHost(host)
	if err != nil || existing == nil || existing.Removed || existing.BaseURL != baseURL {
		return false
	}
	catalog.Domains = maps.Clone(catalog.Domains)
	err = s.setFields(&catalog, caller, existing.Label, request.DomainFields)
	return err == nil && reflect.DeepEqual(catalog.Domains[existing.Label], existing.Domain)
}

// add adds a domain to the catalog, or restores a removed one, and returns the domain's label.
func (s *Service) add(catalog *cluster.Catalog, caller links.Caller, request api.NewDomain) (string, error) {
	host, baseURL, err := parseBase(request.Host)
	if err != nil {
		return "", api.Invalid("host", err)
	}
	forgetRetired(catalog, host)
	table := hosts.NewTable(catalog)
	label := newLabel(catalog, host)
	entry := cluster.Domain{Created: link.Stamp(s.Clock())}
	existing := cmp.Or(table.ByHost(host), findRemoved(table, host))
	switch {
	case existing != nil && !existing.Removed:
		return "", hostTakenError("host", host, existing)
	case existing != nil:
		label = existing.Label
		entry = existing.Domain
	case len(catalog.Domains) >= maxDomains:
		return "", errTooManyDomains
	}
	entry.Removed = false
	entry.BaseURL = baseURL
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

// findRemoved returns the removed domain that has the given name, or nil. It searches by name and not by host, because
// another domain may have taken over the host since the removal.
func findRemoved(table *hosts.Table, name string) *hosts.Domain {
	for _, domain := range table.All() {
		if domain.Removed && domain.Name == name {
			return domain
		}
	}
	return nil
}

// Edit sets the given fields of a domain, and returns the updated domain.
func (s *Service) Edit(
	ctx context.Context, caller links.Caller, name string, fields api.DomainFields,
) (api.Domain, error) {
	return s.Revise(ctx, caller, name, revision.Setting[api.Domain](fields))
}

// Revise edits a domain with the fields that the plan computes from the stored domain.
func (s *Service) Revise(
	ctx context.Context, caller links.Caller, name string, plan revision.Plan[api.Domain, api.DomainFields],
) (api.Domain, error) {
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
		return domain.Label, plan.Check(stored, show(caller, hosts.NewTable(catalog).ByLabel(domain.Label)))
	})
}

// Remove stops serving a domain. Its links, pages and settings are kept, and its hosts answer 410 until the domain is
// added again.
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

// change checks that the caller may manage domains, and applies alter to the catalog. The function alter returns a
// label, and change returns the domain with that label.
func (s *Service) change(
	ctx context.Context, caller links.Caller, alter func(*cluster.Catalog, *hosts.Table) (string, error),
) (shown api.Domain, err error) {
	if err := permit.Check(caller.User, access.ManageDomains, access.Shared); err != nil {
		return shown, err
	}
	var (
		after      *hosts.Table
		turnsLoose bool
	)
	err = s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if catalog.Domains == nil {
			catalog.Domains = map[string]cluster.Domain{}
		}
		before := hosts.NewTable(catalog)
		label, err := alter(catalog, before)
		after = hosts.NewTable(catalog)
		shown = show(caller, after.ByLabel(label))
		turnsLoose = shown.LooseAliases && !before.ByLabel(label).LooseAliases
		return err
	})
	if err == nil && turnsLoose {
		caller.Site = caller.Site.With(after)
		shown.LoosenCursor = s.beginLoosening(ctx, caller, shown.Name)
	}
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
		Name: cmp.Or(domain.Name, hosts.DefaultName), Default: domain.Default(), Label: domain.Label,
		Hosts: append([]string{}, domain.Hosts...), BaseURL: cmp.Or(domain.BaseURL, base), RootURL: domain.RootURL,
		NotFoundURL: domain.NotFoundURL, NotFoundPage: domain.NotFoundPage,
		ExpiredURL: domain.ExpiredURL, ExpiredPage: domain.ExpiredPage, Removed: domain.Removed,
		KeyLength: domain.KeyShape().Length, Readable: domain.KeyShape().Readable, LooseAliases: domain.LooseAliases,
	}
}
