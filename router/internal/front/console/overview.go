package console

import (
	"cmp"
	"slices"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/transfer"
)

const (
	overviewPath = "/admin/overview"
	// shownGroups limits the rows of the table of groups, so that the page stays small. The CSV file has more.
	shownGroups = 50
)

// groupings names each of api.Groupings.
var groupings = []choice{
	{"link", "Link"}, {"tag", "Tag"}, {"owner", "Owner"}, {"team", "Team"}, {"domain", "Domain"},
	{"utm_source", "UTM source"}, {"utm_medium", "UTM medium"}, {"utm_campaign", "UTM campaign"},
}

type overviewPage struct {
	Report             *report
	Domains, Groupings []choice
	Teams              teamMenu
	Top                []topLink
	// Groups is nil unless the report is grouped.
	Groups *groupTable
}

type topLink struct {
	api.TopLink
	// About is the link's title, or its destination if it has no title.
	About string
}

type groupTable struct {
	// By is the label of the grouping.
	By   string
	Rows []groupRow
	// Full is true if the table has as many rows as it can have, so that smaller groups may be left out.
	Full bool
}

type groupRow struct {
	api.Group
	Label string
	// Address is that of the report on this group alone.
	Address string
}

func (k *Console) showOverview(c *call) error {
	page := overviewPage{Groupings: groupings, Teams: teamFilterOf(k.Services, c)}
	page.Domains, _ = k.domainChoices(c)
	c.Caller = c.Caller.On(c.query.Get("domain"))
	query := k.statsQuery(c, "")
	stats, err := k.Stats.Get(c.Ctx, c.Caller, query)
	if waiting, unfinished := c.unfinished(err); unfinished {
		return showProgress(c, "overview", "Adding up clicks", waiting)
	}
	if !c.query.fail(err) {
		page.Report = reportOf(c, stats)
	}
	if page.Report != nil {
		k.countLinks(c, query.Filter, page.Report)
		page.Groups = groupTableOf(c.query, stats)
		for _, top := range stats.TopLinks[:min(len(stats.TopLinks), topNames)] {
			// If the link cannot be read, the page shows only its key.
			found, _ := k.Links.Get(c.Ctx, c.Caller.On(top.Domain), top.Key)
			page.Top = append(page.Top, topLink{TopLink: top, About: cmp.Or(found.Title, found.LongURL)})
		}
	}
	return render(c, "overview", "overview", "Overview", page)
}

// countLinks adds the number of links to a report. A finished report does not wait for a long search, and is valid
// without the number. So if there is none, the report gets the address of the list, which goes on counting.
func (k *Console) countLinks(c *call, filter api.LinkFilter, r *report) {
	list, err := k.Links.List(c.Ctx, c.Caller, api.LinkQuery{Filter: filter, TimeZone: c.zone.String(), Limit: 1, Wait: waitSeconds})
	if err == nil {
		r.Links = countOf(list)
	}
	if r.Links == nil {
		r.CountAt = c.query.Filter().With(linksPath)
		return
	}
	r.MatchesNothing = *r.Links == linkCount{} && c.query.Filled(filterFields...)
}

func groupTableOf(q *form, stats api.Stats) *groupTable {
	i := slices.IndexFunc(groupings, func(grouping choice) bool { return grouping.Value == stats.GroupBy })
	if i < 0 {
		return nil
	}
	table := &groupTable{By: groupings[i].Label, Full: len(stats.Groups) == shownGroups}
	for _, group := range stats.Groups {
		row := groupRow{Group: group, Label: brief(group.Name), Address: groupAddress(q, stats.GroupBy, group)}
		switch link.Grouping(stats.GroupBy) {
		case link.ByLink:
			row.Label = named(group.ShortURL)
		case link.ByDomain:
			row.Label = link.DisplayHost(group.Name)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// groupAddress returns the address of the report that has just the clicks of one group of the present report.
func groupAddress(q *form, groupBy string, group api.Group) string {
	switch link.Grouping(groupBy) {
	case link.ByLink:
		return q.Period().With(linkPath, "key", group.Name, "domain", group.Domain)
	case link.ByTag:
		tags := append(link.WithoutTags(q.list("tags"), []string{group.Name}), group.Name)
		return q.With(overviewPath, "group_by", "", "tags", transfer.JoinTags(tags))
	}
	return q.With(overviewPath, "group_by", "", groupBy, group.Name)
}
