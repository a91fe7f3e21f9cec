package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/links"
)

const linksPerPage = 25

type linksPage struct {
	api.LinkPage
	// Count is nil if the number of links that match is not known.
	Count *linkCount
	// New is the link that has just been created, if any.
	New *api.Link
	// Named is the link whose key or short URL is the search text. It is nil if the list already includes that link.
	Named *api.Link
	// Domains are the domains that the caller may use, and OpenDomains are those of them that accept new links.
	Domains, OpenDomains []choice
	// Teams is for the filter, and OpenTeams has the teams in which the caller may put links.
	Teams, OpenTeams teamMenu
	Filtered         bool
}

func (k *Console) showLinks(c *call) error {
	// A sign-in leads here, even with a token whose scopes allow no list.
	if !c.HTTP.IsPost() && len(c.query.Values) == 0 && !access.MayAny(c.Caller.User, access.ReadLink) {
		if access.MayAny(c.Caller.User, access.ReadClicks) {
			return redirect(c.HTTP, overviewPath)
		}
		return redirect(c.HTTP, "/admin/account")
	}
	page := linksPage{Teams: teamFilterOf(k.Services, c), OpenTeams: teamMenuOf(k.Services, c, access.CreateLink, "No team")}
	page.Domains, page.OpenDomains = k.domainChoices(c)
	// The form for a new link is prefilled from the URL's parameters, which the bookmarklet sets.
	if !c.HTTP.IsPost() {
		c.form.Set("long_url", c.query.Get("new_url"))
		c.form.Set("title", c.query.Get("new_title"))
		// After a link is created, its domain stays selected, because the next link is likely to use it too.
		c.form.Set("domain", c.query.Get("new_domain"))
		c.form.Set("team", cmp.Or(c.query.Get("team"), page.OpenTeams.likeliest(c, c.query.Get("new_domain"))))
		if c.query.checked("new_url") {
			c.form.Set("prefilled", "yes")
		}
	}
	if key := c.query.Get("new"); key != "" {
		if made, err := k.Links.Get(c.Ctx, c.Caller.On(c.query.Get("new_domain")), key); err == nil {
			page.New = &made
			// Like the domain, the team stays selected for the next link.
			c.form.Set("team", made.Team)
		}
	}
	q := c.query
	query := api.LinkQuery{
		Filter: c.readFilter(), TimeZone: c.zone.String(), Sort: q.Get("sort"),
		Limit: linksPerPage, Cursor: cmp.Or(c.takeResume(), q.Get("cursor")), Wait: waitSeconds,
	}
	list, err := k.Links.List(c.Ctx, c.Caller.On(q.Get("domain")), query)
	q.fail(err)
	page.LinkPage = list
	page.Count = countOf(list)
	page.Filtered = q.Filled(filterFields...) || q.Filled("cursor")
	named, found := k.linkNamed(c, link.TrimKey(query.Filter.Text))
	if found && !slices.ContainsFunc(page.Items, func(listed api.Link) bool { return listed.ShortURL == named.ShortURL }) {
		page.Named = &named
	}
	// The page of a refused form must stay for its error to be read, so it only offers a link that goes on.
	if list.Progress != nil && !c.HTTP.IsPost() {
		waiting := c.progressAt(*list.Progress, *list.NextCursor)
		waiting.Named = page.Named
		return showProgress(c, "links", "Searching", waiting)
	}
	return render(c, "links", "links", "Links", page)
}

// linkNamed looks up the link whose key or short URL is the search text. That takes one read, whereas a search may
// have to go through all links, and never matches a short URL.
func (k *Console) linkNamed(c *call, text string) (api.Link, bool) {
	if text == "" {
		return api.Link{}, false
	}
	domainName := c.query.Get("domain")
	key := text
	// Location spells the host in punycode, as a base URL does.
	if typed, err := url.Parse(link.Location("http://" + withoutScheme(text))); err == nil {
		address := strings.ToLower(typed.Host) + typed.Path
		for _, domain := range k.Domains.List(c.Caller).Items {
			base, err := url.Parse(domain.BaseURL)
			if err != nil {
				continue
			}
			if path, under := strings.CutPrefix(address, strings.ToLower(base.Host)+base.Path+"/"); under {
				domainName = domain.Name
				key = path
			}
		}
	}
	found, err := k.Links.Get(c.Ctx, c.Caller.On(domainName), key)
	return found, err == nil
}

func withoutScheme(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
}

func (k *Console) domainChoices(c *call) (all, open []choice) {
	for _, domain := range k.Domains.List(c.Caller).Items {
		host := withoutScheme(link.DisplayURL(domain.BaseURL))
		all = append(all, choice{domain.Name, host})
		if !domain.Removed {
			open = append(open, choice{domain.Name, host})
		}
	}
	return all, open
}

func (k *Console) createLink(c *call) error {
	request := c.form.newLink()
	if c.form.problem == nil {
		made, _, err := k.Links.Create(c.Ctx, c.Caller, request, c.idempotencyKey())
		if !c.form.fail(err) {
			return redirect(c.HTTP, address(linksPath, "new", made.Key, "new_domain", made.Domain))
		}
	}
	return k.showLinks(c)
}

// changeLinks applies one action to all selected links. The form names each link as DOMAIN/KEY.
func (k *Console) changeLinks(c *call) error {
	action := c.form.Get("action")
	ticked := c.form.Values["link"]
	if len(ticked) == 0 || len(ticked) > linksPerPage {
		c.form.fail(api.Errorf(http.StatusBadRequest, "tick the links to change first, up to %d", linksPerPage))
		return k.showLinks(c)
	}
	if action == "move" && c.form.Get("bulk_team") == "" {
		c.form.fail(api.FieldErrorf(http.StatusBadRequest, "bulk_team", "is needed: choose where the links go"))
		return k.showLinks(c)
	}
	if err := c.Charge(len(ticked)); err != nil {
		return err
	}
	var (
		failed int
		first  error
	)
	for _, one := range ticked {
		domain, key, _ := strings.Cut(one, "/")
		if err := k.applyAction(c, c.Caller.On(domain), key, action); err != nil {
			failed++
			first = cmp.Or(first, err)
		}
	}
	if first == nil {
		return redirect(c.HTTP, c.query.With(linksPath, "done", action))
	}
	c.form.fail(first)
	if !c.form.Wrong("bulk_tags") {
		c.form.problem = api.Errorf(c.form.problem.Status, "%d of %d links were not changed: %v", failed, len(ticked), first)
	}
	return k.showLinks(c)
}

// applyAction applies the named action, such as "delete" or "tag", to one link.
func (k *Console) applyAction(c *call, caller links.Caller, key, action string) (err error) {
	target := links.Target{Key: key}
	switch action {
	case "delete":
		return k.Links.Delete(c.Ctx, caller, target)
	case "erase":
		if !c.form.confirmed() {
			return errNoPage
		}
		return k.Links.Erase(c.Ctx, caller, target)
	case "restore":
		_, err = k.Links.Restore(c.Ctx, caller, target)
	case "disable", "enable":
		_, err = k.Links.Edit(c.Ctx, caller, target, api.LinkEdit{Disabled: api.Some(action == "disable")})
	case "move":
		_, err = k.Links.Edit(c.Ctx, caller, target, api.LinkEdit{Team: api.Some(strings.TrimSpace(c.form.Get("bulk_team")))})
	case "tag", "untag":
		edit := api.BulkEdit{Keys: []string{key}}
		tags := c.form.list("bulk_tags")
		if len(tags) == 0 {
			return api.FieldErrorf(http.StatusBadRequest, "bulk_tags", "are needed: type one or more, with commas between")
		}
		if action == "untag" {
			edit.RemoveTags = tags
		} else {
			edit.AddTags = tags
		}
		outcomes, err := k.Links.EditAll(c.Ctx, caller, edit)
		if err != nil {
			return err
		}
		return outcomes[0].Err
	default:
		return api.Errorf(http.StatusBadRequest, "%.40q is nothing that can be done to a link", action)
	}
	return err
}
