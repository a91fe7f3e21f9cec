package clicks

import (
	"cmp"
	"slices"
	"strings"
	"time"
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
	// LostAt is the time before which clicks may be missing, or zero if none were lost.
	LostAt time.Time `json:"lost_at,omitzero"`
}

// Sum builds a Report by adding up tallies, or the reports of other sums.
type Sum struct {
	Total   Tally
	Series  []Period
	LostAt  time.Time
	edges   []Hour
	leaders []Leader
	limit   int
}

// NewSum returns an empty sum. edges are the boundaries of its periods, and must be sorted in ascending order; two may
// be equal. leaders is how many of the most clicked links it keeps.
func NewSum(edges []Hour, leaders int) *Sum {
	return &Sum{Total: Tally{Wide: true}, Series: make([]Period, max(0, len(edges)-1)), edges: edges, limit: leaders}
}

// Add adds the encoded tally of one hour, and returns the number of clicks in that tally. The hour must be at or after
// the first edge, and before the last.
func (s *Sum) Add(hour Hour, tally []byte) (int64, error) {
	summary, err := s.Total.Merge(tally)
	after, _ := slices.BinarySearch(s.edges, hour+1)
	period := &s.Series[after-1]
	period.Clicks += summary.Clicks
	period.Bots += summary.Bots
	return summary.Clicks, err
}

// Enter adds a link to the list of the most clicked links, if it has enough clicks to be on that list.
func (s *Sum) Enter(link Leader) {
	at, _ := slices.BinarySearchFunc(s.leaders, link, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.Clicks, a.Clicks), strings.Compare(a.Key, b.Key))
	})
	if link.Clicks > 0 && at < s.limit {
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
		s.Enter(link)
	}
	if report.LostAt.After(s.LostAt) {
		s.LostAt = report.LostAt
	}
	_, err := s.Total.Merge(report.Total)
	return err
}

// Leaders returns the most clicked links, with the most clicked first.
func (s *Sum) Leaders() []Leader {
	return s.leaders
}

// Report returns the sum in the form that is sent between nodes.
func (s *Sum) Report() Report {
	return Report{Total: s.Total.AppendTo(nil), Series: s.Series, Leaders: s.leaders, LostAt: s.LostAt}
}
