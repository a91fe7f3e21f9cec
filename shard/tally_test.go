package shard

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

var (
	thisHour = clicks.HourOf(time.Now())
	allTime  = []clicks.Hour{0, math.MaxInt32}
)

func newBatch(sender clicks.Sender, sequence int64, key string, hour clicks.Hour, count int64) clicks.Batch {
	batch := clicks.Batch{Prefix: ring.Prefix(key), Sender: sender, Sequence: sequence, Made: hour}
	batch.Add(key, hour, (&clicks.Tally{Summary: clicks.Summary{Clicks: count, Last: hour.Start().Unix()}}).AppendTo(nil))
	return batch
}

func tally(ctx context.Context, s *replica, batches ...clicks.Batch) error {
	results, err := s.Tally(ctx, batches)
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}

// tally sends a batch until it is acknowledged.
func (g *group) tally(batch clicks.Batch) {
	g.t.Helper()
	testkit.Eventually(g.t, "a batch is taken", func() bool { return tally(g.t.Context(), g.leader().replica, batch) == nil })
}

// click counts some clicks of a link. It returns their batch, so that a test can send it again.
func (g *group) click(key string, count int64) clicks.Batch {
	g.t.Helper()
	g.batches++
	batch := newBatch(1, g.batches, key, thisHour, count)
	g.tally(batch)
	g.clicked[key] += count
	return batch
}

func stats(t *testing.T, s *replica, query wire.StatsQuery) clicks.Report {
	t.Helper()
	report, err := s.Stats(t.Context(), query)
	testkit.Must(t, err)
	return report.Report
}

// wantClicks wants both a link's summary and the sum of its tallies to have this many clicks.
func wantClicks(t *testing.T, s *replica, key string, want int64) {
	t.Helper()
	results, err := s.Summaries(t.Context(), []string{key})
	testkit.Must(t, err)
	summary, _, err := clicks.CutSummary(results[0].Data)
	testkit.Must(t, errors.Join(results[0].Err, err))
	testkit.Equal(t, "the summary of "+key, summary.Clicks, want)
	testkit.Equal(t, "the tallies of "+key, stats(t, s, wire.StatsQuery{Key: key, Edges: allTime}).Series[0].Clicks, want)
}

func tallyRows(t *testing.T, s *replica) (rows int) {
	t.Helper()
	testkit.Must(t, s.readTallies(func(r *tallies.Reader) error {
		return r.Rows(cluster.AllPrefixes, func(_, _ []byte) error {
			rows++
			return nil
		})
	}))
	return rows
}

func inState(key string, revision uint64, to link.State) link.Record {
	record := newRecord(key, revision)
	record.State = to
	return record
}

func TestClicksCountOnceThroughRetriesRestartsAndReplays(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m, first := g.members[0], g.click("k", 3)
	testkit.Must(t, tally(t.Context(), m.replica, first, first))
	g.check()
	for _, stop := range []func(){func() { m.stop() }, m.crash} {
		last := g.click("k", 4)
		stop()
		m.start()
		g.check()
		g.tally(first)
		g.tally(last)
		g.check()
	}
	g.tally(newBatch(2, 1, "k", thisHour, 100))
	wantClicks(t, m.replica, "k", 111)
}

func TestClicksCountOnceThroughALeaderChangeAndAPull(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	batch, old := g.click("k", 3), g.leader()
	old.stop()
	g.tally(batch)
	batch = g.click("other", 4)
	old.start()
	g.check()

	spare := g.startSpare()
	copying, goOn := make(chan struct{}, 10), make(chan struct{})
	spare.watchDumps(func() {
		copying <- struct{}{}
		<-goOn
	})
	g.add(spare, false)
	<-copying
	g.tally(batch) // the newcomer knows it for a repeat only by the dump
	g.click("k", 5)
	close(goOn)
	g.check()
}

func TestClicksMoveWithAHandoverThatIsRepeated(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	batch := newBatch(1, 1, "b1", thisHour, 3)
	testkit.Must(t, tally(t.Context(), p.root, batch, newBatch(1, 1, "c1", thisHour, 9)))
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	late := newBatch(1, 2, "b1", thisHour, 4)
	wantError(t, "a batch for a frozen prefix", tally(t.Context(), p.root, late), wire.ErrFrozen)
	_, err := p.node.jobs.CopyParked(t.Context(), p.root, "first")
	testkit.Must(t, errors.Join(err, p.takeOver(p.root)))
	p.node.catalog.Adopt(p.root.catalog.Current())
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))

	wantError(t, "a batch for the old holder", tally(t.Context(), p.root, late), wire.ErrMoved)
	testkit.Must(t, tally(t.Context(), p.node, batch, late))
	wantClicks(t, p.node, "b1", 7)
	wantClicks(t, p.root, "c1", 9)
	testkit.Equal(t, "rows on the root: a summary, a tally and a sender", tallyRows(t, p.root), 3)
	testkit.Equal(t, "rows on the node", tallyRows(t, p.node), 3)
}

func TestClicksCountOnceThroughADumpAndItsRestore(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("a1")
	g.click("a1", 2)
	batch := g.click("a1", 3)
	var dump bytes.Buffer
	testkit.Must(t, g.leader().Dump(t.Context(), wire.DumpRequest{}, &dump))
	g.members[0].stop()

	dir := testkit.Dir(t)
	_, err := cluster.FillFolder(dir, cluster.Identity{Cluster: cluster.NewID(), Prefix: "a"}, nil, func(folder *cluster.Folder) error {
		return Restore(t.Context(), Config{Folder: folder, Logger: testkit.Logger(t)}, func(sink wire.DumpSink) error {
			_, err := wire.ReadDump(bufio.NewReader(&dump), sink)
			return err
		})
	})
	testkit.Must(t, err)
	s, _ := open(t, dir)
	s.BeginDuties()
	testkit.Eventually(t, "the restored node takes a batch", func() bool { return tally(t.Context(), s, batch) == nil })
	wantClicks(t, s, "a1", 5)
	testkit.Must(t, tally(t.Context(), s, newBatch(1, 3, "a1", thisHour, 1)))
	wantClicks(t, s, "a1", 6)
}

func TestClicksAreRefusedBelowTheReserve(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.click("k", 1)
	m := g.members[0]
	m.stop()
	g.configure = func(_ *member, config *Config) { config.ReserveBytes = 1 << 60 }
	m.start()
	wantError(t, "a batch", tally(t.Context(), g.leader().replica, newBatch(1, 2, "k", thisHour, 1)), wire.ErrFull)
	wantClicks(t, m.replica, "k", 1)
}

func TestBatchThatWouldHarmTheStoreIsRefusedAlone(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	one := (&clicks.Tally{Summary: clicks.Summary{Clicks: 1}}).AppendTo(nil)
	with := func(key string, tally []byte) clicks.Batch {
		batch := newBatch(1, 1, "k5", thisHour, 1)
		batch.Add(key, thisHour, tally)
		return batch
	}
	for name, batch := range map[string]clicks.Batch{
		"out of order": with("k1", one), "twice": with("k5", one), "of another prefix": with("z", one), "a zero byte": with("k6\x00", one),
		"cut short": with("k6", one[:2]), "empty": newBatch(1, 1, "k5", thisHour, 0), "huge": newBatch(1, 1, "k5", thisHour, math.MaxInt64),
	} {
		results, err := s.Tally(t.Context(), []clicks.Batch{batch, newBatch(2, 1, "kept", thisHour, 1)})
		testkit.Must(t, errors.Join(err, results[1].Err))
		wantError(t, name, results[0].Err, wire.ErrUnreadable)
	}
	wantClicks(t, s, "k5", 0)
	wantClicks(t, s, "kept", 1)
}

func TestDeleteHidesClicksAndEraseRemovesThem(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	put(t, s, newRecord("k", 1))
	put(t, s, inState("k", 2, link.Disabled))
	testkit.Equal(t, "rows of a link that was never clicked", tallyRows(t, s), 0)
	testkit.Must(t, tally(t.Context(), s, newBatch(1, 1, "k", thisHour-1, 2), newBatch(1, 2, "k", thisHour, 3)))
	for i, step := range []struct {
		state      link.State
		own, inAll int64
	}{{link.Deleted, 5, 0}, {link.Active, 5, 5}, {link.Erased, 0, 0}} {
		put(t, s, inState("k", uint64(3+i), step.state))
		wantClicks(t, s, "k", step.own)
		for _, filter := range []link.Filter{{}, {Owner: "u1"}} {
			report := stats(t, s, wire.StatsQuery{Filter: filter, Prefixes: cluster.AllPrefixes, Edges: allTime})
			testkit.Equal(t, fmt.Sprint("the sum with a link that is ", step.state), report.Series[0].Clicks, step.inAll)
		}
	}
	testkit.Must(t, tally(t.Context(), s, newBatch(1, 3, "k", thisHour, 1))) // it was on its way
	wantClicks(t, s, "k", 0)
	testkit.Equal(t, "rows: the mark and the sender", tallyRows(t, s), 2)
}

func TestHoursBecomeDaysAndRetentionDropsThose(t *testing.T) {
	t.Parallel()
	const day = 24
	s, _ := open(t, testkit.Dir(t))
	first := thisHour.Midnight()
	for i, hour := range []clicks.Hour{0, 12, 23, day, day + 1} {
		testkit.Must(t, tally(t.Context(), s, newBatch(1, int64(1+i), "k", first+hour, 1<<i)))
	}
	wantAfter := func(days clicks.Hour, rows int, series string) {
		t.Helper()
		testkit.Must(t, s.jobs.Age(t.Context(), (first+days*day).Start()))
		testkit.Must(t, s.inView(func(view state.View) error { return view.AgeTallies(t.Context()) }))
		report := stats(t, s, wire.StatsQuery{Key: "k", Edges: []clicks.Hour{first, first + 1, first + day, first + day + 1, first + 2*day}})
		testkit.Equal(t, fmt.Sprint("series on day ", days), fmt.Sprint(report.Series), series)
		testkit.Equal(t, fmt.Sprint("rows on day ", days), tallyRows(t, s), rows)
	}
	wantAfter(30, 7, "[{1 0} {6 0} {8 0} {16 0}]")
	wantAfter(31, 5, "[{0 0} {7 0} {8 0} {16 0}]")
	testkit.Must(t, tally(t.Context(), s, newBatch(1, 6, "k", first, 32))) // late, for a day that is rolled up
	wantAfter(32, 4, "[{0 0} {39 0} {0 0} {24 0}]")
	wantAfter(400, 3, "[{0 0} {39 0} {0 0} {24 0}]") // the sender is forgotten
	wantClicks(t, s, "k", 63)
	s.jobs.ClickRetention = 399 * day * time.Hour
	wantAfter(400, 2, "[{0 0} {0 0} {0 0} {24 0}]")
}

func TestListByClicksHasEachLinkOnceOnAnyPageSize(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	for _, key := range numbered("k", 7) {
		put(t, s, newRecord(key, 1))
	}
	for i, key := range []string{"k1", "k4", "k2", "k1", "k5", "k4", "k1", "k3", "k-lost", "k3"} {
		testkit.Must(t, tally(t.Context(), s, newBatch(1, int64(1+i), key, thisHour, 100)))
	}
	put(t, s, inState("k5", 2, link.Deleted))
	for limit := 1; limit <= 7; limit++ {
		var got []string
		for query := (wire.Query{ByClicks: true, Limit: limit, Prefixes: cluster.AllPrefixes}); ; {
			page, err := s.List(t.Context(), query)
			testkit.Must(t, err)
			for _, record := range page.Records {
				got = append(got, fmt.Sprint(record.Key, "=", record.Rank))
			}
			got = slices.Concat(got, page.Unreadable)
			query.After = page.Next
			if page.Next == nil {
				break
			}
		}
		testkit.Equal(t, fmt.Sprint("pages of ", limit), fmt.Sprint(got), "[k1=300 k4=200 k3=200 k2=100 k6=0 k0=0]")
	}
}
