package pace

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// minSlice is how long a job runs between two waits while the requests leave time to spare.
	minSlice = 250 * time.Microsecond

	// A job that has waited for longer gets its wait divided by waitPerSlice for each processor, up to maxSlice. So the
	// jobs together keep a sixth of one saturated processor, and a flood of requests cannot starve them. A larger share
	// would make requests queue up on a processor that is only two thirds busy.
	waitPerSlice = 5
	maxSlice     = 10 * time.Millisecond
)

// This state belongs to the process, because the runtime's scheduler and its network poller do.
var (
	started = time.Now()
	// sliceEnd is the time since started at which the current slice ends.
	sliceEnd atomic.Int64
	// turn is held by the one job that waits for the next poll, and guards jobPoller. Other jobs queue for it, so only one
	// job's slice falls between two polls, however many jobs there are.
	turn      = make(chan struct{}, 1)
	jobPoller *poller
)

// Yield lets the requests that have arrived be answered, if the current slice of time is used up. A long job calls it
// between pieces of work that take 0.1 ms or less. It hardly delays a job in an idle process.
func Yield() {
	if time.Since(started) < time.Duration(sliceEnd.Load()) {
		return
	}
	turn <- struct{}{}
	defer func() { <-turn }()
	began := time.Since(started)
	awaitPoll()
	now := time.Since(started)
	sliceEnd.Store(int64(now + sliceAfter(now-began, runtime.GOMAXPROCS(0))))
}

// awaitPoll waits for the runtime's next network poll. The caller must hold turn.
func awaitPoll() {
	if jobPoller == nil {
		opened, err := newPoller()
		if err != nil {
			return // The process has no file descriptor to spare. The job goes on, and tries again after its slice.
		}
		jobPoller = opened
	}
	jobPoller.wait()
}

// sliceAfter returns how long a job may run after it has waited for the given time.
func sliceAfter(waited time.Duration, processors int) time.Duration {
	return min(maxSlice, max(minSlice, waited*time.Duration(processors)/waitPerSlice))
}
