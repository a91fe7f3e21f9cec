package clicks

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"shortring/internal/testkit"
)

const blockDay = Hour(480_000)

// someBlock returns a block with its keys and tallies. Some have many names, or so many visitors that they are a
// sketch.
func someBlock(tb testing.TB, links int) (block []byte, keys []string, tallies [][]byte) {
	tb.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	var writer BlockWriter
	for i := range links {
		hour := blockDay + Hour(random.IntN(hoursPerDay))
		var tally Tally
		for range []int{1, 1, 1, 3, 1500}[i%5] {
			tally.Add(&Event{
				Time: hour.Start().Add(time.Minute), Bot: random.IntN(9) == 0, Visitor: random.Uint64(),
				Names: [Dimensions]string{"DE", fmt.Sprint("site", random.IntN(200)+i), "", fmt.Sprint("browser", random.IntN(2))},
			})
		}
		keys = append(keys, fmt.Sprintf("key-%0*d", 3+i, 0))
		tallies = append(tallies, tally.AppendTo(nil))
		testkit.Must(tb, writer.Add([]byte(keys[i]), hour, tallies[i]))
	}
	return writer.Finish(), keys, tallies
}

func TestBlockGivesBackItsTalliesAndAddsUpAsTheyDo(t *testing.T) {
	block, keys, tallies := someBlock(t, 150)
	testkit.Must(t, CheckBlock(blockDay, block, []byte(keys[len(keys)-1])))
	edges := []Hour{blockDay + 2, blockDay + 9, blockDay + 20}
	want := NewSum(edges, 0)
	var (
		rows   Block
		picked Shares
	)
	rows.Open(blockDay, block)
	for i, key := range keys {
		testkit.Equal(t, "there is a row", rows.Next(), true)
		testkit.Equal(t, "the tally of "+key, string(rows.AppendTally(nil)), string(tallies[i]))
		if i%3 == 0 {
			continue
		}
		picked.Add([]byte(key), nil)
		if want.periodOf(rows.Hour) != nil {
			testkit.Must(t, want.Add(SharesOf(key), 0, rows.Hour, tallies[i]))
		}
	}
	got := NewSum(edges, 0)
	testkit.Must(t, got.AddBlock(&picked, 0, blockDay, block))
	got.Total.Last = want.Total.Last
	testkit.Equal(t, "the sum", fmt.Sprint(got.Report()), fmt.Sprint(want.Report()))
}

func FuzzBlock(f *testing.F) {
	block, keys, _ := someBlock(f, 4)
	f.Add(block)
	f.Add(block[:len(block)/2])
	f.Fuzz(func(t *testing.T, block []byte) {
		sum := NewSum([]Hour{blockDay, blockDay + hoursPerDay}, 0)
		err := sum.AddBlock(SharesOf(keys...), 0, blockDay, block)
		if err != nil && CheckBlock(blockDay, block, []byte(keys[len(keys)-1])) == nil {
			t.Errorf("a block that passes its check cannot be added up: %v", err)
		}
	})
}

// reportOfGroups returns the report of so many groups, with 1 click, 2 clicks and so on.
func reportOfGroups(t *testing.T, count int) Report {
	t.Helper()
	sum := NewSum([]Hour{0, 1}, 0)
	for i := range count {
		name := fmt.Sprint("group", i)
		testkit.Must(t, sum.Groups.Add(sum.Groups.Named(name, name), int64(1+i), nil))
	}
	report := sum.Report()
	testkit.Equal(t, "the groups are within their bound", len(sum.Groups.byID) <= maxGroups, true)
	return report
}

func TestManyGroupsKeepTheLargestAndBoundTheOthers(t *testing.T) {
	for _, c := range []struct {
		groups, shards int
		partial        bool
		mostOfOthers   int64
	}{
		{groups: maxWholeGroups, shards: 2, mostOfOthers: 2 * (maxWholeGroups - 1)},
		{groups: 2000, shards: 1, partial: true, mostOfOthers: 1999},
		// Another group may be just outside the report of each shard.
		{groups: 2000, shards: 2, partial: true, mostOfOthers: 2*1999 + 2*(2000-maxWholeGroups)},
		// It may also have been dropped once with as many clicks as the largest that was.
		{groups: maxGroups + 1, shards: 1, partial: true, mostOfOthers: maxGroups + maxGroups/2 + 1},
	} {
		joined := NewSum([]Hour{0, 1}, 0)
		for range c.shards {
			testkit.Must(t, joined.Join(reportOfGroups(t, c.groups)))
		}
		largest, mostOfOthers := joined.Groups.Candidates(1)
		testkit.Equal(t, "the groups are partial", joined.Groups.Partial, c.partial)
		testkit.Equal(t, "the clicks of the largest", largest[0].Clicks, int64(c.groups*c.shards))
		testkit.Equal(t, "the most clicks of any other", mostOfOthers, c.mostOfOthers)
	}
}
