// Package jobs follows a query that the shards answer in steps, within one call or across several.
package jobs

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/edge/budget"
)

const (
	// randomBits is the part of a ticket that tells apart the jobs of one millisecond.
	randomBits = 20

	// longestJob is how long a ticket is good for. clockSlack is how far ahead the clock of another router may be.
	longestJob = 12 * time.Hour
	clockSlack = 10 * time.Minute

	// lastStepTime is what is kept of a call's time for the step that may have just begun, and for the reply.
	lastStepTime = 2 * time.Second
)

// Ticket identifies a job. It also holds the time at which the job began, so that each step asks the shards the very
// same question even if that depends on the time.
type Ticket int64

// NewTicket returns the ticket of a job that begins now.
func NewTicket(now time.Time) Ticket {
	return Ticket(now.UnixMilli()<<randomBits | rand.Int64N(1<<randomBits))
}

// OrNew returns the ticket if its job may still be under way, and otherwise that of a job that begins now. So an old or
// made-up ticket never has a question answered as of some other time.
func (t Ticket) OrNew(now time.Time) Ticket {
	age := now.Sub(t.Began())
	if age > longestJob || age < -clockSlack {
		return NewTicket(now)
	}
	return t
}

// Began returns when the job began.
func (t Ticket) Began() time.Time {
	return time.UnixMilli(int64(t) >> randomBits).UTC()
}

// Job returns the name under which the shards keep a user's job.
func (t Ticket) Job(user string) wire.Job {
	return wire.Job(fmt.Sprint(user, " ", t))
}

// Deadline returns the time after which a call should begin no more steps. A wait of 0 seconds means the longest.
func Deadline(ctx context.Context, waitSeconds int) time.Time {
	if waitSeconds == 0 {
		waitSeconds = api.MaxWaitSeconds
	}
	deadline := time.Now().Add(time.Duration(waitSeconds) * time.Second)
	end, ends := ctx.Deadline()
	if ends && end.Add(-lastStepTime).Before(deadline) {
		return end.Add(-lastStepTime)
	}
	return deadline
}

// Follow calls step until the job is finished or a deadline has passed, but at least once. It returns the last
// progress, rounded down to a hundredth so that it says little about the size of a shard.
func Follow(ctx context.Context, deadline time.Time, step func() (wire.Progress, error)) (wire.Progress, error) {
	takeBack := budget.LendTurn(ctx)
	defer takeBack()
	for {
		progress, err := step()
		if err != nil || !progress.Unfinished || time.Now().After(deadline) {
			progress.Done = math.Floor(100*progress.Done) / 100
			return progress, err
		}
	}
}
