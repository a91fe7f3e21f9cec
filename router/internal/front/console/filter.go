package console

import (
	"cmp"
	"net/url"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/front"
	"shortring/router/internal/policy/hosts"
)

// This file reads the filter that the list of links and the overview share. Its fields have the names of the API's
// parameters, except that the form has all tags in the one field "tags".

// filterFields are the names of the controls of the filter's form.
var filterFields = append([]string{"tags", "domain"}, api.FilterParameters()...)

// readFilter returns the filter in the URL, apart from its domain, which belongs to the caller. It rewrites the query
// as the filter's form would have sent it, so that the form shows all of the filter and the page's links pass it on.
func (c *call) readFilter() api.LinkFilter {
	q := c.query
	filter := api.FilterIn(q.Values)
	filter.Tags = append(q.list("tags"), filter.Tags...)
	q.Del(api.TagParameter)
	q.Set("tags", transfer.JoinTags(filter.Tags))

	// A domain may be named by any of its hosts, but the form's choices have only its name.
	domain, err := c.Caller.Site.Domain(q.Get("domain"))
	if err == nil && q.checked("domain") {
		q.Set("domain", cmp.Or(domain.Name, hosts.DefaultName))
	}
	return filter
}

// Filter returns a copy of the form that has only the fields of the filter.
func (f *form) Filter() *form {
	return f.Only(filterFields...)
}

// Period returns a copy of the form that has only the fields that choose a report's range and its comparison.
func (f *form) Period() *form {
	return f.Only("range", "from", "to", "compare")
}

// Only returns a copy of the form that has only those of the named fields that have a value.
func (f *form) Only(names ...string) *form {
	part := &form{Values: url.Values{}}
	for name, values := range f.Values {
		if slices.Contains(names, name) && f.checked(name) {
			part.Values[name] = values
		}
	}
	return part
}

// linkCount is how many links match a filter.
type linkCount struct {
	links int64
	// over is true if counting stopped at that number, and more links match.
	over bool
}

// countOf returns the count of the list that a page belongs to, or nil if the page has none.
func countOf(page api.LinkPage) *linkCount {
	if page.Total == nil {
		return nil
	}
	return &linkCount{links: *page.Total, over: page.TotalOver}
}

// Number returns the count as "1,234" or "over 1,000".
func (n linkCount) Number() string {
	if n.over {
		return "over " + number(n.links)
	}
	return number(n.links)
}

// String returns the count with its noun, as in "1 link" or "over 1,000 links".
func (n linkCount) String() string {
	if n.links == 1 {
		return n.Number() + " link"
	}
	return n.Number() + " links"
}

// teamFilterOf returns the filter's control for a team. The URL may name a team by its id or in another letter case,
// so it also rewrites the query to have the name as the menu has it.
func teamFilterOf(all *front.Services, c *call) teamMenu {
	if team, err := all.Accounts.Team(c.Caller.User, c.query.Get("team")); err == nil {
		c.query.Set("team", team.Name)
	}
	return teamMenuOf(all, c, access.SeeTeam, "Any")
}
