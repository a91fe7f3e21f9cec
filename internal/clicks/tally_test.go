package clicks

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func randomEvent(random *rand.Rand) *Event {
	event := &Event{Time: time.Unix(1+random.Int64N(1e9), 0), Bot: random.IntN(10) == 0}
	event.Visitor = random.Uint64N(3000) * 0x9e3779b97f4a7c15
	for dimension := range event.Names {
		if name := random.IntN(40); name > 0 {
			event.Names[dimension] = fmt.Sprint("name", name)
		}
	}
	return event
}

func TestTalliesAddUpTheSameInAnyOrderAndGrouping(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// The sizes lie on both sides of the point at which the list of visitors becomes a sketch.
	for _, events := range []int{0, 1, 5, 100, 1400, 1500, 6000} {
		var total Tally
		parts := make([]Tally, 6)
		for i := range parts {
			parts[i].Wide = i%2 == 0
		}
		for range events {
			event := randomEvent(random)
			total.Add(event)
			parts[random.IntN(len(parts))].Add(event)
		}
		for len(parts) > 1 {
			random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			_, err := parts[1].Merge(parts[0].AppendTo(nil))
			testkit.Must(t, err)
			parts = parts[1:]
		}
		if !bytes.Equal(parts[0].AppendTo(nil), total.AppendTo(nil)) {
			t.Errorf("the parts of %d events add up to another tally than the events do", events)
		}
	}
}

func TestFloodOfReferrersKeepsATallySmallAndItsSumsRight(t *testing.T) {
	const flood = 20_000
	var direct, merged, part Tally
	wide := Tally{Wide: true}
	for i := range flood {
		event := &Event{Visitor: uint64(i+1) * 0x9e3779b97f4a7c15}
		event.Names[Referrer] = fmt.Sprintf("%0*d", MaxNameBytes, i)
		if i%20 == 0 {
			event.Names[Referrer] = "real.example"
		}
		direct.Add(event)
		part.Add(event)
		if i%100 == 99 {
			_, err := merged.Merge(part.AppendTo(nil))
			testkit.Must(t, err)
			_, err = wide.Merge(part.AppendTo(nil))
			testkit.Must(t, err)
			part.Reset()
		}
	}
	for tally, most := range map[*Tally]int{&direct: 32 << 10, &merged: 32 << 10, &wide: 512 << 10} {
		if size := len(tally.AppendTo(nil)); size > most {
			t.Errorf("the tally takes %d bytes", size)
		}
		testkit.Equal(t, "the top", fmt.Sprint(tally.Top(Referrer, 1)), "[{real.example 1000} {(other) 19000}]")
	}
}

func TestVisitorsAreExactWhileFewAndCloseAfterThat(t *testing.T) {
	const runs = 20
	random := rand.New(rand.NewPCG(2, 2))
	for count, allowed := range map[int]float64{1: 0, 1000: 0, 1100: 0.025, 10_000: 0.025, 200_000: 0.025} {
		var squares float64
		for range runs {
			var visitors Visitors
			for range count {
				hash := random.Uint32()
				visitors.add(hash)
				visitors.add(hash)
			}
			miss := float64(visitors.Count())/float64(count) - 1
			squares += miss * miss
		}
		if miss := math.Sqrt(squares / runs); miss > allowed {
			t.Errorf("the standard error at %d visitors is %.3f", count, miss)
		}
	}
}

func TestSumSortsHoursIntoPeriodsAndKeepsTheLeaders(t *testing.T) {
	edges := []Hour{10, 12, 12, 20}
	one, other := NewSum(edges, 2), NewSum(edges, 2)
	for i, hour := range []Hour{10, 11, 12, 19} {
		sum := []*Sum{one, other}[i%2]
		links := SharesOf(fmt.Sprint("k", i))
		testkit.Must(t, sum.Add(links, 0, hour, (&Tally{Summary: Summary{Clicks: 1 << i, Bots: 1}}).AppendTo(nil)))
		sum.Finish(links)
	}
	testkit.Must(t, one.Join(other.Report()))
	testkit.Equal(t, "the sum", fmt.Sprint(one.Total.Clicks, one.Series, one.Leaders()), "15 [{3 2} {0 0} {12 2}] [{k3 8} {k2 4}]")
}
