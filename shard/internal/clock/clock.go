// Package clock keeps the trusted time, which a replica uses to decide what is old enough to delete.
//
// The system clock may jump, and a node cannot tell a clock that is a year ahead from having been switched off for a
// year. So the trusted time advances only by what the monotonic clock measures while the node runs. It moves to the
// system time once the node has run with that time for a week, added up over any number of starts. That week is called
// the probation. A wrong clock that is corrected during its probation causes no deletion.
package clock

import (
	"sync"
	"time"
)

const (
	// Probation is how long a node must run with a system time before it trusts that time.
	Probation = 7 * 24 * time.Hour

	// tolerance is how far the system clock may differ from the trusted time and still be used. It allows for restarts
	// and drift. The difference is never added to the trusted time, so many small jumps cannot add up to a large one.
	tolerance = time.Hour

	// reportedGap is the difference between the two times above which the operator is warned. A smaller difference is
	// usually just downtime.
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

// State is the part of a Clock that is saved from one start to the next.
type State struct {
	// Trusted is the trusted time: the real time is known to be at least this late. It is zero if no time is known.
	Trusted time.Time `json:"trusted,omitzero"`
	// Proven is true once Trusted has passed a probation. Until then, Trusted rests only on the first time that the
	// node saw.
	Proven bool `json:"proven,omitempty"`
	// Candidate is the time that is on probation. CandidateFor is how long the node has run with a system clock that
	// was not behind Candidate.
	Candidate    time.Time     `json:"candidate,omitzero"`
	CandidateFor time.Duration `json:"candidate_for,omitempty"`
	// BehindFor is how long the system's clock has been behind Trusted.
	BehindFor time.Duration `json:"behind_for,omitempty"`
}

// Clock keeps the trusted time up to date. It is safe for concurrent use.
type Clock struct {
	source Source

	mu    sync.Mutex
	state State
	// readAt is the monotonic time up to which the state has been advanced.
	readAt time.Duration
}

// New returns a clock that continues from a saved state.
func New(source Source, saved State) *Clock {
	_, monotonic := source()
	return &Clock{source: source, state: saved, readAt: monotonic}
}

// Reading is the system's time and the clock's state at one moment.
type Reading struct {
	Wall time.Time
	State
}

// Read advances the trusted time to the present, and returns it together with the system time.
func (c *Clock) Read() Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, monotonic := c.source()
	wall = wall.UTC() // This also drops Go's own monotonic reading, which would hide a jump from comparisons.
	c.state.advance(wall, monotonic-c.readAt)
	c.readAt = monotonic
	return Reading{Wall: wall, State: c.state}
}

// AdvanceTo tells the clock of a time that is known to have come, such as another replica's trusted time.
// The trusted time moves forward to it, but never past the system's clock.
func (c *Clock) AdvanceTo(known time.Time) {
	known = earlier(known.UTC(), c.Read().Wall)
	c.mu.Lock()
	defer c.mu.Unlock()
	if known.After(c.state.Trusted) {
		c.state.Trusted = known
	}
}

// RestartProbation restarts the probation. It is called when another node, whose clock is not in doubt, has a different
// time.
func (c *Clock) RestartProbation() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.CandidateFor = 0
}

// advance updates the state after the node has run for elapsed, given that the system clock now shows wall.
func (s *State) advance(wall time.Time, elapsed time.Duration) {
	if !s.Trusted.IsZero() {
		s.Trusted = s.Trusted.Add(elapsed)
	}
	if s.isBehind(wall) {
		s.advanceBehind(wall, elapsed)
		return
	}
	s.BehindFor = 0
	// When the system clock jumps ahead, the new time starts its own probation at once. It does not wait for the
	// probation of the previous candidate to end.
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

// advanceBehind moves the trusted time back if the system clock stays behind it for long enough. It does not do so at
// once, because many machines boot in 1970 and learn the time a minute later.
func (s *State) advanceBehind(wall time.Time, elapsed time.Duration) {
	timeout := tolerance
	if s.Proven {
		timeout = Probation
	}
	s.BehindFor += elapsed
	if s.BehindFor >= timeout {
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

// Safe returns the time to use when deciding what is old enough to delete. That is the system time, unless the trusted
// time lags behind it. Safe returns the zero time while no time is trusted.
func (r Reading) Safe() time.Time {
	if r.Lags() {
		return r.Trusted
	}
	return r.Wall
}

// Stamp returns the timestamp for new data. That is the system time, unless the system clock is known to be behind. In
// that case it is the trusted time, so that the new data is not taken for old and deleted.
func (r Reading) Stamp() time.Time {
	if r.Proven && r.isBehind(r.Wall) {
		return r.Trusted
	}
	return r.Wall
}

// Doubted reports whether the system clock is so far from the trusted time that the operator should check it.
func (r Reading) Doubted() bool {
	return !r.Trusted.IsZero() && r.Wall.Sub(r.Trusted).Abs() > reportedGap
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
