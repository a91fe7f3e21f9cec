package analytics

import "time"

const (
	// A stretch of work is followed by a rest as long, so counting keeps half of a busy processor.
	stretch = 500 * time.Microsecond

	// maxRest is all that one job may be put off by, since a click must show within seconds.
	maxRest = 250 * time.Millisecond

	// stepsUnwatched spares readings of the clock, which cost as much as a step.
	stepsUnwatched = 64
)

// pacer cuts one long job into stretches, between which the redirects on its processor are answered. Left alone, the
// runtime would run it for 10 ms and more at a time. It sleeps, since runtime.Gosched does not have the network polled.
type pacer struct {
	began  time.Time
	steps  int
	rested time.Duration
}

func newPacer() *pacer {
	return &pacer{began: time.Now()}
}

// step follows a piece of work of a microsecond or less.
func (p *pacer) step() {
	if p.steps++; p.steps%stepsUnwatched == 0 {
		p.stride()
	}
}

// stride follows a larger one.
func (p *pacer) stride() {
	if now := time.Now(); now.Sub(p.began) >= stretch && p.rested < maxRest {
		time.Sleep(min(now.Sub(p.began), 4*stretch))
		p.began = time.Now()
		p.rested += p.began.Sub(now)
	}
}
