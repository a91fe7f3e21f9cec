//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
)

const (
	// shareOfBaselineTime is the share of the baseline's time for everything that any report may take.
	shareOfBaselineTime = 0.05

	// baselinePatience is the time after which the first release refuses a report.
	baselinePatience = 8 * time.Second

	// visitorsTolerance is five times the standard error of a count of visitors.
	visitorsTolerance = 0.08

	tagPrefix = "topic-1"
)

// measureTotals times reports on all the days of a corpus, and a page of its tags.
func (s *scale) measureTotals(ctx context.Context) error {
	everything := func(n *corpusNode) func() error {
		return n.totalOf(ctx, api.StatsQuery{}, func(traits) bool { return true })
	}
	reports := []timedQuery{
		s.queryAtEachSize("30 days of everything", everything),
		s.queryAtEachSize("30 days of a large tag", func(n *corpusNode) func() error {
			query := api.StatsQuery{Filter: api.LinkFilter{Tags: []string{largeTag}}}
			return n.totalOf(ctx, query, func(t traits) bool { return t.hasLargeTag })
		}),
		s.queryAtEachSize("30 days by campaign", func(n *corpusNode) func() error {
			return n.totalOf(ctx, api.StatsQuery{GroupBy: "utm_campaign"}, func(traits) bool { return true })
		}),
	}
	tags := s.queryAtEachSize("100 tags by a prefix", func(n *corpusNode) func() error { return n.tagsByPrefix(ctx) })
	var sides []*contender
	for _, query := range append(slices.Clone(reports), tags) {
		sides = append(sides, query.sides...)
	}
	var earlier *baselineReport
	if s.corpora.baseline != nil {
		earlier = newBaselineReport(s.corpora.baseline.build.name, everything(s.corpora.baseline))
		sides = append(sides, &earlier.contender)
	}
	if err := s.race(sides...); err != nil {
		return err
	}
	s.report.begin("Totals")
	for _, query := range reports {
		if earlier != nil {
			s.report.add(query.against(s.corpora.compared, earlier.label(), earlier.median(sample.eachMillis), ratioAtMost(shareOfBaselineTime)))
		}
		s.reportGrowing(query)
	}
	for _, n := range tags.nodes {
		s.report.add(tags.figureOn(n))
	}
	if earlier != nil && earlier.refusals() > 0 {
		name := fmt.Sprintf("rounds that %s refused, each counted as %v", earlier.name, baselinePatience)
		s.report.add(figure{name: name, unit: plainCount, ours: float64(earlier.refusals())})
	}
	return nil
}

// baselineReport is the baseline's report on everything. If the baseline refuses it as too long, the round counts as
// baselinePatience, which is a lower bound.
type baselineReport struct{ contender }

func newBaselineReport(name string, ask func() error) *baselineReport {
	return &baselineReport{contender{name: name, round: func() (sample, error) {
		began := time.Now()
		err := ask()
		took := time.Since(began)
		if _, refused := errors.AsType[*api.Problem](err); refused && took >= baselinePatience {
			return sample{each: baselinePatience, refused: 1}, nil
		}
		return sample{each: took}, err
	}}}
}

func (b *baselineReport) refusals() (count int) {
	for _, s := range b.samples {
		count += s.refused
	}
	return count
}

// label names the baseline in a row, and says if its time is only a lower bound.
func (b *baselineReport) label() string {
	if b.median(func(s sample) float64 { return float64(s.refused) }) > 0 {
		return b.name + " over"
	}
	return b.name
}

// totalOf returns a function that asks for a report, and checks it against the links that picks wants. The query may be
// grouped only by campaign.
func (n *corpusNode) totalOf(ctx context.Context, query api.StatsQuery, picks func(traits) bool) func() error {
	query.From = n.corpus.start().Format(time.DateOnly)
	query.To = n.corpus.end.Format(time.DateOnly)
	var total int64
	var ofCampaign [corpusCampaigns]int64
	for serial, clicks := range n.corpus.clicks {
		t := traitsOf(serial)
		if !picks(t) {
			continue
		}
		total += int64(clicks)
		if t.campaignInOption || t.campaignInURL {
			ofCampaign[t.campaign] += int64(clicks)
		}
	}
	return func() error {
		stats, err := n.client.Stats(ctx, query)
		if err != nil {
			return err
		}
		if stats.Clicks != total {
			return fmt.Errorf("the report has %d clicks, not %d", stats.Clicks, total)
		}
		if visitors := n.corpus.visitorsOf(total); math.Abs(float64(stats.Visitors)/visitors-1) > visitorsTolerance {
			return fmt.Errorf("the report has %d visitors, not about %.0f", stats.Visitors, visitors)
		}
		if query.GroupBy != "" {
			err = checkCampaigns(stats.Groups, ofCampaign[:])
		}
		return errors.Join(err, checkSeries(stats), checkBreakdowns(stats))
	}
}

func checkSeries(stats api.Stats) error {
	var sum int64
	for _, period := range stats.Series {
		sum += period.Clicks
	}
	if sum != stats.Clicks {
		return fmt.Errorf("the days have %d clicks, not %d", sum, stats.Clicks)
	}
	return nil
}

func checkBreakdowns(stats api.Stats) error {
	for _, shares := range [][]api.Share{stats.Countries, stats.Referrers, stats.Devices, stats.Browsers, stats.Systems} {
		var sum int64
		for _, share := range shares {
			sum += share.Clicks
		}
		if sum != stats.Clicks {
			return fmt.Errorf("the breakdown %v has %d clicks, not %d", shares, sum, stats.Clicks)
		}
	}
	return nil
}

func checkCampaigns(groups []api.Group, clicks []int64) error {
	if !slices.IsSortedFunc(groups, func(a, b api.Group) int { return cmp.Compare(b.Clicks, a.Clicks) }) {
		return errors.New("the largest groups do not come first")
	}
	var got, want []api.Share
	for _, group := range groups {
		got = append(got, api.Share{Name: group.Name, Clicks: group.Clicks})
	}
	slices.SortFunc(got, func(a, b api.Share) int { return strings.Compare(a.Name, b.Name) })
	for campaign, count := range clicks {
		want = append(want, api.Share{Name: campaignName(campaign), Clicks: count})
	}
	return checkSame("campaigns", got, want)
}

// tagsByPrefix returns a function that asks for the tags that begin with tagPrefix, and checks their links and clicks.
func (n *corpusNode) tagsByPrefix(ctx context.Context) func() error {
	ofTopic := map[int]api.Tag{}
	for serial, clicks := range n.corpus.clicks {
		if t := traitsOf(serial); t.hasTopic {
			tag := ofTopic[t.topic]
			tag.Links++
			tag.Clicks += int64(clicks)
			ofTopic[t.topic] = tag
		}
	}
	var want []api.Tag
	for _, topic := range slices.Sorted(maps.Keys(ofTopic)) {
		tag := ofTopic[topic]
		tag.Name = topicName(topic)
		if strings.HasPrefix(tag.Name, tagPrefix) {
			want = append(want, tag)
		}
	}
	return func() error {
		page, err := n.client.Tags(ctx, api.TagQuery{Prefix: tagPrefix})
		if err != nil {
			return err
		}
		return checkSame("tags", page.Items, want)
	}
}
