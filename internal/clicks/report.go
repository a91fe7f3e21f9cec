package clicks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"shortring/internal/varint"
)

// Period counts the visits in one interval of a report's time series.
type Period struct {
	Clicks int64 `json:"c,omitempty"`
	Bots   int64 `json:"b,omitempty"`
}

// Leader is one of the most clicked links in a report.
type Leader struct {
	Key    string `json:"key"`
	Clicks int64  `json:"clicks"`
}

// Report is the sum of some links' tallies over a range of hours.
type Report struct {
	// Total is the encoded sum of the tallies, made with Tally.Wide set. It may be empty.
	Total   []byte   `json:"total"`
	Series  []Period `json:"series"`
	Leaders []Leader `json:"leaders"`
	// Groups holds the largest groups, and PartialGroups is as Groups.Partial. Forgotten is the most clicks that any
	// one group may lack, and LeftOut is the clicks of the largest group that the report does not carry.
	Groups        []GroupReport `json:"groups,omitempty"`
	PartialGroups bool          `json:"partial_groups,omitempty"`
	Forgotten     int64         `json:"forgotten,omitempty"`
	LeftOut       int64         `json:"left_out,omitempty"`
	// LostAt is the time before which clicks may be missing, or zero if none were lost.
	LostAt time.Time `json:"lost_at,omitzero"`
}

// Bytes returns about how much memory the report takes.
func (r Report) Bytes() int {
	const itemBytes = 96
	bytes := len(r.Total) + itemBytes*(len(r.Series)+len(r.Leaders))
	for _, group := range r.Groups {
		bytes += itemBytes + len(group.ID) + len(group.Name) + len(group.Visitors)
	}
	return bytes
}

// Sum builds a Report by adding up tallies, or the reports of other sums.
type Sum struct {
	Total   Tally
	Series  []Period
	Groups  Groups
	LostAt  time.Time
	edges   []Hour
	leaders []Leader
	limit   int

	// These are kept from one block to the next for their memory.
	block Block
	named []int64
	taken []takenTally
}

// NewSum returns an empty sum. edges are the boundaries of its periods, and must be sorted in ascending order; two may
// be equal. leaders is how many of the most clicked links it keeps.
func NewSum(edges []Hour, leaders int) *Sum {
	return &Sum{Total: Tally{Wide: true}, Series: make([]Period, max(0, len(edges)-1)), edges: edges, limit: leaders}
}

// Range returns the first hour of the sum, and the hour after its last.
func (s *Sum) Range() (from, to Hour) {
	return s.edges[0], s.edges[len(s.edges)-1]
}

// periodOf returns the period that an hour is in, or nil if it is outside the sum's range.
func (s *Sum) periodOf(hour Hour) *Period {
	after, _ := slices.BinarySearch(s.edges, hour+1)
	if after == 0 || after == len(s.edges) {
		return nil
	}
	return &s.Series[after-1]
}

// Add adds the encoded tally that one of some links has in an hour of the sum's range.
func (s *Sum) Add(links *Shares, link int, hour Hour, tally []byte) error {
	added, visitors, err := s.Total.mergeAllButVisitors(tally)
	period := s.periodOf(hour)
	period.Clicks += added.Clicks
	period.Bots += added.Bots
	taken := []takenTally{{link: link, clicks: added.Clicks, visitors: visitors}}
	return cmp.Or(err, s.Total.Visitors.merge(visitors), links.take(taken, &s.Groups))
}

// AddBlock adds those tallies of a block that are of the given links and in the sum's range. The links before the place
// from are known not to be in the block. AddBlock leaves the time of the sum's last click as it is.
func (s *Sum) AddBlock(links *Shares, from int, day Hour, block []byte) error {
	var periods [hoursPerDay]*Period
	for hour := range periods {
		periods[hour] = s.periodOf(day + Hour(hour))
	}
	b := &s.block
	b.Open(day, block)
	if b.err != nil {
		return b.err
	}
	// The clicks of each name are added up by the name's place, and the name itself is looked up only once.
	s.named = append(s.named[:0], make([]int64, max(shortPlaces, len(b.names)))...)
	named, taken := s.named, s.taken[:0]
	addNamed := func(place, clicks int64) { named[place] += clicks }
	for link, rows := from, b.rows; len(rows) > 0 && link < links.Len(); {
		key, hourOfDay, body, rest := cutRow(rows)
		if len(body) == 0 {
			return ErrDamaged
		}
		rows = rest
		var found bool
		link, found = links.Seek(link, key)
		period := periods[hourOfDay]
		if !found || period == nil {
			continue
		}
		clicks, bots, body := cutCounts(body)
		short, body := varint.CutText(body)
		long, body := varint.CutText(body)
		visitors, body := varint.CutText(body)
		if len(body) == 0 || len(long) > 0 && b.eachLongName(long, addNamed) != nil || s.Total.Visitors.merge(visitors) != nil {
			return ErrDamaged
		}
		for _, place := range short {
			named[place] += clicks
		}
		period.Clicks += clicks
		period.Bots += bots
		s.Total.Clicks += clicks
		s.Total.Bots += bots
		taken = append(taken, takenTally{link: link, clicks: clicks, visitors: visitors})
	}
	s.taken = taken
	for place, name := range b.names {
		if named[place] > 0 {
			s.Total.addWide(int(name.dimension), name.text, named[place])
		}
	}
	for dimension := range int(Dimensions) {
		s.Total.limitNames(dimension)
	}
	return links.take(taken, &s.Groups)
}

// Finish ends the adding of some links' tallies. It notes which of them are among the most clicked, and may drop
// groups.
func (s *Sum) Finish(links *Shares) {
	for link, share := range links.shares {
		isFull := len(s.leaders) == s.limit
		if share.clicks > 0 && s.limit > 0 && (!isFull || share.clicks >= s.leaders[s.limit-1].Clicks) {
			s.enter(Leader{Key: string(links.Key(link)), Clicks: share.clicks})
		}
	}
	s.Groups.trim()
}

// enter adds a link to the list of the most clicked links, if it has enough clicks to be on that list.
func (s *Sum) enter(link Leader) {
	at, _ := slices.BinarySearchFunc(s.leaders, link, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.Clicks, a.Clicks), strings.Compare(a.Key, b.Key))
	})
	if at < s.limit {
		s.leaders = slices.Insert(s.leaders[:min(len(s.leaders), s.limit-1)], at, link)
	}
}

// Join adds a report to the sum. The report must have the same edges, and must be about other links.
func (s *Sum) Join(report Report) error {
	if len(report.Series) != len(s.Series) {
		return ErrDamaged
	}
	for i, period := range report.Series {
		s.Series[i].Clicks += period.Clicks
		s.Series[i].Bots += period.Bots
	}
	for _, link := range report.Leaders {
		s.enter(link)
	}
	if report.LostAt.After(s.LostAt) {
		s.LostAt = report.LostAt
	}
	_, err := s.Total.Merge(report.Total)
	return cmp.Or(err, s.Groups.join(report))
}

// Absorb adds another sum that has the same edges, and is about other links. Unlike Join, it takes all of its groups.
func (s *Sum) Absorb(other *Sum) error {
	return s.Join(other.report(maxGroups))
}

// Leaders returns the most clicked links, with the most clicked first.
func (s *Sum) Leaders() []Leader {
	return s.leaders
}

// Report returns the sum in the form that is sent between nodes.
func (s *Sum) Report() Report {
	return s.report(maxWholeGroups)
}

func (s *Sum) report(groups int) Report {
	report := Report{Total: s.Total.AppendTo(nil), Series: s.Series, Leaders: s.leaders, LostAt: s.LostAt}
	s.Groups.addTo(&report, groups)
	return report
}
