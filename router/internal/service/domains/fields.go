package domains

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/links"
)

// The catalog is written whole at each change, and these keep it small.
const (
	maxHosts     = 20
	maxTextBytes = 1 << 20
)

// parseName reads a host that a domain may have.
func parseName(typed string) (string, error) {
	host, err := link.ParseHost(typed)
	switch _, numeric := link.HostAddress(host); {
	case err != nil:
		return "", err
	case strings.HasPrefix(strings.TrimSpace(typed), "*"):
		return "", errors.New("cannot be a wildcard; add each host")
	case numeric || host == hosts.DefaultName || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "":
		return "", errors.New("must be a host name, such as go.example.com")
	}
	return host, nil
}

// parseBase takes a host, whose links are then https, or a URL that gives their scheme and port.
func parseBase(typed string) (host, baseURL string, err error) {
	if host, err = parseName(typed); err != nil {
		return "", "", err
	}
	if typed = strings.TrimSpace(typed); !strings.Contains(typed, "://") {
		typed = "https://" + typed
	}
	base, err := link.ParseBaseURL(typed)
	if err == nil && base.Path() != "/" {
		err = errors.New("must have no path")
	}
	scheme, _, _ := strings.Cut(strings.ToLower(typed), ":")
	return host, strings.TrimSuffix(scheme+"://"+host+":"+base.Port, ":"), err
}

func (s *Service) setFields(catalog *cluster.Catalog, caller links.Caller, label string, fields api.DomainFields) error {
	if err := setHosts(catalog, caller, label, fields); err != nil {
		return err
	}
	entry := catalog.Domains[label]
	caller.Site = caller.Site.With(hosts.NewTable(catalog)) // so that it cannot lead to its own new hosts
	err := cmp.Or(
		s.setAnswer(caller, "root", &entry.RootURL, new(string), fields.RootURL, api.Optional[string]{}),
		s.setAnswer(caller, "not_found", &entry.NotFoundURL, &entry.NotFoundPage, fields.NotFoundURL, fields.NotFoundPage),
		s.setAnswer(caller, "expired", &entry.ExpiredURL, &entry.ExpiredPage, fields.ExpiredURL, fields.ExpiredPage),
	)
	catalog.Domains[label] = entry
	return cmp.Or(err, checkTogether(caller.Site.Domains(), catalog))
}

// checkTogether refuses what no one field shows: too much text, or a new host to which an older URL leads.
func checkTogether(table *hosts.Table, catalog *cluster.Catalog) error {
	bytes := 0
	for label, d := range catalog.Domains {
		for _, url := range []string{d.RootURL, d.NotFoundURL, d.ExpiredURL} {
			if to, err := link.ParseURL(url); err == nil && !d.Removed && table.Serves(to) {
				return api.Errorf(http.StatusConflict, "the domain %s sends visitors to %.300s, which would then be this shortener itself; change that first",
					table.Names([]string{label})[0], url)
			}
		}
		bytes += len(d.RootURL) + len(d.NotFoundURL) + len(d.NotFoundPage) + len(d.ExpiredURL) + len(d.ExpiredPage)
	}
	if bytes > maxTextBytes {
		return api.Errorf(http.StatusConflict, "the pages and URLs of all domains would be over the limit of %d MiB", maxTextBytes>>20)
	}
	return nil
}

// setAnswer has a URL take the place of a page, and a page that of a URL.
func (s *Service) setAnswer(caller links.Caller, name string, url, page *string, givenURL, givenPage api.Optional[string]) (err error) {
	hasURL, hasPage := strings.TrimSpace(givenURL.Value) != "", strings.TrimSpace(givenPage.Value) != ""
	if givenURL.Given || hasPage {
		*url = ""
	}
	if givenPage.Given || hasURL {
		*page = ""
	}
	switch {
	case hasURL && hasPage:
		return api.FieldErrorf(http.StatusBadRequest, name+"_page", "cannot go with %s_url; give one of them", name)
	case len(givenPage.Value) > api.MaxPageBytes:
		return api.FieldErrorf(http.StatusBadRequest, name+"_page", "is over the limit of %d KiB", api.MaxPageBytes>>10)
	case hasPage:
		*page = givenPage.Value
	case hasURL:
		*url, err = s.Links.ParseDestination(caller, givenURL.Value)
	}
	return api.Invalid(name+"_url", err)
}

func setHosts(catalog *cluster.Catalog, caller links.Caller, label string, fields api.DomainFields) error {
	if fields.BaseURL != "" {
		host, baseURL, err := parseBase(fields.BaseURL)
		if label == link.DefaultDomain {
			err = errors.New("of the default domain is each router's --base-url")
		}
		if err != nil {
			return api.Invalid("base_url", err)
		}
		entry := catalog.Domains[label]
		entry.BaseURL = baseURL
		catalog.Domains[label] = entry
		if err := addHosts(catalog, caller, label, "base_url", []string{host}); err != nil {
			return err
		}
	}
	for _, typed := range fields.RemoveHosts {
		host, err := parseName(typed)
		if entry := catalog.Domains[label]; err == nil && !slices.Contains(entry.Hosts, host) {
			err = errors.New("is not one of this domain's")
		} else if err == nil && host == link.HostOf(entry.BaseURL) {
			err = errors.New("is the one in its short links; give it another base_url first")
		}
		if err != nil {
			return api.FieldErrorf(http.StatusBadRequest, "remove_hosts", "has %.300q, which %v", typed, err)
		}
		dropHost(catalog, label, host)
		if label != link.DefaultDomain {
			retire(catalog, host)
		}
	}
	if err := addHosts(catalog, caller, label, "add_hosts", fields.AddHosts); err != nil {
		return err
	}
	if len(fields.RemoveHosts) > 0 && label != link.DefaultDomain && len(catalog.Domains) > maxDomains {
		return errTooManyDomains
	}
	return nil
}

// addHosts may take a host from a domain that was removed, and from no other.
func addHosts(catalog *cluster.Catalog, caller links.Caller, label, field string, typed []string) error {
	table := hosts.NewTable(catalog)
	for _, one := range typed {
		host, err := parseName(one)
		switch held := table.Having(host); {
		case err != nil:
			return api.FieldErrorf(http.StatusBadRequest, field, "has %.300q, which %v", one, err)
		case slices.Contains(catalog.Domains[label].Hosts, host):
			continue
		case label != link.DefaultDomain && caller.Site.Serves(host):
			return api.FieldErrorf(http.StatusConflict, field, "%s serves the default domain and the API, whose links it would lose", host)
		case held != nil && !held.Removed:
			return taken(field, host, held)
		case held != nil && hosts.Retired(held.Domain):
			forgetRetired(catalog, host)
		case held != nil:
			dropHost(catalog, held.Label, host)
		}
		entry := catalog.Domains[label]
		if entry.Hosts = append(slices.Clip(entry.Hosts), host); len(entry.Hosts) > maxHosts {
			return api.FieldErrorf(http.StatusBadRequest, field, "would give the domain more than %d hosts", maxHosts)
		}
		catalog.Domains[label] = entry
	}
	return nil
}

func dropHost(catalog *cluster.Catalog, label, host string) {
	entry := catalog.Domains[label]
	entry.Hosts = slices.DeleteFunc(slices.Clone(entry.Hosts), func(held string) bool { return held == host })
	catalog.Domains[label] = entry
}

// retire has a host answer 410. If no domain listed it, it would serve the default domain's
// links, and a short link that was printed with it could lead to someone else's destination.
func retire(catalog *cluster.Catalog, host string) {
	catalog.Domains[newLabel(catalog, host)] = cluster.Domain{Hosts: []string{host}, Removed: true}
}

// forgetRetired frees a host that is retired, so that a domain can have it.
func forgetRetired(catalog *cluster.Catalog, host string) {
	maps.DeleteFunc(catalog.Domains, func(_ string, entry cluster.Domain) bool {
		return hosts.Retired(entry) && entry.Hosts[0] == host
	})
}

func taken(field, host string, by *hosts.Domain) error {
	return api.FieldErrorf(http.StatusConflict, field, "%s already belongs to the domain %s", host, cmp.Or(by.Name, hosts.DefaultName))
}
