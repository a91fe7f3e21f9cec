package analytics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/pace"
	"shortring/internal/testkit"
)

func TestCompactEventsAddUpToTheSameAsTallies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	want := map[tallyKey]*clicks.Tally{}
	var agg aggregator
	for range 5 * pageEvents {
		event := clicks.Event{
			Key:     fmt.Sprint("a", random.IntN(40)),
			Time:    time.UnixMilli(1.9e12 + random.Int64N(1e7)),
			Bot:     random.IntN(5) == 0,
			Visitor: random.Uint64N(50),
			Names: [clicks.Dimensions]string{
				clicks.Referrer: fmt.Sprint(random.IntN(20)), clicks.System: fmt.Sprint(random.IntN(3)),
			},
		}
		at := tallyKey{key: event.Key, hour: clicks.HourOf(event.Time)}
		if want[at] == nil {
			want[at] = &clicks.Tally{}
		}
		want[at].Add(&event)
		r, _ := agg.row(at, true)
		if random.IntN(50) == 0 || !agg.addCompact(r, &event) {
			agg.addToTally(r, &event)
		}
	}
	var last tallyKey
	agg.aggregate(&pace.Pacer{}, func(at tallyKey, got *clicks.Tally) {
		testkit.Equal(t, "in order", at.key > last.key || at.key == last.key && at.hour > last.hour, true)
		testkit.Equal(t, fmt.Sprint(at), string(got.AppendTo(nil)), string(want[at].AppendTo(nil)))
		last = at
		delete(want, at)
	})
	testkit.Equal(t, "tallies left out", len(want), 0)
}

func TestALinkThatWaitsStopsGrowingAndLosesNothing(t *testing.T) {
	for name, flood := range map[string]struct{ clicks, referrers int }{
		"clicks":    {2 * maxPrefixBytes / compactDivisor / pageBytes * pageEvents, 1},
		"referrers": {math.MaxUint16 + 100, math.MaxInt},
	} {
		var senders prefixSenders
		sender := &prefixSender{current: &aggregator{}}
		event := clicks.Event{Key: "a", Time: time.Now()}
		for i := range flood.clicks {
			if i < flood.referrers {
				event.Names[clicks.Referrer] = fmt.Sprint(i)
			}
			senders.add(sender, &event)
		}
		testkit.Equal(t, name+" are bounded", sender.bytes.Load() < maxPrefixBytes/compactDivisor+1<<20, true)
		waiting := backlog{clock: time.Now, spool: &senders.spool}
		waiting.addAggregator(sender.current)
		testkit.Equal(t, name, waiting.first().Events, int64(flood.clicks))
	}
}

// At the design's peak, every visit between two sends may go to a different link.
func TestThePeakKeepsItsDetailWhenEachLinkHasOneClick(t *testing.T) {
	const peakPerSecond = 35_000
	var senders prefixSenders
	sender := &prefixSender{current: &aggregator{}}
	event := clicks.Event{Time: time.Now(), Names: [clicks.Dimensions]string{
		clicks.Referrer: "site.example", clicks.Device: "device", clicks.Browser: "browser", clicks.System: "system",
	}}
	// The events of a second interval arrive while those of the first still wait.
	for i := range 2 * peakPerSecond * int(maxSendInterval/time.Second) {
		event.Key = fmt.Sprintf("a%06x", i)
		event.Visitor = uint64(i + 1)
		senders.add(sender, &event)
	}
	testkit.Equal(t, "half full", senders.halfFull(sender), false)
}

func TestManyLinksThatWaitStayWithinTheLimit(t *testing.T) {
	var senders prefixSenders
	sender := &prefixSender{current: &aggregator{}}
	senders.addBytes(sender, maxPrefixBytes-1<<20)
	event := clicks.Event{Time: time.Now()}
	for range 2 * eventsPerTally {
		for i := range 10_000 {
			event.Key = fmt.Sprintf("a%06x", i)
			senders.add(sender, &event)
		}
	}
	testkit.Equal(t, "within a page of the limit", sender.bytes.Load() <= maxPrefixBytes+2*pageBytes, true)
}

// BenchmarkCountingAClick measures the cost of aggregating and batching one click, when each of 10,000 links gets 16
// clicks between two sends.
func BenchmarkCountingAClick(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	events := make([]clicks.Event, 40_000)
	for i := range events {
		kind := random.IntN(4)
		key := fmt.Sprintf("a%06x", i%10_000*1021%10_000)
		events[i] = clicks.Event{Key: key, Time: time.Now(), Visitor: random.Uint64(), Names: [clicks.Dimensions]string{
			clicks.Referrer: fmt.Sprintf("site-%d.example", random.IntN(50)), clicks.Device: fmt.Sprint("device", kind/2),
			clicks.Browser: fmt.Sprint("browser", kind%3), clicks.System: fmt.Sprint("system", kind),
		}}
	}
	var senders prefixSenders
	sender := &prefixSender{current: &aggregator{}}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		senders.add(sender, &events[i%len(events)])
		if i%(4*len(events)) == 0 {
			waiting := backlog{clock: time.Now, spool: &senders.spool}
			waiting.addAggregator(sender.current)
			senders.addBytes(sender, -int(sender.bytes.Load()))
			sender.current = &aggregator{}
		}
	}
}
