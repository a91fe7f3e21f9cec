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
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/links"
)

// The entire catalog is rewritten at each change, so these limits keep it small. They apply to the hosts of one domain,
// and to the pages and URLs of all domains together.
const (
	maxHosts     = 20
	maxTextBytes = 1 << 20
)

// parseName validates and normalizes a host name for a domain. It refuses wildcards and IP addresses.
func parseName(typed string) (string, error) {
	host, err := link.ParseHost(typed)
	_, numeric := link.HostAddress(host)
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(strings.TrimSpace(typed), "*"):
		return "", errors.New("cannot be a wildcard; add each host")
	case numeric || host == hosts.DefaultName || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "":
		return "", errors.New("must be a host name, such as go.example.com")
	}
	return host, nil
}

// parseBase is parseBaseURL for the host of a new domain. It refuses a path, which is most likely the key of a pasted
// short link.
func parseBase(typed string) (host, baseURL string, err error) {
	host, baseURL, err = parseBaseURL(typed)
	if err == nil && hosts.BaseOf(baseURL).Path != "" {
		err = errors.New("must have no path")
	}
	return host, baseURL, err
}

// parseBaseURL returns the host and the base URL of a domain's short links. The input is either a host, which implies
// https, or a URL that also gives the scheme, the port and the base path.
func parseBaseURL(typed string) (host, baseURL string, err error) {
	if host, err = parseName(typed); err != nil {
		return "", "", err
	}
	typed = strings.TrimSpace(typed)
	if !strings.Contains(typed, "://") {
		typed = "https://" + typed
	}
	base, err := link.ParseBaseURL(typed)
	scheme, _, _ := strings.Cut(strings.ToLower(typed), ":")
	return host, strings.TrimSuffix(scheme+"://"+host+":"+base.Port, ":") + hosts.BaseOf(base.URL).Path, err
}

func (s *Service) setFields(
	catalog *cluster.Catalog, caller links.Caller, label string, fields api.DomainFields,
) error {
	if err := setHosts(catalog, caller, label, fields); err != nil {
		return err
	}
	entry := catalog.Domains[label]
	// Validate the URLs against the changed catalog, so that the domain cannot redirect to its own new hosts.
	caller.Site = caller.Site.With(hosts.NewTable(catalog))
	err := cmp.Or(
		s.setAnswer(caller, "root", &entry.RootURL, new(string), fields.RootURL, api.Optional[string]{}),
		s.setAnswer(caller, "not_found", &entry.NotFoundURL, &entry.NotFoundPage, fields.NotFoundURL, fields.NotFoundPage),
		s.setAnswer(caller, "expired", &entry.ExpiredURL, &entry.ExpiredPage, fields.ExpiredURL, fields.ExpiredPage),
		setKeyShape(&entry, fields),
	)
	if fields.LooseAliases.Given {
		entry.LooseAliases = fields.LooseAliases.Value
	}
	catalog.Domains[label] = entry
	return cmp.Or(err, validateAllDomains(caller.Site.Domains(), catalog))
}

// setKeyShape applies the fields KeyLength and Readable to a domain's default for generated keys.
func setKeyShape(entry *cluster.Domain, fields api.DomainFields) error {
	if err := link.CheckKeyLength(fields.KeyLength.Value); err != nil {
		return api.Invalid("key_length", err)
	}
	shape := entry.KeyShape()
	if fields.KeyLength.Given {
		shape.Length = cmp.Or(fields.KeyLength.Value, link.DefaultKeyLength)
	}
	if fields.Readable.Given {
		shape.Readable = fields.Readable.Value
	}
	entry.SetKeyShape(shape)
	return nil
}

// validateAllDomains refuses faults that no single field shows: too much text in all domains together, or a stored URL
// that would point at this shortener because of a host that is being added.
func validateAllDomains(table *hosts.Table, catalog *cluster.Catalog) error {
	bytes := 0
	for label, d := range catalog.Domains {
		for _, url := range []string{d.RootURL, d.NotFoundURL, d.ExpiredURL} {
			to, err := link.ParseURL(url)
			if err == nil && !d.Removed && table.Serves(to) {
				return api.Errorf(http.StatusConflict,
					"the domain %s sends visitors to %.300s, which would then be this shortener itself; change that first",
					table.Names([]string{label})[0], url)
			}
		}
		bytes += len(d.RootURL) + len(d.NotFoundURL) + len(d.NotFoundPage) + len(d.ExpiredURL) + len(d.ExpiredPage)
	}
	if bytes > maxTextBytes {
		return api.Errorf(http.StatusConflict,
			"the pages and URLs of all domains would be over the limit of %d MiB", maxTextBytes>>20)
	}
	return nil
}

// setAnswer sets how a domain answers one kind of visit, such as a visit to an expired link. The answer is either a
// redirect to a URL or a page, so setting one of them clears the other.
func (s *Service) setAnswer(
	caller links.Caller, name string, url, page *string, givenURL, givenPage api.Optional[string],
) (err error) {
	hasURL := strings.TrimSpace(givenURL.Value) != ""
	hasPage := strings.TrimSpace(givenPage.Value) != ""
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

// setHosts applies the fields BaseURL, RemoveHosts and AddHosts, in that order, to the domain with the given label.
func setHosts(catalog *cluster.Catalog, caller links.Caller, label string, fields api.DomainFields) error {
	if fields.BaseURL != "" {
		host, baseURL, err := parseBaseURL(fields.BaseURL)
		if label == link.DefaultDomain {
			err = errors.New("of the default domain is each router's --base-url")
		}
		if err != nil {
			return api.Invalid("base_url", err)
		}
		if hosts.BaseOf(baseURL).Path != "" && catalog.ClusterFormat() == format.First {
			// A router of format 1 would hand out short links under the path, and answer 404 to their visits.
			return wire.ErrUpgrading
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
		entry := catalog.Domains[label]
		if err == nil && !slices.Contains(entry.Hosts, host) {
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

// addHosts adds hosts to the domain with the given label. It may take a host from a removed domain, but refuses a host
// that belongs to any other domain.
func addHosts(catalog *cluster.Catalog, caller links.Caller, label, field string, typed []string) error {
	table := hosts.NewTable(catalog)
	for _, one := range typed {
		host, err := parseName(one)
		existing := table.ByHost(host)
		switch {
		case err != nil:
			return api.FieldErrorf(http.StatusBadRequest, field, "has %.300q, which %v", one, err)
		case slices.Contains(catalog.Domains[label].Hosts, host):
			continue
		case label != link.DefaultDomain && caller.Site.Serves(host):
			return api.FieldErrorf(http.StatusConflict, field,
				"%s serves the default domain and the API, whose links it would lose", host)
		case existing != nil && !existing.Removed:
			return hostTakenError(field, host, existing)
		case existing != nil && hosts.Retired(existing.Domain):
			forgetRetired(catalog, host)
		case existing != nil:
			dropHost(catalog, existing.Label, host)
		}
		entry := catalog.Domains[label]
		entry.Hosts = append(slices.Clip(entry.Hosts), host)
		if len(entry.Hosts) > maxHosts {
			return api.FieldErrorf(http.StatusBadRequest, field, "would give the domain more than %d hosts", maxHosts)
		}
		catalog.Domains[label] = entry
	}
	return nil
}

func dropHost(catalog *cluster.Catalog, label, host string) {
	entry := catalog.Domains[label]
	entry.Hosts = slices.DeleteFunc(slices.Clone(entry.Hosts), func(existing string) bool { return existing == host })
	catalog.Domains[label] = entry
}

// retire makes a host answer 410, by giving it a removed entry of its own. A host that no entry lists would serve the
// default domain's links, so a short link that was printed with that host could lead to someone else's destination.
func retire(catalog *cluster.Catalog, host string) {
	catalog.Domains[newLabel(catalog, host)] = cluster.Domain{Hosts: []string{host}, Removed: true}
}

// forgetRetired deletes the entry that retire made for a host, if there is one, so that a domain can have the host.
func forgetRetired(catalog *cluster.Catalog, host string) {
	maps.DeleteFunc(catalog.Domains, func(_ string, entry cluster.Domain) bool {
		return hosts.Retired(entry) && entry.Hosts[0] == host
	})
}

func hostTakenError(field, host string, by *hosts.Domain) error {
	return api.FieldErrorf(http.StatusConflict, field,
		"%s already belongs to the domain %s", host, cmp.Or(by.Name, hosts.DefaultName))
}
