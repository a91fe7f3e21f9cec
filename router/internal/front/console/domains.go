package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

const domainsPath = "/admin/domains"

// domainPages serves the pages on which admins manage domains.
type domainPages struct{ *front.Services }

func (p domainPages) routes() []route {
	return []route{
		{method: "GET", path: "/admin/domains", serve: p.showDomains, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domains", serve: p.addDomain, needs: access.ManageDomains},
		{method: "GET", path: "/admin/domain", serve: p.showDomain, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domain", serve: p.editDomain, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domain/remove", serve: p.removeDomain, needs: access.ManageDomains},
		// The form is admitted as a read, because each of its steps is admitted separately as a write.
		{method: "POST", path: "/admin/domain/loosen", serve: p.loosenDomain, work: admission.Reading, needs: access.ManageDomains},
	}
}

var domainFields = []editField{
	{name: "add_hosts", label: "Hosts"}, {name: "root_url", label: "Home page"},
	{name: "not_found_url", label: "URL for an unknown key"}, {name: "not_found_page", label: "Page for an unknown key"},
	{name: "expired_url", label: "URL for an expired link"}, {name: "expired_page", label: "Page for an expired link"},
	{name: "key_length", label: "Key length", empty: strconv.Itoa(link.DefaultKeyLength)},
	{name: "readable", label: "Readable keys", empty: "off"}, {name: "loose_aliases", label: "Loose aliases", empty: "off"},
}

func domainValues(d api.Domain) url.Values {
	values := url.Values{
		"add_hosts": {strings.Join(link.DisplayHosts(d.Hosts), ", ")}, "root_url": {d.RootURL},
		"not_found_url": {d.NotFoundURL}, "not_found_page": {d.NotFoundPage},
		"expired_url": {d.ExpiredURL}, "expired_page": {d.ExpiredPage},
	}
	if d.KeyLength != link.DefaultKeyLength {
		values.Set("key_length", strconv.Itoa(d.KeyLength))
	}
	if d.Readable {
		values.Set("readable", "on")
	}
	if d.LooseAliases {
		values.Set("loose_aliases", "on")
	}
	return values
}

func (p domainPages) showDomains(c *call) error {
	return render(c, "domains", "domains", "Domains", pageOf(c, p.Domains.List(c.Caller).Items))
}

func (p domainPages) addDomain(c *call) error {
	err := p.Domains.Ensure(c.Ctx, c.Caller, api.NewDomain{Host: c.form.Get("host"), DomainFields: api.DomainFields{
		RootURL: givenIf(c.form.checked("root_url"), c.form.Get("root_url")),
	}})
	return finish(c, err, domainsPath, "added", p.showDomains)
}

func (p domainPages) domain(c *call) (api.Domain, error) {
	caller := c.Caller
	// The hosts are read again, because a refused change may have fetched a newer catalog during this request.
	caller.Site = caller.Site.With(p.Gate.Hosts.Current())
	all := p.Domains.List(caller).Items
	name := c.query.Get("name")
	i := slices.IndexFunc(all, func(domain api.Domain) bool {
		return name == domain.Name || name == link.DisplayHost(domain.Name)
	})
	if i < 0 {
		return api.Domain{}, api.Errorf(http.StatusNotFound, "there is no such domain")
	}
	return all[i], nil
}

func (p domainPages) showDomain(c *call) error {
	d, err := p.domain(c)
	if err != nil {
		return err
	}
	c.form.showStored(domainFields, domainValues(d))
	return render(c, "domain", "domains", link.DisplayHost(d.Name), d)
}

// errTakesHostsOff stops a save until the person has agreed that links will stop working on some hosts.
var errTakesHostsOff = errors.New("the edit takes hosts off the domain")

func (p domainPages) editDomain(c *call) error {
	var takenOff []string
	plan := planOf(c.form.beginEdit(domainFields), domainValues, (*form).domainEdit)
	if c.form.checked("cancelled") {
		return p.showDomain(c)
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
	edited, err := p.Domains.Revise(c.Ctx, c.Caller, c.query.Get("name"), plan)
	if err == nil && edited.LoosenCursor != nil {
		c.form = &form{Values: url.Values{"guard": {c.session.CSRFToken}}}
		return showLoosening(c, stepsPage{Cursor: *edited.LoosenCursor})
	}
	if errors.Is(err, errTakesHostsOff) {
		return ask(c, "domains", question{
			Title: "Take hosts off this domain?", Action: "Take them off and save",
			Text: "Every link on " + strings.Join(link.DisplayHosts(takenOff), ", ") +
				" will stop working. The same links go on working on the domain's other hosts.",
		})
	}
	return finish(c, aboutHostsField(err), domainsPath, "saved", p.showDomain)
}

// loosenDomain does the next steps of giving a domain's older aliases their loose forms.
func (p domainPages) loosenDomain(c *call) error {
	steps, err := doSteps(c, p.Gate, func(one admission.Call, cursor string) (api.Progress, error) {
		return p.Domains.Loosen(one.Ctx, one.Caller, c.query.Get("name"), cursor)
	})
	if c.form.fail(err) || steps.Cursor != "" {
		return showLoosening(c, steps)
	}
	return redirect(c.HTTP, address(domainsPath, "done", "saved"))
}

func showLoosening(c *call, steps stepsPage) error {
	steps.Path = "/admin/domain/loosen"
	steps.IfLeft = "If you leave now, some older aliases work only as they are spelt. Turn loose aliases off and on to finish the job."
	return render(c, "steps", "domains", "Loosening older aliases", steps)
}

// domainEdit returns the edit that gives the stored domain the values of the form. A fallback URL and the page that is
// its alternative are always sent together. Setting one while the other is set is then an error, instead of silently
// removing the other.
func (f *form) domainEdit(stored api.Domain) api.DomainFields {
	fields := api.DomainFields{RootURL: givenIf(f.Get("root_url") != stored.RootURL, f.Get("root_url"))}
	fields.NotFoundURL, fields.NotFoundPage = f.fallbackEdit("not_found", stored.NotFoundURL, stored.NotFoundPage)
	fields.ExpiredURL, fields.ExpiredPage = f.fallbackEdit("expired", stored.ExpiredURL, stored.ExpiredPage)
	fields.KeyLength = api.Some(f.keyLength())
	fields.Readable = api.Some(f.checked("readable"))
	fields.LooseAliases = api.Some(f.checked("loose_aliases"))
	for _, typed := range f.list("add_hosts") {
		host, err := link.ParseHost(typed)
		if err != nil || strings.HasPrefix(typed, "*") {
			// The operation gets the text as it was typed, and reports what is wrong with it.
			host = typed
		}
		fields.AddHosts = append(fields.AddHosts, host)
	}
	fields.RemoveHosts = without(stored.Hosts, fields.AddHosts)
	return fields
}

// fallbackEdit returns the URL and the page for unknown keys or for expired links, as name selects. Both are set if
// either has changed, and otherwise neither is.
func (f *form) fallbackEdit(name, storedURL, storedPage string) (url, page api.Optional[string]) {
	typedURL := f.Get(name + "_url")
	typedPage := browserNormalizer.Replace(f.Get(name + "_page"))
	changed := typedURL != storedURL || typedPage != browserNormalizer.Replace(storedPage)
	return givenIf(changed, typedURL), givenIf(changed, typedPage)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}

// aboutHostsField turns an error about the API's field remove_hosts into an error about add_hosts, which is the form's
// only field for hosts. It returns any other error unchanged.
func aboutHostsField(err error) error {
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused || problem.Field != "remove_hosts" {
		return err
	}
	return api.FieldErrorf(problem.Status, "add_hosts", "must keep %s", strings.TrimPrefix(problem.Detail, "remove_hosts has "))
}

func (p domainPages) removeDomain(c *call) error {
	d, err := p.domain(c)
	if err != nil {
		return err
	}
	if !c.form.confirmed() {
		return ask(c, "domains", question{
			Title: "Remove this domain?", Action: "Remove", Back: domainsPath,
			Text: "Every link on " + link.DisplayHost(d.Name) +
				" will stop working. Its links, pages and settings are kept, and come back if you add it again.",
		})
	}
	return finish(c, p.Domains.Remove(c.Ctx, c.Caller, d.Name), domainsPath, "removed", p.showDomain)
}
