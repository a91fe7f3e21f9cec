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

	// MaxGroups is how many groups a sum counts the clicks of. Past it, the smaller half is forgotten.
	MaxGroups = 100_000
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

// Shortfall says what a sum's groups lack because there were too many.
type Shortfall int

const (
	// NothingLacking means that there were few groups.
	NothingLacking Shortfall = iota
	// FiguresLacking means that the groups tell which are the largest, and that those must be added up again by
	// themselves to get their figures.
	FiguresLacking
	// GroupsLacking also means that a large group may be missing, since there were more than MaxGroups.
	GroupsLacking
)

// Groups holds the groups of a sum, in bounded memory. Its zero value is empty.
type Groups struct {
	Shortfall Shortfall
	byID      map[string]*Group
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
	if g.Shortfall != NothingLacking {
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
	if len(g.byID) > maxWholeGroups && g.Shortfall == NothingLacking {
		g.Shortfall = FiguresLacking
		for _, group := range g.byID {
			group.Visitors = Visitors{}
		}
	}
	if len(g.byID) > MaxGroups {
		g.Shortfall = GroupsLacking
		for _, group := range g.Largest(len(g.byID))[MaxGroups/2:] {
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

// Bytes returns about how much memory the groups take.
func (g *Groups) Bytes() (bytes int) {
	const ownBytes = 128
	for _, group := range g.byID {
		bytes += ownBytes + len(group.ID) + len(group.Name) + group.Visitors.bytes()
	}
	return bytes
}

func (g *Groups) report(limit int) (reports []GroupReport) {
	g.trim()
	for _, group := range g.Largest(limit) {
		reports = append(reports, GroupReport{ID: group.ID, Name: group.Name, Clicks: group.Clicks, Visitors: group.Visitors.appendTo(nil)})
	}
	return reports
}

func (g *Groups) join(report Report) error {
	g.Shortfall = max(g.Shortfall, report.Shortfall)
	for _, group := range report.Groups {
		if err := g.Add(g.Named(group.ID, group.Name), group.Clicks, group.Visitors); err != nil {
			return err
		}
	}
	g.trim()
	return nil
}
