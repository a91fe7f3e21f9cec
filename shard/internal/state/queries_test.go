package state

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

const modelPrefixes = "akp"

// page follows a list's job to its end.
func (m *model) page(query wire.Query) wire.Page {
	query.Job = wire.Job(fmt.Sprint(m.random.Int()))
	for {
		page, err := m.view().List(m.t.Context(), query)
		testkit.Must(m.t, err)
		if !page.Unfinished {
			return page
		}
	}
}

// checkList compares a first page with its count, and a page in either direction from some link.
func (m *model) checkList() {
	query := wire.Query{Filter: m.someFilter(), Limit: 1 + m.random.IntN(60), ByClicks: m.random.IntN(3) == 0}
	query.FirstPage = "first"
	query.Prefixes = oneOf(m.random, []string{modelPrefixes, "ap"})
	if m.random.IntN(10) == 0 {
		query.Filter.State = link.Deleted
	}
	var want []link.Position
	for _, l := range m.picked(query.Filter, query.Prefixes) {
		listed := wire.Listed{Record: l.Record}
		if query.ByClicks {
			listed.Rank = int64(len(l.clicks))
		}
		want = append(want, listed.Position())
	}
	slices.SortFunc(want, link.Position.Compare)
	compare := func(want []link.Position) wire.Page {
		page := m.page(query)
		var got []link.Position
		for _, listed := range page.Records {
			got = append(got, listed.Position())
		}
		what := fmt.Sprintf("the page for %+v", query)
		testkit.Equal(m.t, what, fmt.Sprint(got), fmt.Sprint(want[:min(len(want), query.Limit)]))
		testkit.Equal(m.t, what+" ends too early", page.Next == nil && len(want) > query.Limit, false)
		return page
	}

	query.Count = true
	testkit.Equal(m.t, fmt.Sprintf("the count for %+v", query), *compare(want).Count, wire.Count{Links: int64(len(want))})
	if len(want) == 0 {
		return
	}
	at := m.random.IntN(len(want))
	query.Count = false
	query.After = new(want[at])
	compare(want[at+1:])
	query.Backward = true
	slices.Reverse(want[:at])
	compare(want[:at])
}

// naiveSum adds up clicks.
type naiveSum struct {
	clicks   int64
	visitors map[uint64]bool
}

func addClick(sums map[string]naiveSum, name string, click modelClick) {
	sum := sums[name]
	if sum.visitors == nil {
		sum.visitors = map[uint64]bool{}
	}
	sum.clicks++
	sum.visitors[click.visitor] = true
	sums[name] = sum
}

func (l *modelLink) groupsBy(grouping link.Grouping) []string {
	_, domain := link.Split(l.Key)
	names := map[link.Grouping][]string{
		link.ByLink: {l.Key}, link.ByTag: l.Tags, link.ByOwner: {l.Owner}, link.ByDomain: {domain},
		link.ByTeam:        slices.DeleteFunc([]string{l.Team}, isEmpty),
		link.ByUTMCampaign: slices.DeleteFunc([]string{l.campaign}, isEmpty),
	}[grouping]
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	return lower
}

func isEmpty(text string) bool {
	return text == ""
}

// sum follows a report's job to its end, in small batches.
func (m *model) sum(query wire.StatsQuery) *clicks.Sum {
	job := m.newReport(query)
	// The number of steps depends on timing, so they must not draw from the model's own generator.
	sizes := rand.New(rand.NewPCG(m.random.Uint64(), 0))
	for {
		job.batchLinks = 1 + sizes.IntN(len(m.keys))
		report, progress, err := job.step(m.t.Context(), time.Time{})
		testkit.Must(m.t, err)
		if !progress.Unfinished {
			sum := clicks.NewSum(query.Edges, query.Leaders)
			testkit.Must(m.t, sum.Join(report))
			return sum
		}
	}
}

// checkReport compares the total, the series, the countries, the groups and the top link of a report.
func (m *model) checkReport() {
	from := modelStart + clicks.Hour(m.random.IntN(60))
	query := wire.StatsQuery{
		Filter: m.someFilter(), Prefixes: oneOf(m.random, []string{modelPrefixes, "ap"}), Leaders: 1,
		Edges:   []clicks.Hour{from, from + 24, from + 24 + clicks.Hour(m.random.IntN(90))},
		GroupBy: oneOf(m.random, []link.Grouping{"", link.ByTag, link.ByOwner, link.ByTeam, link.ByDomain, link.ByUTMCampaign}),
	}
	if len(m.keys) < 1000 && m.random.IntN(4) == 0 {
		query.GroupBy = link.ByLink
	}
	sums := map[string]naiveSum{}
	spellings := map[string]bool{}
	var mostClicks int64
	for _, l := range m.picked(query.Filter, query.Prefixes) {
		_, domain := link.Split(l.Key)
		for _, name := range append([]string{l.Key, l.Owner, l.Team, domain, l.campaign}, l.Tags...) {
			spellings[name] = true
		}
		var own int64
		for _, click := range l.clicks {
			if click.hour < query.Edges[0] || click.hour >= query.Edges[2] {
				continue
			}
			own++
			for _, name := range []string{"total", fmt.Sprint("second period ", click.hour >= query.Edges[1]), click.country} {
				addClick(sums, name, click)
			}
			for _, name := range l.groupsBy(query.GroupBy) {
				addClick(sums, "group "+name, click)
			}
		}
		mostClicks = max(mostClicks, own)
	}

	sum := m.sum(query)
	what := fmt.Sprintf(" for %+v", query)
	compare := func(name string, count int64, visitors *clicks.Visitors) {
		testkit.Equal(m.t, "the clicks of "+name+what, count, sums[name].clicks)
		if visitors != nil {
			testkit.Equal(m.t, "the visitors of "+name+what, visitors.Count(), int64(len(sums[name].visitors)))
		}
		delete(sums, name)
	}
	compare("total", sum.Total.Clicks, &sum.Total.Visitors)
	compare("second period false", sum.Series[0].Clicks, nil)
	compare("second period true", sum.Series[1].Clicks, nil)
	for _, country := range sum.Total.Top(clicks.Country, 10) {
		compare(country.Name, country.Clicks, nil)
	}
	for _, group := range sum.Groups.Largest(1000) {
		compare("group "+group.ID, group.Clicks, &group.Visitors)
		testkit.Equal(m.t, "a selected link spells its group "+group.Name+what, spellings[group.Name], true)
	}
	testkit.Equal(m.t, "the sums that are missing"+what, fmt.Sprint(slices.Sorted(maps.Keys(sums))), "[]")
	top := append(sum.Leaders(), clicks.Leader{})[0]
	testkit.Equal(m.t, "the clicks of the top link"+what, top.Clicks, mostClicks)
}

// checkTags compares the first few tags that have some start.
func (m *model) checkTags() {
	query := wire.TagQuery{
		Filter: link.Filter{Owner: oneOf(m.random, []string{"", "ann"})}, Prefixes: modelPrefixes, Limit: 1 + m.random.IntN(20),
		Start: oneOf(m.random, []string{"", "s", "rare1"}), After: oneOf(m.random, []string{"", "rare15"}),
	}
	totals := map[string][2]int{}
	for _, l := range m.picked(query.Filter, query.Prefixes) {
		for _, tag := range l.groupsBy(link.ByTag) {
			if strings.HasPrefix(tag, query.Start) && tag > query.After {
				totals[tag] = [2]int{totals[tag][0] + 1, totals[tag][1] + len(l.clicks)}
			}
		}
	}
	var got, want []string
	for _, tag := range slices.Sorted(maps.Keys(totals))[:min(len(totals), query.Limit)] {
		want = append(want, fmt.Sprint(tag, totals[tag]))
	}
	page, err := m.view().Tags(m.t.Context(), query)
	testkit.Must(m.t, err)
	for _, tag := range page.Tags {
		got = append(got, fmt.Sprint(tag.ID, [2]int64{tag.Links, tag.Clicks}))
	}
	testkit.Equal(m.t, fmt.Sprintf("the tags for %+v", query), fmt.Sprint(got), fmt.Sprint(want))
}

func (m *model) check() {
	testkit.Must(m.t, m.view().SettleTallies(m.t.Context()))
	for range 3 {
		m.checkList()
		m.checkReport()
	}
	m.checkTags()
}

func TestQueriesAgreeWithANaiveModel(t *testing.T) {
	// The largest size fills several blocks of facets and of clicks, and takes a scan several batches.
	for seed, size := range []struct{ links, steps int }{{30, 60}, {1200, 40}, {9000, 9}} {
		t.Run(fmt.Sprint(size.links, " links"), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, uint64(seed))
			m.addLinks(size.links)
			addLinks := func() { m.addLinks(1 + size.links/20) }
			steps := []func(){
				m.click, m.makeBlocks, m.mergeFacets, m.editLinks, m.click, m.crash, m.makeBlocks, addLinks, m.purge, m.reopen, m.editLinks,
			}
			for step := range size.steps {
				if step < len(steps) {
					steps[step]()
				} else {
					oneOf(m.random, steps)()
				}
				m.check()
			}
			for _, l := range m.links {
				listed, err := m.indexes.Lists(l.Record)
				testkit.Must(t, err)
				testkit.Equal(t, "the indexes have "+l.Key, listed, true)
			}
		})
	}
}

func TestFolderOfFormat1AnswersBeforeAndAfterItHasFacets(t *testing.T) {
	t.Parallel()
	m := newModel(t, 7)
	m.addLinks(600)
	m.click()
	m.makeFormat1(0)
	m.log = nil
	m.stop()
	indexes, err := disk.StoreOptions{Disk: &disk.Real{}, Logger: testkit.Logger(t)}.Open(filepath.Join(m.dir, metaDir), "meta")
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(
		indexes.Delete([]byte("=facets"), pebble.NoSync), indexes.DeleteRange([]byte("f"), []byte("g"), pebble.NoSync),
		indexes.Flush(), indexes.Close(),
	))
	m.open()
	m.editLinks()
	testkit.Equal(t, "it says that it is indexing", m.view().Indexing() && m.Migration() != nil, true)
	for range 5 {
		m.check()
	}

	testkit.Must(t, m.Migrate(t.Context()))
	m.reopen()
	testkit.Equal(t, "it has the facets", m.indexes.HasFacets() && m.Migration() == nil, true)
	m.check()
}

func TestALargeCountIsGivenAsOverANumber(t *testing.T) {
	t.Parallel()
	s := openState(t, testkit.Dir(t), nil)
	records := make([]link.Record, smallShardRecords+1)
	for i := range records {
		records[i] = newRecord(fmt.Sprint("k", i), 1)
		records[i].Tags = []string{fmt.Sprint("half", i%2), fmt.Sprint("hundredth", i%100)}
	}
	s.create(records...)
	for want, filter := range map[wire.Count]link.Filter{
		{Links: smallShardRecords + 1}:      {},
		{Links: maxCounted, Over: true}:     {Tags: []string{"half0"}, Owner: "u1"},
		{Links: sampledRecords, Over: true}: {Text: "example"},
		{Links: smallShardRecords / 100}:    {Tags: []string{"half1", "hundredth1"}},
		{Links: 11}:                         {Text: "/k1999"},
	} {
		query := wire.Query{Filter: filter, Limit: 20, Count: true, Job: "job", Prefixes: "k"}
		page := wire.Page{Progress: wire.Progress{Unfinished: true}}
		for page.Unfinished {
			var err error
			page, err = s.view().List(t.Context(), query)
			testkit.Must(t, err)
		}
		testkit.Equal(t, fmt.Sprintf("the count of %+v", filter), *page.Count, want)
	}
}

func TestARareWordIsFoundByAScanThatReportsItsProgress(t *testing.T) {
	t.Parallel()
	s := openState(t, testkit.Dir(t), func(config *Config) { config.StepTime = time.Nanosecond })
	records := make([]link.Record, 3*scannedPerBatch)
	for i := range records {
		records[i] = newRecord(fmt.Sprint("k", i), 1)
	}
	s.create(records...)
	// A link that is a file is found by the copy in the pack, which must follow an edit.
	file, edited := newRecord("a-file", 1), newRecord("a-file", 2)
	edited.Notes = "A needle"
	s.apply(Commands{}.Write(file.Key, nil, encoded(t, file), false).Write(file.Key, encoded(t, file), encoded(t, edited), false))

	query := wire.Query{Filter: link.Filter{Text: "NEEDLE"}, Limit: 5, Job: "job", Prefixes: "ak"}
	var done []float64
	for {
		page, err := s.view().List(t.Context(), query)
		testkit.Must(t, err)
		if !page.Unfinished {
			testkit.Equal(t, "the link is found", len(page.Records) == 1 && page.Records[0].Key == file.Key && page.Next == nil, true)
			break
		}
		done = append(done, page.Done)
	}
	testkit.Equal(t, fmt.Sprint("the progress rises: ", slices.Compact(slices.Clone(done))), slices.IsSorted(done) && slices.Max(done) > 0.5, true)
	testkit.Equal(t, "far fewer steps than links", len(done) < len(records)/10, true)
}

func TestParkedJobsAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var parked parkedJobs
		for i := range maxParked + 1 {
			parked.put(fmt.Sprint(i), new(tagList))
		}
		testkit.Equal(t, "the oldest job is kept", parked.take("0") != nil, false)
		testkit.Equal(t, "the next job is kept", parked.take("1") != nil, true)
		time.Sleep(wire.JobKeptFor + time.Second)
		testkit.Equal(t, "a job is kept for ever", parked.take("2") != nil, false)
		testkit.Equal(t, "bytes that are held", parked.bytes, 0)
	})
}

func TestListByClicksKeepsTheOrderOfItsFirstPage(t *testing.T) {
	t.Parallel()
	m := newModel(t, 3)
	m.addLinks(400)
	m.click()
	for _, filter := range []link.Filter{{}, {Text: "apple"}} {
		query := wire.Query{Filter: filter, Limit: 7, ByClicks: true, FirstPage: "first", Prefixes: modelPrefixes}
		listed := map[string]int{}
		for page := m.page(query); ; page = m.page(query) {
			for _, record := range page.Records {
				listed[record.Key]++
			}
			if page.Next == nil {
				break
			}
			query.After = page.Next
			m.click()
			testkit.Must(t, m.view().SettleTallies(t.Context()))
		}
		for _, l := range m.picked(filter, modelPrefixes) {
			testkit.Equal(t, "times that "+l.Key+" is listed", listed[l.Key], 1)
		}
	}
}

func TestEarlierPassOfAReportKeepsItsAnswerWhileTheNextIsFollowed(t *testing.T) {
	t.Parallel()
	m := newModel(t, 5)
	m.addLinks(50)
	query := wire.StatsQuery{Prefixes: modelPrefixes, Edges: []clicks.Hour{0, math.MaxInt32}, Job: "job", Keep: true}
	clicksOf := func(query wire.StatsQuery) int64 {
		report, err := m.view().Stats(t.Context(), query)
		testkit.Must(t, err)
		return report.Series[0].Clicks
	}
	testkit.Equal(t, "clicks at first", clicksOf(query), 0)
	m.click()
	testkit.Equal(t, "clicks in the same job", clicksOf(query), 0)
	query.Job = "another"
	testkit.Equal(t, "another job has the new clicks", clicksOf(query) > 0, true)
}
