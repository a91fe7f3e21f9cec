// Package pace keeps a long job from holding up the requests on its processor.
//
// Go's runtime looks for requests that have arrived only when it has nothing else to run, and otherwise every 10 ms. It
// does not look when a goroutine calls runtime.Gosched, or waits for another goroutine of the same job. So a job must
// leave the run queue. Yield does that until the next poll of the network. A Pacer can also limit the job's share of a
// processor that is otherwise idle. Sync gives up the processor while a job waits for the disk.
package pace

import (
	"context"
	"time"
)

// smallStepsPerCheck is how many calls of SmallStep share one reading of the clock, which costs as much as such a step.
const smallStepsPerCheck = 64

// Schedule says how long a job works and rests in turn.
type Schedule struct {
	// Work is how long the job runs before it rests.
	Work time.Duration
	// Rest is how long the job then sleeps.
	Rest time.Duration
	// MaxTotalRest, unless it is 0, limits how much the job is delayed. After sleeping for this long in all, the job
	// only yields.
	MaxTotalRest time.Duration
	// MaxTotalYield, unless it is 0, is for a job that must keep up with the requests. After yielding for this long in
	// all, the job runs on without yielding.
	MaxTotalYield time.Duration
}

// Pacer holds one job to a schedule. Its zero value only yields, and never sleeps. It is not safe for concurrent use.
type Pacer struct {
	schedule     Schedule
	workingSince time.Time
	totalRest    time.Duration
	totalYield   time.Duration
	smallSteps   int
}

// New returns a pacer for a job that starts working now.
func New(schedule Schedule) *Pacer {
	return &Pacer{schedule: schedule, workingSince: time.Now()}
}

// Step yields to requests, and sleeps if the job is due for a rest. The job calls it between pieces of work.
func (p *Pacer) Step() {
	mayRest := p.schedule.Rest > 0 && (p.schedule.MaxTotalRest == 0 || p.totalRest < p.schedule.MaxTotalRest)
	if mayRest && time.Since(p.workingSince) >= p.schedule.Work {
		began := time.Now()
		time.Sleep(p.schedule.Rest)
		p.workingSince = time.Now()
		p.totalRest += p.workingSince.Sub(began)
	}
	if p.schedule.MaxTotalYield == 0 || p.totalYield < p.schedule.MaxTotalYield {
		began := time.Now()
		Yield()
		p.totalYield += time.Since(began)
	}
}

// SmallStep is like Step, but seldom reads the clock. It suits pieces of work that take a microsecond or less.
func (p *Pacer) SmallStep() {
	p.smallSteps++
	if p.smallSteps%smallStepsPerCheck == 0 {
		p.Step()
	}
}

// Wait sleeps for a while, and reports whether the context is still alive. It returns early if the context ends.
func Wait(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
