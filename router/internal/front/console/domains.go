package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

const domainsPath = "/admin/domains"

var domainFields = []editField{
	{name: "add_hosts", label: "Hosts"}, {name: "root_url", label: "Home page"},
	{name: "not_found_url", label: "URL for an unknown key"}, {name: "not_found_page", label: "Page for an unknown key"},
	{name: "expired_url", label: "URL for an expired link"}, {name: "expired_page", label: "Page for an expired link"},
}

func domainValues(d api.Domain) url.Values {
	return url.Values{
		"add_hosts": {strings.Join(d.Hosts, ", ")}, "root_url": {d.RootURL},
		"not_found_url": {d.NotFoundURL}, "not_found_page": {d.NotFoundPage}, "expired_url": {d.ExpiredURL}, "expired_page": {d.ExpiredPage},
	}
}

func (k *Console) showDomains(c *call) error {
	return render(c, "domains", "domains", "Domains", pageOf(c, k.Domains.List(c.Caller).Items))
}

func (k *Console) addDomain(c *call) error {
	err := k.Domains.Ensure(c.Ctx, c.Caller, api.NewDomain{Host: c.form.Get("host"), DomainFields: api.DomainFields{
		RootURL: given(c.form.checked("root_url"), c.form.Get("root_url")),
	}})
	return finish(c, err, domainsPath, "added", k.showDomains)
}

func (k *Console) domain(c *call) (api.Domain, error) {
	caller := c.Caller
	caller.Site = caller.Site.With(k.Gate.Hosts.Current()) // a refused change has brought a newer catalog
	all := k.Domains.List(caller).Items
	i := slices.IndexFunc(all, func(domain api.Domain) bool { return domain.Name == c.query.Get("name") })
	if i < 0 {
		return api.Domain{}, api.Errorf(http.StatusNotFound, "there is no such domain")
	}
	return all[i], nil
}

func (k *Console) showDomain(c *call) error {
	d, err := k.domain(c)
	if err != nil {
		return err
	}
	c.form.showStored(domainFields, domainValues(d))
	return render(c, "domain", "domains", d.Name, d)
}

// errTakesHostsOff stops a save until the person has agreed that links will stop working on some hosts.
var errTakesHostsOff = errors.New("the edit takes hosts off the domain")

func (k *Console) editDomain(c *call) error {
	var takenOff []string
	plan := planOf(c.form.beginEdit(domainFields), domainValues, (*form).domainEdit)
	if c.form.checked("cancelled") {
		return k.showDomain(c)
	}
	checkConflicts := plan.Check
	plan.Check = func(stored, result api.Domain) error {
		if err := checkConflicts(stored, result); err != nil {
			return err
		}
		takenOff = without(stored.Hosts, result.Hosts)
		if len(takenOff) > 0 && !stored.Default && !c.form.confirmed() {
			return errTakesHostsOff
		}
		return nil
	}
	_, err := k.Domains.Revise(c.Ctx, c.Caller, c.query.Get("name"), plan)
	if errors.Is(err, errTakesHostsOff) {
		return ask(c, "domains", question{
			Title: "Take hosts off this domain?", Action: "Take them off and save",
			Text: "Every link on " + strings.Join(takenOff, ", ") + " will stop working. The same links go on working on the domain's other hosts.",
		})
	}
	return finish(c, aboutHostsField(err), domainsPath, "saved", k.showDomain)
}

// domainEdit has only what differs from the stored domain. A URL and the page in its place go together,
// so that giving one while the other is set is an error, and does not quietly remove the other.
func (f *form) domainEdit(stored api.Domain) api.DomainFields {
	fields := api.DomainFields{RootURL: given(f.Get("root_url") != stored.RootURL, f.Get("root_url"))}
	fields.NotFoundURL, fields.NotFoundPage = f.answerEdit("not_found", stored.NotFoundURL, stored.NotFoundPage)
	fields.ExpiredURL, fields.ExpiredPage = f.answerEdit("expired", stored.ExpiredURL, stored.ExpiredPage)
	for _, typed := range f.list("add_hosts") {
		host, err := link.ParseHost(typed)
		if err != nil || strings.HasPrefix(typed, "*") {
			host = typed // the operation says what is wrong with it
		}
		fields.AddHosts = append(fields.AddHosts, host)
	}
	fields.RemoveHosts = without(stored.Hosts, fields.AddHosts)
	return fields
}

func (f *form) answerEdit(name, storedURL, storedPage string) (url, page api.Optional[string]) {
	typedURL, typedPage := f.Get(name+"_url"), asBrowsersSend.Replace(f.Get(name+"_page"))
	changed := typedURL != storedURL || typedPage != asBrowsersSend.Replace(storedPage)
	return given(changed, typedURL), given(changed, typedPage)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}

// aboutHostsField moves an error about hosts to remove to the form's one field for hosts.
func aboutHostsField(err error) error {
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused || problem.Field != "remove_hosts" {
		return err
	}
	return api.FieldErrorf(problem.Status, "add_hosts", "must keep %s", strings.TrimPrefix(problem.Detail, "remove_hosts has "))
}

func (k *Console) removeDomain(c *call) error {
	d, err := k.domain(c)
	if err != nil {
		return err
	}
	if !c.form.confirmed() {
		return ask(c, "domains", question{
			Title: "Remove this domain?", Action: "Remove", Back: domainsPath,
			Text: "Every link on " + d.Name + " will stop working. Its links, pages and settings are kept, and come back if you add it again.",
		})
	}
	return finish(c, k.Domains.Remove(c.Ctx, c.Caller, d.Name), domainsPath, "removed", k.showDomain)
}
