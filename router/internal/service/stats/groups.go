package stats

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

// defaultGroups is how many groups a report has if its query gives no number.
const defaultGroups = 100

// plan says what the shards are asked for a report.
type plan struct {
	query   wire.StatsQuery
	groupBy link.Grouping
	// groups is how many groups are wanted.
	groups int
	// previous holds the edges of the range to compare with, or is nil.
	previous []clicks.Hour
}

// sums holds the shards' answers to a plan.
type sums struct {
	present, previous shards.Sum
	// groups holds the largest groups of the present range, with their whole figures.
	groups []*clicks.Group
	// mayLackGroup says that a group which is not among them may be larger than the last.
	mayLackGroup bool
	// missing names the prefixes that did not answer in some pass.
	missing []string
}

func parseGrouping(request api.StatsQuery) (link.Grouping, error) {
	name := strings.ToLower(strings.TrimSpace(request.GroupBy))
	if name != "" && (request.Key != "" || !slices.Contains(api.Groupings, name)) {
		return "", api.FieldErrorf(http.StatusBadRequest, "group_by", "must be one of %s, in a report on many links",
			strings.Join(api.Groupings, ", "))
	}
	return link.Grouping(name), nil
}

// carryOut makes up to three passes: over the present range, over it again for the largest groups if there were too
// many to add up at once, and over the previous range.
func (s *Service) carryOut(ctx context.Context, r run, p plan) (found sums, err error) {
	ofPresent, ofPrevious := wholeWork, stretch{}
	if p.previous != nil {
		ofPresent, ofPrevious = wholeWork.split(0.5)
	}
	firstPass, secondPass := ofPresent, stretch{}
	if p.groupBy != "" {
		// The second pass is seldom long, so it gets only a small share of the progress.
		firstPass, secondPass = ofPresent.split(0.9)
	}
	first := p.query
	first.Keep = p.groupBy != ""
	if p.groupBy == link.ByLink {
		// The most clicked links are found without a group for each link.
		first.Leaders = max(first.Leaders, p.groups)
	} else {
		first.GroupBy = p.groupBy
	}
	found.present, err = s.addUp(ctx, r, first, firstPass)
	if err != nil {
		return found, err
	}
	found.missing = found.present.Missing
	if err := s.completeGroups(ctx, r, p, &found, secondPass); err != nil || p.previous == nil {
		return found, err
	}
	earlier := p.query
	earlier.Edges = p.previous
	earlier.Leaders = 0
	if len(found.groups) > 0 {
		earlier.GroupBy = p.groupBy
	}
	for _, group := range found.groups {
		earlier.OnlyGroups = append(earlier.OnlyGroups, group.ID)
	}
	found.previous, err = s.addUp(ctx, r, earlier, ofPrevious)
	found.noteMissing(found.previous)
	return found, err
}

// completeGroups finds the largest groups of the present range, and their figures.
func (s *Service) completeGroups(ctx context.Context, r run, p plan, found *sums, part stretch) error {
	again := p.query
	again.Leaders = 0
	again.GroupBy = p.groupBy
	again.SkipOthers = true
	again.Keep = true
	var mostOfOthers int64
	switch {
	case p.groupBy == link.ByLink:
		for _, leader := range found.present.Leaders() {
			again.OnlyGroups = append(again.OnlyGroups, leader.Key)
		}
	case found.present.Groups.Partial:
		// A shard has told only of its own largest groups, so some more are added up than will be shown.
		var largest []*clicks.Group
		largest, mostOfOthers = found.present.Groups.Candidates(2 * p.groups)
		for _, group := range largest {
			again.OnlyGroups = append(again.OnlyGroups, group.ID)
		}
	}
	if len(again.OnlyGroups) == 0 {
		found.groups = found.present.Groups.Largest(p.groups)
		return nil
	}
	sum, err := s.addUp(ctx, r, again, part)
	if err != nil {
		return err
	}
	found.groups = sum.Groups.Largest(p.groups)
	found.mayLackGroup = len(found.groups) > 0 && mostOfOthers > found.groups[len(found.groups)-1].Clicks
	found.noteMissing(sum)
	return nil
}

func (found *sums) noteMissing(sum shards.Sum) {
	found.missing = slices.Compact(slices.Sorted(slices.Values(slices.Concat(found.missing, sum.Missing))))
}

// visitorsOf returns how many visitors made some clicks. A large count is an estimate, so it is capped at the clicks.
func visitorsOf(visitors *clicks.Visitors, theirClicks int64) int64 {
	return min(theirClicks, visitors.Count())
}

func (s *Service) showGroups(ctx context.Context, caller links.Caller, p plan, found sums) []api.Group {
	var owners map[string]string
	if p.groupBy == link.ByOwner {
		ids := make([]string, len(found.groups))
		for i, group := range found.groups {
			ids[i] = group.Name
		}
		owners = s.Accounts.DisplayNames(ctx, ids)
	}
	shown := make([]api.Group, len(found.groups))
	for i, group := range found.groups {
		shown[i] = s.nameGroup(caller, p.groupBy, group.Name, owners)
		shown[i].Clicks = group.Clicks
		shown[i].Visitors = visitorsOf(&group.Visitors, group.Clicks)
		if p.previous != nil {
			before := found.previous.Groups.Named(group.ID, group.Name)
			shown[i].PreviousClicks = new(before.Clicks)
			shown[i].PreviousVisitors = new(visitorsOf(&before.Visitors, before.Clicks))
		}
	}
	return shown
}

// nameGroup returns a group with the name that people know it by, given the name that the shards do. owners has
// the names of users by their ids. A user who was erased and a team that was removed have only their ids.
func (s *Service) nameGroup(caller links.Caller, groupBy link.Grouping, name string, owners map[string]string) api.Group {
	switch groupBy {
	case link.ByLink:
		key, domain := caller.Site.Name(name)
		return api.Group{Name: key, Domain: domain, ShortURL: caller.Site.ShortURL(name)}
	case link.ByOwner:
		name = cmp.Or(owners[name], name)
	case link.ByTeam:
		team, _ := s.Accounts.FindTeam(caller.User, access.ReadClicks, "team", name)
		name = cmp.Or(team.Name, name)
	case link.ByDomain:
		name = caller.Site.Domains().ByLabel(name).Name
		if base, err := url.Parse(caller.Site.ShortURL("")); name == "" && err == nil {
			name = base.Hostname()
		}
	}
	return api.Group{Name: name}
}
