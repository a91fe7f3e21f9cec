// Package clock keeps the trusted time, by which a replica decides what is old enough to destroy.
//
// The system's clock may jump, and a node cannot tell a clock that is a year ahead from having been
// off for a year. So the trusted time advances only by what the monotonic clock measures while the
// node runs. It moves to the system's time once that has held for a week of running, added up over
// any number of starts. A clock that is put right within that week has destroyed nothing.
package clock

import (
	"sync"
	"time"
)

const (
	// Probation is how long a node must run with a clock before it believes that clock.
	Probation = 7 * 24 * time.Hour

	// tolerance is how far the system's clock may differ from the trusted time and still be used.
	// It covers restarts and drift. It is never added to the trusted time, so small steps do not add up.
	tolerance = time.Hour

	// reportedGap is the difference from which the operator is told. A smaller one is usually downtime.
	reportedGap = 24 * time.Hour
)

// Source reads the system's clock, and a monotonic clock that counts from any fixed moment.
type Source func() (wall time.Time, monotonic time.Duration)

// System returns the machine's own clocks.
func System() Source {
	began := time.Now()
	return func() (time.Time, time.Duration) {
		now := time.Now()
		return now, now.Sub(began)
	}
}

// State is what a clock keeps from one start to the next.
type State struct {
	// Trusted is a time that is known to have come. It is zero if none is known.
	Trusted time.Time `json:"trusted,omitzero"`
	// Proven says that Trusted has passed a probation, and is more than the first time that the node saw.
	Proven bool `json:"proven,omitempty"`
	// Candidate is the time that is on probation. The system's clock has not been behind it for CandidateFor.
	Candidate    time.Time     `json:"candidate,omitzero"`
	CandidateFor time.Duration `json:"candidate_for,omitempty"`
	// BehindFor is how long the system's clock has been behind Trusted.
	BehindFor time.Duration `json:"behind_for,omitempty"`
}

// Clock is safe for concurrent use.
type Clock struct {
	source Source

	mu    sync.Mutex
	state State
	// readAt is the monotonic time up to which the state has been advanced.
	readAt time.Duration
}

// New returns a clock that goes on from a saved state.
func New(source Source, saved State) *Clock {
	_, monotonic := source()
	return &Clock{source: source, state: saved, readAt: monotonic}
}

// Reading is the system's time and the clock's state at one moment.
type Reading struct {
	Wall time.Time
	State
}

// Read advances the clock to the present.
func (c *Clock) Read() Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, monotonic := c.source()
	wall = wall.UTC() // This also drops Go's own monotonic reading, which would hide a jump from comparisons.
	c.state.advance(wall, monotonic-c.readAt)
	c.readAt = monotonic
	return Reading{Wall: wall, State: c.state}
}

// Vouch tells the clock of a time that is known to have come, such as another replica's trusted time.
// The trusted time moves forward to it, but never past the system's clock.
func (c *Clock) Vouch(known time.Time) {
	known = earlier(known.UTC(), c.Read().Wall)
	c.mu.Lock()
	defer c.mu.Unlock()
	if known.After(c.state.Trusted) {
		c.state.Trusted = known
	}
}

// Contradict tells the clock that another node is sure of a different time. The probation begins again.
func (c *Clock) Contradict() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.CandidateFor = 0
}

func (s *State) advance(wall time.Time, elapsed time.Duration) {
	if !s.Trusted.IsZero() {
		s.Trusted = s.Trusted.Add(elapsed)
	}
	if s.isBehind(wall) {
		s.advanceBehind(wall, elapsed)
		return
	}
	s.BehindFor = 0
	// The probation of a jump begins at the jump, and does not wait for that of the time before it.
	jumped := s.isAhead(wall) && !s.isAhead(s.Candidate.Add(elapsed))
	if s.Candidate.IsZero() || jumped {
		s.Candidate, s.CandidateFor = wall, 0
		return
	}
	s.Candidate = earlier(s.Candidate.Add(elapsed), wall)
	s.CandidateFor += elapsed
	if s.CandidateFor >= Probation {
		*s = State{Trusted: s.Candidate, Proven: true, Candidate: wall}
	}
}

// advanceBehind takes the trusted time back if the system's clock stays behind it. It does not do so at
// once, since many machines boot in 1970 and learn the time a minute later.
func (s *State) advanceBehind(wall time.Time, elapsed time.Duration) {
	patience := tolerance
	if s.Proven {
		patience = Probation
	}
	s.BehindFor += elapsed
	if s.BehindFor >= patience {
		*s = State{Trusted: wall, Candidate: wall}
	}
}

func (s State) isAhead(t time.Time) bool {
	return t.After(s.Trusted.Add(tolerance))
}

func (s State) isBehind(t time.Time) bool {
	return t.Before(s.Trusted.Add(-tolerance))
}

// Lags reports whether the trusted time is well behind the system's clock, or unknown.
func (r Reading) Lags() bool {
	return r.isAhead(r.Wall)
}

// Safe returns the time by which old things may be destroyed. It is zero while no time is trusted.
func (r Reading) Safe() time.Time {
	if r.Lags() {
		return r.Trusted
	}
	return r.Wall
}

// Stamp returns the time to write on something new. That is the system's time, unless it is known to be
// in the past, where the new thing would be taken for old and destroyed.
func (r Reading) Stamp() time.Time {
	if r.Proven && r.isBehind(r.Wall) {
		return r.Trusted
	}
	return r.Wall
}

// Doubted reports whether the system's clock is so far from the trusted time that the operator should look at it.
func (r Reading) Doubted() bool {
	return !r.Trusted.IsZero() && r.Wall.Sub(r.Trusted).Abs() > reportedGap
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
