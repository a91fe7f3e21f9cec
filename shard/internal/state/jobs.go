package state

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"time"

	"shortring/internal/wire"
)

// A query over many links is a job that works in steps. A step ends before the call that asked for it returns, and the
// job is parked until the next call. So work goes on only while a router asks for it, and the router's limits on each
// user's calls also limit that user's share of a shard.

const (
	// defaultStepTime is how long one call works on a job.
	defaultStepTime = 500 * time.Millisecond

	// maxWorkers limits the cores that one step uses. Each worker lets waiting requests go first.
	maxWorkers = 4

	// Past maxParked jobs or maxParkedBytes, the one that has been parked longest is forgotten at once. A job that is
	// being followed is usually parked only for a moment, so it is the last to go.
	maxParked      = 256
	maxParkedBytes = 32 << 20
)

// job is a query with the work that has been done on it.
type job[Answer any] interface {
	// step does some work, even if the time has passed, and then goes on until that time. Unless the job is unfinished
	// then, it returns the answer. A finished job answers again if it is asked again.
	step(ctx context.Context, until time.Time) (Answer, wire.Progress, error)
	sized
}

type sized interface {
	// bytes returns about how much memory is held.
	bytes() int
}

// runJob does one step of the job that has a name and a query, and begins the job unless it is parked.
// A job with no name is run to its end. With keep, even a job that ends in its first step is parked.
func runJob[Answer any, Query wire.Query | wire.StatsQuery | wire.TagQuery](
	ctx context.Context, s *State, name wire.Job, keep bool, query Query, begin func() job[Answer],
) (Answer, wire.Progress, error) {
	// The query holds the name and the caller's scope, so nobody gets the work of another's query.
	id, _ := json.Marshal(query) // It fails only for a time that no router sends.
	work, wasParked := s.parked.take(string(id)).(job[Answer])
	if !wasParked {
		work = begin()
	}
	for {
		answer, progress, err := work.step(ctx, time.Now().Add(s.stepTime()))
		if err == nil && progress.Unfinished && name == "" {
			continue
		}
		// A long job stays parked once it is finished, since its caller may still be waiting for another shard.
		if err == nil && (progress.Unfinished || wasParked || keep) {
			s.parked.put(string(id), work)
		}
		return answer, progress, err
	}
}

func (s *State) stepTime() time.Duration {
	if s.config.StepTime != 0 {
		return s.config.StepTime
	}
	return defaultStepTime
}

// workers returns how many goroutines share the work of a step over many links.
func workers() int {
	return min(runtime.GOMAXPROCS(0), maxWorkers)
}

// progressOf returns the progress of an unfinished job that has been through some of about so many links.
func progressOf(done, total int64) wire.Progress {
	return wire.Progress{Unfinished: true, Done: min(0.99, float64(done)/float64(max(1, total)))}
}

// parkedJobs holds the jobs between their steps. Its zero value is empty.
type parkedJobs struct {
	mu sync.Mutex
	// jobs has the one that was parked first at its start.
	jobs  []*parkedJob
	bytes int
}

type parkedJob struct {
	id     string
	work   sized
	bytes  int
	expiry *time.Timer
}

// take removes a job and returns it, or nil if none has the id.
func (p *parkedJobs) take(id string) sized {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.jobs, func(parked *parkedJob) bool { return parked.id == id })
	if at < 0 {
		return nil
	}
	return p.remove(at)
}

func (p *parkedJobs) remove(at int) sized {
	parked := p.jobs[at]
	parked.expiry.Stop()
	p.bytes -= parked.bytes
	p.jobs = slices.Delete(p.jobs, at, at+1)
	return parked.work
}

func (p *parkedJobs) put(id string, work sized) {
	parked := &parkedJob{id: id, work: work, bytes: len(id) + work.bytes()}
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.jobs) == maxParked || len(p.jobs) > 0 && p.bytes+parked.bytes > maxParkedBytes {
		p.remove(0)
	}
	parked.expiry = time.AfterFunc(wire.JobKeptFor, func() { p.take(id) })
	p.jobs = append(p.jobs, parked)
	p.bytes += parked.bytes
}
