package pace

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

// restAfter lets work pass on synctest's clock, and returns how long step then sleeps.
func restAfter(work time.Duration, step func()) time.Duration {
	time.Sleep(work)
	start := time.Now()
	step()
	return time.Since(start)
}

func TestStepRestsAsTheScheduleSays(t *testing.T) {
	for name, c := range map[string]struct {
		schedule    Schedule
		work, rests []time.Duration
	}{
		"a fixed rest comes after each period of work": {
			schedule: Schedule{Work: 2 * ms, Rest: 18 * ms},
			work:     []time.Duration{ms, ms, ms, 50 * ms},
			rests:    []time.Duration{0, 18 * ms, 0, 18 * ms},
		},
		"rests end at MaxTotalRest": {
			schedule: Schedule{Work: ms, Rest: 2 * ms, MaxTotalRest: 4 * ms},
			work:     []time.Duration{9 * ms, ms, ms},
			rests:    []time.Duration{2 * ms, 2 * ms, 0},
		},
		"a job with no schedule never sleeps": {
			work:  []time.Duration{ms, 50 * ms},
			rests: []time.Duration{0, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pacer := New(c.schedule)
				var rests []time.Duration
				for _, work := range c.work {
					rests = append(rests, restAfter(work, pacer.Step))
				}
				if !slices.Equal(rests, c.rests) {
					t.Errorf("the rests are %v, want %v", rests, c.rests)
				}
			})
		})
	}
}

func TestSmallStepRestsOnlyWhenItReadsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := New(Schedule{Work: ms, Rest: ms})
		var restedAt []int
		for step := 1; step <= 2*smallStepsPerCheck; step++ {
			if restAfter(ms, pacer.SmallStep) > 0 {
				restedAt = append(restedAt, step)
			}
		}
		want := []int{smallStepsPerCheck, 2 * smallStepsPerCheck}
		if !slices.Equal(restedAt, want) {
			t.Errorf("it rested at the steps %v, want %v", restedAt, want)
		}
	})
}

func TestAJobStopsYieldingAtMaxTotalYield(t *testing.T) {
	pacer := New(Schedule{MaxTotalYield: time.Nanosecond})
	sliceEnd.Store(0)
	pacer.Step()
	if sliceEnd.Load() == 0 {
		t.Error("the first step did not yield")
	}
	sliceEnd.Store(0)
	pacer.Step()
	if sliceEnd.Load() != 0 {
		t.Error("the second step yielded, although the first had used up the time for that")
	}
}
