// Package pace makes a long job rest at intervals, so that requests on the same processor are answered meanwhile.
//
// Left alone, Go's runtime lets a busy goroutine run for 10 ms or more at a time. A pacer sleeps instead of calling
// runtime.Gosched, because Gosched does not make the runtime poll the network for waiting requests.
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
	// MaxRest, if it is longer than Rest, makes up for steps that overrun Work. The job then sleeps for as long as it
	// has just worked, but for at least Rest and at most MaxRest.
	MaxRest time.Duration
	// MaxTotalRest, unless it is 0, limits how much the job is delayed. After sleeping for this long in all, the job
	// runs without rests.
	MaxTotalRest time.Duration
}

// Pacer holds one job to a schedule. It is not safe for concurrent use.
type Pacer struct {
	schedule     Schedule
	workingSince time.Time
	totalRest    time.Duration
	smallSteps   int
}

// New returns a pacer for a job that starts working now.
func New(schedule Schedule) *Pacer {
	return &Pacer{schedule: schedule, workingSince: time.Now()}
}

// Step sleeps if the job is due for a rest. The job calls it between pieces of work.
func (p *Pacer) Step() {
	now := time.Now()
	worked := now.Sub(p.workingSince)
	if worked < p.schedule.Work {
		return
	}
	if p.schedule.MaxTotalRest > 0 && p.totalRest >= p.schedule.MaxTotalRest {
		return
	}
	time.Sleep(max(p.schedule.Rest, min(worked, p.schedule.MaxRest)))
	p.workingSince = time.Now()
	p.totalRest += p.workingSince.Sub(now)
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
