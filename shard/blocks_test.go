package shard

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

var lastWeek = thisHour - 7*24

// makeBlocks does the jobs that move clicks and facets into blocks.
func makeBlocks(t *testing.T, s *replica) {
	t.Helper()
	testkit.Must(t, s.inView(func(view state.View) error {
		return errors.Join(view.MoveTalliesToBlocks(t.Context()), view.MergeFacets(t.Context()))
	}))
}

// wantClicksInBlocks fails the test if a click of last week is in no block.
func wantClicksInBlocks(t *testing.T, s *replica) {
	t.Helper()
	testkit.Must(t, s.inView(func(view state.View) error {
		return view.Tallies(func(reader *tallies.Reader) error {
			hasLoose, err := reader.HasLooseBefore(lastWeek.Midnight() + 24)
			testkit.Equal(t, "some clicks are loose", hasLoose, false)
			return err
		})
	}))
}

func TestErasureClearsTheBlocksOfFacetsAndClicks(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, func(_ *member, config *Config) { config.purgeInterval = 20 * time.Millisecond })
	m := g.members[0]
	addLinks := func(stem string) {
		var records []link.Record
		for _, key := range numbered(stem, meta.MinLooseRows) {
			records = append(records, newRecord(key, 1))
		}
		g.putWrites(inBulk(records...)...)
	}
	visit := func(key, referrer string) {
		var tally clicks.Tally
		tally.Add(&clicks.Event{Time: lastWeek.Start(), Names: [clicks.Dimensions]string{clicks.Referrer: referrer}})
		g.batches++
		batch := clicks.Batch{Prefix: 'k', Sender: 1, Sequence: g.batches, Made: thisHour}
		batch.Add(key, lastWeek, tally.AppendTo(nil))
		g.tally(batch)
	}
	// Each round replaces the blocks that hold the link, and the files keep the earlier ones.
	g.putMarked("k5-marked", "secret", true)
	for _, stem := range []string{"k", "k5-"} {
		addLinks(stem)
		visit("k5-marked", "secret.example")
		visit(numbered(stem, meta.MinLooseRows)[meta.MinLooseRows-1], "other.example")
		makeBlocks(t, m.replica)
		wantClicksInBlocks(t, m.replica)
		g.flush()
	}
	g.awaitHolders("secret", "clicks log meta pack")
	g.erase("k5-marked")
	g.awaitHolders("secret", "")
	report := stats(t, m.replica, wire.StatsQuery{Prefixes: "k", Edges: allTime})
	testkit.Equal(t, "the clicks of the other links", report.Series[0].Clicks, 2)
}

func TestHandoverMovesTheClicksThatAreInBlocks(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	put(t, p.root, newRecord("a1", 1))
	for i, key := range []string{"a1", "b1", "b2"} {
		testkit.Must(t, tally(t.Context(), p.root, newBatch(1, int64(1+i), key, lastWeek, 1<<i)))
	}
	makeBlocks(t, p.root)
	wantClicksInBlocks(t, p.root)
	// This click comes late for an hour that is in a block.
	testkit.Must(t, tally(t.Context(), p.root, newBatch(1, 4, "b2", lastWeek, 8)))
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	testkit.Must(t, p.takeOver(p.root))
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))
	p.node.catalog.Adopt(p.root.catalog.Current())
	testkit.Must(t, p.root.inView(func(view state.View) error { return view.SettleTallies(t.Context()) }))

	for prefix, holder := range map[string]*replica{"a": p.root, "b": p.node} {
		makeBlocks(t, holder)
		report := stats(t, holder, wire.StatsQuery{Prefixes: prefix, Edges: allTime, Leaders: 5})
		testkit.Equal(t, "the links of "+prefix, fmt.Sprint(report.Leaders), map[string]string{"a": "[{a1 1}]", "b": "[{b2 12} {b1 2}]"}[prefix])
	}
}
