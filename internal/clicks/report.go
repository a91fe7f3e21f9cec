package clicks

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Period is the visits between two edges of a report.
type Period struct {
	Clicks int64 `json:"c,omitempty"`
	Bots   int64 `json:"b,omitempty"`
}

// Leader is one of the most clicked links of a report.
type Leader struct {
	Key    string `json:"key"`
	Clicks int64  `json:"clicks"`
}

// Report is the sum of some links' tallies over a range of hours.
type Report struct {
	// Total is a wide tally in its stored form, or empty.
	Total   []byte   `json:"total"`
	Series  []Period `json:"series"`
	Leaders []Leader `json:"leaders"`
	// LostAt is the time before which clicks may be missing, or zero if none were lost.
	LostAt time.Time `json:"lost_at,omitzero"`
}

// Sum adds tallies, or other sums' reports, into a report.
type Sum struct {
	Total   Tally
	Series  []Period
	LostAt  time.Time
	edges   []Hour
	leaders []Leader
	limit   int
}

// NewSum returns a sum with a period between each two edges, which must not fall, and room for so many leaders.
func NewSum(edges []Hour, leaders int) *Sum {
	return &Sum{Total: Tally{Wide: true}, Series: make([]Period, max(0, len(edges)-1)), edges: edges, limit: leaders}
}

// Add adds the stored tally of an hour that is within the edges, and returns its clicks.
func (s *Sum) Add(hour Hour, tally []byte) (int64, error) {
	summary, err := s.Total.Merge(tally)
	after, _ := slices.BinarySearch(s.edges, hour+1)
	period := &s.Series[after-1]
	period.Clicks, period.Bots = period.Clicks+summary.Clicks, period.Bots+summary.Bots
	return summary.Clicks, err
}

// Enter puts a link among the leaders, if it has the clicks for that.
func (s *Sum) Enter(link Leader) {
	at, _ := slices.BinarySearchFunc(s.leaders, link, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.Clicks, a.Clicks), strings.Compare(a.Key, b.Key))
	})
	if link.Clicks > 0 && at < s.limit {
		s.leaders = slices.Insert(s.leaders[:min(len(s.leaders), s.limit-1)], at, link)
	}
}

// Join adds a report on other links, with the same edges.
func (s *Sum) Join(report Report) error {
	if len(report.Series) != len(s.Series) {
		return ErrDamaged
	}
	for i, period := range report.Series {
		s.Series[i].Clicks, s.Series[i].Bots = s.Series[i].Clicks+period.Clicks, s.Series[i].Bots+period.Bots
	}
	for _, link := range report.Leaders {
		s.Enter(link)
	}
	if report.LostAt.After(s.LostAt) {
		s.LostAt = report.LostAt
	}
	_, err := s.Total.Merge(report.Total)
	return err
}

// Leaders returns the most clicked links, in order.
func (s *Sum) Leaders() []Leader {
	return s.leaders
}

// Report returns the sum as it travels.
func (s *Sum) Report() Report {
	return Report{Total: s.Total.AppendTo(nil), Series: s.Series, Leaders: s.leaders, LostAt: s.LostAt}
}
