package shard

import (
	"fmt"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// simulateCalls plays ten seconds of calls to a gatherer, on a clock of its own. Each batch takes commit. arrivals holds
// the times of the first calls, in order. If answered is set, each caller comes again that long after its answer, and a
// little after the caller before it. It returns the numbers of calls and batches, and how long batches waited in all.
func simulateCalls(arrivals []time.Duration, commit, answered time.Duration) (calls, batches int, waited time.Duration) {
	const callerGap = 50 * time.Microsecond
	var g gatherer
	start := time.Unix(1_900_000_000, 0)
	dueBy := func(now time.Duration) (count int) {
		for count < len(arrivals) && arrivals[count] <= now {
			count++
		}
		return count
	}
	for now := time.Duration(0); len(arrivals) > 0 && now < 10*time.Second; batches++ {
		now = max(now, arrivals[0])
		wait := g.waitFor(start.Add(now), dueBy(now), 0)
		now += wait
		waited += wait
		var batch []*putCall
		for _, at := range arrivals[:dueBy(now)] {
			batch = append(batch, &putCall{queued: start.Add(at)})
		}
		arrivals = arrivals[len(batch):]
		g.noteBatch(start.Add(now), batch, wait > 0)
		calls += len(batch)
		now += commit
		for i := 0; i < len(batch) && answered > 0; i++ {
			arrivals = append(arrivals, now+answered+time.Duration(i)*callerGap)
		}
	}
	return calls, batches, waited
}

func TestSteadyStreamOfWritesSharesBatches(t *testing.T) {
	var arrivals []time.Duration
	for i := range 3500 {
		arrivals = append(arrivals, time.Duration(i)*time.Second/350)
	}
	calls, batches, _ := simulateCalls(arrivals, 500*time.Microsecond, 0)
	testkit.Equal(t, fmt.Sprint(calls, " calls in ", batches, " batches are over 2.5 to a batch"), 2*calls > 5*batches, true)
}

func TestCallersThatAwaitTheirAnswersAreHardlyDelayed(t *testing.T) {
	for _, callers := range []int{1, 2, 8, 15, 64} {
		for _, commit := range []time.Duration{200 * time.Microsecond, 2 * time.Millisecond, 5 * time.Millisecond} {
			_, _, waited := simulateCalls(make([]time.Duration, callers), commit, 200*time.Microsecond)
			what := fmt.Sprint(callers, " callers with commits of ", commit, " wait ", waited, ", which is under 1% of the time")
			testkit.Equal(t, what, waited < 100*time.Millisecond, true)
		}
	}
}
