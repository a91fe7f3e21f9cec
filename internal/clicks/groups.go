package clicks

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// maxWholeGroups is how many groups a sum counts the visitors of, and how many a report carries. Each may take 4
	// KiB.
	maxWholeGroups = 1024

	// maxGroups is how many groups a sum counts the clicks of. Past it, the smaller half is forgotten.
	maxGroups = 100_000
)

// Group counts the clicks of the links that share something, such as a tag.
type Group struct {
	// ID is the same for all spellings of the name. Name is the spelling that sorts first.
	ID       string
	Name     string
	Clicks   int64
	Visitors Visitors
}

// GroupReport is a Group in the form that is sent between nodes.
type GroupReport struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Clicks   int64  `json:"clicks"`
	Visitors []byte `json:"visitors,omitempty"`
}

// Groups holds the groups of a sum, in bounded memory. Its zero value is empty.
type Groups struct {
	// Partial says that there are too many groups to count their visitors. The largest must then be added up again by
	// themselves to get their figures.
	Partial bool
	// forgotten is the most clicks that any one group may have lost, because it was dropped. leftOut is the same for
	// groups that reports did not carry, and parts counts those reports.
	forgotten, leftOut int64
	parts              int
	byID               map[string]*Group
}

// Named returns the group that has an id, and makes it if there is none. It may be dropped by Sum.Finish.
func (g *Groups) Named(id, name string) *Group {
	group := g.byID[id]
	if group == nil {
		if g.byID == nil {
			g.byID = map[string]*Group{}
		}
		// The texts are copied, since they may be small parts of large ones.
		group = &Group{ID: strings.Clone(id), Name: strings.Clone(name)}
		g.byID[group.ID] = group
	}
	if name < group.Name {
		group.Name = strings.Clone(name)
	}
	return group
}

// Add adds some clicks and their encoded visitors to one of the groups.
func (g *Groups) Add(group *Group, clicks int64, visitors []byte) error {
	group.Clicks += clicks
	if g.Partial {
		return nil
	}
	return group.Visitors.merge(visitors)
}

// trim brings the groups back within their bounds.
func (g *Groups) trim() {
	if len(g.byID) <= maxWholeGroups {
		return
	}
	maps.DeleteFunc(g.byID, func(_ string, group *Group) bool { return group.Clicks == 0 })
	if len(g.byID) > maxWholeGroups && !g.Partial {
		g.Partial = true
		for _, group := range g.byID {
			group.Visitors = Visitors{}
		}
	}
	if len(g.byID) > maxGroups {
		dropped := g.Largest(len(g.byID))[maxGroups/2:]
		g.forgotten += dropped[0].Clicks
		for _, group := range dropped {
			delete(g.byID, group.ID)
		}
	}
}

// Largest returns up to limit groups that have clicks, with the most first.
func (g *Groups) Largest(limit int) []*Group {
	groups := slices.Collect(maps.Values(g.byID))
	groups = slices.DeleteFunc(groups, func(group *Group) bool { return group.Clicks == 0 })
	slices.SortFunc(groups, func(a, b *Group) int {
		if a.Clicks != b.Clicks {
			return cmp.Compare(b.Clicks, a.Clicks)
		}
		return strings.Compare(a.ID, b.ID)
	})
	return groups[:min(limit, len(groups))]
}

// Candidates returns up to limit groups that seem the largest, and the most clicks that any other group may have.
func (g *Groups) Candidates(limit int) (largest []*Group, mostOfOthers int64) {
	largest, next := g.split(limit)
	// With only one report, what it left out is no larger than what it carried.
	if g.parts > 1 {
		next += g.leftOut
	}
	return largest, max(next, g.leftOut) + g.forgotten
}

// split returns up to limit of the largest groups, and the clicks of the next one.
func (g *Groups) split(limit int) (largest []*Group, next int64) {
	largest = g.Largest(limit + 1)
	if len(largest) <= limit {
		return largest, 0
	}
	return largest[:limit], largest[limit].Clicks
}

// Bytes returns about how much memory the groups take.
func (g *Groups) Bytes() (bytes int) {
	const ownBytes = 128
	for _, group := range g.byID {
		bytes += ownBytes + len(group.ID) + len(group.Name) + group.Visitors.bytes()
	}
	return bytes
}

// addTo puts up to limit of the largest groups in a report.
func (g *Groups) addTo(report *Report, limit int) {
	g.trim()
	largest, next := g.split(limit)
	report.PartialGroups = g.Partial
	report.Forgotten = g.forgotten
	report.LeftOut = next
	for _, group := range largest {
		visitors := group.Visitors.appendTo(nil)
		report.Groups = append(report.Groups, GroupReport{ID: group.ID, Name: group.Name, Clicks: group.Clicks, Visitors: visitors})
	}
}

func (g *Groups) join(report Report) error {
	g.Partial = g.Partial || report.PartialGroups
	g.forgotten += report.Forgotten
	g.leftOut += report.LeftOut
	g.parts++
	for _, group := range report.Groups {
		if err := g.Add(g.Named(group.ID, group.Name), group.Clicks, group.Visitors); err != nil {
			return err
		}
	}
	g.trim()
	return nil
}
