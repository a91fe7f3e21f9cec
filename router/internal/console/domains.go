package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/api"
)

const domainsPath = "/admin/domains"

func (k *Console) showDomains(c *call) error {
	return render(c, "domains", "domains", "Domains", pageOf(c, k.Domains.List(c.Caller).Items))
}

func (k *Console) addDomain(c *call) error {
	_, err := k.Domains.Add(c.Ctx, c.Caller, api.NewDomain{Host: c.form.Get("host"), DomainFields: api.DomainFields{
		RootURL: given(c.form.checked("root_url"), c.form.Get("root_url")),
	}})
	return finish(c, err, domainsPath, "added", k.showDomains)
}

func (k *Console) domain(c *call) (api.Domain, error) {
	all := k.Domains.List(c.Caller).Items
	if i := slices.IndexFunc(all, func(domain api.Domain) bool { return domain.Name == c.query.Get("name") }); i >= 0 {
		return all[i], nil
	}
	return api.Domain{}, api.Errorf(http.StatusNotFound, "there is no such domain")
}

func (k *Console) showDomain(c *call) error {
	d, err := k.domain(c)
	if err != nil {
		return err
	}
	if !c.form.Has("root_url") {
		c.form.Values = url.Values{
			"add_hosts": {strings.Join(d.Hosts, ", ")}, "root_url": {d.RootURL},
			"not_found_url": {d.NotFoundURL}, "not_found_page": {d.NotFoundPage}, "expired_url": {d.ExpiredURL}, "expired_page": {d.ExpiredPage},
		}
	}
	return render(c, "domain", "domains", d.Name, d)
}

func (k *Console) editDomain(c *call) error {
	d, err := k.domain(c)
	if err != nil {
		return err
	}
	text := func(name string) api.Optional[string] { return api.Some(c.form.Get(name)) }
	hosts := c.form.list("add_hosts")
	_, err = k.Domains.Edit(c.Ctx, c.Caller, d.Name, api.DomainFields{
		AddHosts: hosts, RemoveHosts: slices.DeleteFunc(d.Hosts, func(host string) bool { return slices.Contains(hosts, host) }), RootURL: text("root_url"),
		NotFoundURL: text("not_found_url"), NotFoundPage: text("not_found_page"), ExpiredURL: text("expired_url"), ExpiredPage: text("expired_page"),
	})
	return finish(c, err, domainsPath, "saved", k.showDomain)
}

func (k *Console) removeDomain(c *call) error {
	d, err := k.domain(c)
	if err != nil || !confirmed(c, "domains", "Remove this domain?", question{
		Text: "Links on " + d.Name + " will stop working. They are kept, and come back if you add it again.", Action: "Remove", Back: domainsPath,
	}) {
		return err
	}
	return finish(c, k.Domains.Remove(c.Ctx, c.Caller, d.Name), domainsPath, "removed", k.showDomain)
}
