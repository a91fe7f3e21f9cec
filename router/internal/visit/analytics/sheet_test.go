package analytics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

func TestNotesAddUpToTheSameAsTallies(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 1)), map[place]*clicks.Tally{}
	var s sheet
	for range 5 * pageNotes {
		event := clicks.Event{
			Key: fmt.Sprint("a", random.IntN(40)), Time: time.UnixMilli(1.9e12 + random.Int64N(1e7)), Bot: random.IntN(5) == 0, Visitor: random.Uint64N(50),
			Names: [clicks.Dimensions]string{clicks.Referrer: fmt.Sprint(random.IntN(20)), clicks.System: fmt.Sprint(random.IntN(3))},
		}
		at := place{key: event.Key, hour: clicks.HourOf(event.Time)}
		if want[at] == nil {
			want[at] = &clicks.Tally{}
		}
		want[at].Add(&event)
		if r := s.row(at, true); random.IntN(50) == 0 || !s.note(r, &event) {
			s.tally(r, &event)
		}
	}
	var last place
	s.addUp(newPacer(), func(at place, got *clicks.Tally) {
		testkit.Equal(t, "in order", at.key > last.key || at.key == last.key && at.hour > last.hour, true)
		testkit.Equal(t, fmt.Sprint(at), string(got.AppendTo(nil)), string(want[at].AppendTo(nil)))
		last = at
		delete(want, at)
	})
	testkit.Equal(t, "places left out", len(want), 0)
}

func TestALinkThatWaitsStopsGrowingAndLosesNothing(t *testing.T) {
	for name, flood := range map[string]struct{ clicks, referrers int }{
		"clicks": {2 * maxLaneBytes / notingPart / pageBytes * pageNotes, 1}, "referrers": {math.MaxUint16 + 100, math.MaxInt},
	} {
		var all lanes
		l, event := &lane{open: &sheet{}}, clicks.Event{Key: "a", Time: time.Now()}
		for i := range flood.clicks {
			if i < flood.referrers {
				event.Names[clicks.Referrer] = fmt.Sprint(i)
			}
			all.add(l, &event)
		}
		testkit.Equal(t, name+" are bounded", l.bytes.Load() < maxLaneBytes/notingPart+1<<20, true)
		waiting := backlog{clock: time.Now, spool: &all.spool}
		waiting.addSheet(l.open)
		testkit.Equal(t, name, waiting.first().Events, int64(flood.clicks))
	}
}

// BenchmarkCountingAClick is a lane's work for 10,000 links, which get 16 clicks each from one send to the next.
func BenchmarkCountingAClick(b *testing.B) {
	random, events := rand.New(rand.NewPCG(1, 1)), make([]clicks.Event, 40_000)
	for i := range events {
		kind := random.IntN(4)
		events[i] = clicks.Event{Key: fmt.Sprintf("a%06x", i%10_000*1021%10_000), Time: time.Now(), Visitor: random.Uint64(), Names: [clicks.Dimensions]string{
			clicks.Referrer: fmt.Sprintf("site-%d.example", random.IntN(50)), clicks.Device: fmt.Sprint("device", kind/2),
			clicks.Browser: fmt.Sprint("browser", kind%3), clicks.System: fmt.Sprint("system", kind),
		}}
	}
	var all lanes
	l := &lane{open: &sheet{}}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		if all.add(l, &events[i%len(events)]); i%(4*len(events)) == 0 {
			waiting := backlog{clock: time.Now, spool: &all.spool}
			waiting.addSheet(l.open)
			all.grow(l, -int(l.bytes.Load()))
			l.open = &sheet{}
		}
	}
}
