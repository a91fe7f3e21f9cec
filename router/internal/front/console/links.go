package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/service/links"
)

const (
	linksPerPage = 25
	// searchSteps is how often a search that finds little goes on by itself, before its page offers to.
	searchSteps = 5
)

type linksPage struct {
	api.LinkPage
	// New is the link that has just been made.
	New *api.Link
	// Named is the link that was searched for by its key or its short URL, unless the list has it.
	Named *api.Link
	// Domains are the caller's, and OpenDomains those that take new links.
	Domains, OpenDomains []choice
	Filtered             bool
}

func (k *Console) showLinks(c *call) error {
	page := linksPage{Filtered: c.query.Filled("q", "tag", "owner", "host", "state", "domain", "cursor")}
	page.Domains, page.OpenDomains = k.domainChoices(c)
	if !c.HTTP.IsPost() { // as the bookmarklet sends them
		c.form.Set("long_url", c.query.Get("new_url"))
		c.form.Set("title", c.query.Get("new_title"))
		c.form.Set("domain", c.query.Get("new_domain")) // the next link is likely on the same
		if c.query.checked("new_url") {
			c.form.Set("prefilled", "yes")
		}
	}
	if key := c.query.Get("new"); key != "" {
		if made, err := k.Links.Get(c.Ctx, c.Caller.On(c.query.Get("new_domain")), key); err == nil {
			page.New = &made
		}
	}
	q := c.query
	query := api.LinkQuery{Text: q.Get("q"), Tag: q.Get("tag"), Owner: q.Get("owner"), Host: q.Get("host"), State: q.Get("state"), Sort: q.Get("sort")}
	page.NextCursor = new(q.Get("cursor"))
	for step := 0; step < searchSteps && page.NextCursor != nil && len(page.Items) < linksPerPage; step++ {
		query.Cursor, query.Limit = *page.NextCursor, linksPerPage-len(page.Items)
		found, err := k.Links.List(c.Ctx, c.Caller.On(q.Get("domain")), query)
		found.Items, found.UnreadableKeys = append(page.Items, found.Items...), append(page.UnreadableKeys, found.UnreadableKeys...)
		if page.LinkPage = found; q.fail(err) || len(found.MissingPrefixes) > 0 {
			break
		}
	}
	if named, found := k.linkNamed(c, strings.TrimSpace(query.Text)); found && !slices.ContainsFunc(page.Items, func(listed api.Link) bool { return listed.ShortURL == named.ShortURL }) {
		page.Named = &named
	}
	return render(c, "links", "links", "Links", page)
}

// linkNamed takes one read, where a search reaches an old link only after all newer ones, and a short URL never.
func (k *Console) linkNamed(c *call, text string) (api.Link, bool) {
	if text == "" {
		return api.Link{}, false
	}
	domainName, key := c.query.Get("domain"), text
	if typed, err := url.Parse("//" + withoutScheme(text)); err == nil {
		for _, domain := range k.Domains.List(c.Caller).Items {
			if path, under := strings.CutPrefix(strings.ToLower(typed.Host)+typed.Path, withoutScheme(domain.BaseURL)+"/"); under {
				domainName, key = domain.Name, path
			}
		}
	}
	link, err := k.Links.Get(c.Ctx, c.Caller.On(domainName), key)
	return link, err == nil
}

func withoutScheme(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
}

func (k *Console) domainChoices(c *call) (all, open []choice) {
	for _, domain := range k.Domains.List(c.Caller).Items {
		host := withoutScheme(domain.BaseURL)
		if all = append(all, choice{domain.Name, host}); !domain.Removed {
			open = append(open, choice{domain.Name, host})
		}
	}
	return all, open
}

func (k *Console) createLink(c *call) error {
	if request := c.form.newLink(); c.form.problem == nil {
		made, _, err := k.Links.Create(c.Ctx, c.Caller, request, c.onceKey())
		if !c.form.fail(err) {
			return goTo(c.HTTP, address(linksPath, "new", made.Key, "new_domain", made.Domain))
		}
	}
	return k.showLinks(c)
}

// changeLinks does one thing to the links that are ticked, each of which is a domain, a slash and a key.
func (k *Console) changeLinks(c *call) error {
	action, ticked := c.form.Get("action"), c.form.Values["link"]
	if len(ticked) == 0 || len(ticked) > linksPerPage {
		c.form.fail(api.Errorf(http.StatusBadRequest, "tick the links to change first, up to %d", linksPerPage))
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
		if err := k.act(c, c.Caller.On(domain), key, action); err != nil {
			failed, first = failed+1, cmp.Or(first, err)
		}
	}
	if first == nil {
		return goTo(c.HTTP, c.query.With(linksPath, "done", action))
	}
	if c.form.fail(first); !c.form.Wrong("bulk_tags") {
		c.form.problem = api.Errorf(c.form.problem.Status, "%d of %d links were not changed: %v", failed, len(ticked), first)
	}
	return k.showLinks(c)
}

func (k *Console) act(c *call, caller links.Caller, key, action string) (err error) {
	switch target := (links.Target{Key: key}); action {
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
	case "tag", "untag":
		edit, tags := api.BulkEdit{Keys: []string{key}}, c.form.list("bulk_tags")
		if len(tags) == 0 {
			return api.FieldErrorf(http.StatusBadRequest, "bulk_tags", "are needed: type one or more, with commas between")
		}
		if edit.AddTags = tags; action == "untag" {
			edit.AddTags, edit.RemoveTags = nil, tags
		}
		outcomes, err := k.Links.Retag(c.Ctx, caller, edit)
		if err != nil {
			return err
		}
		return outcomes[0].Err
	default:
		return api.Errorf(http.StatusBadRequest, "%.40q is nothing that can be done to a link", action)
	}
	return err
}
