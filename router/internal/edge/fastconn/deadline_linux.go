package fastconn

import (
	"errors"
	"os"
	"sync"
	"time"
)

// deadline spares the runtime's timer when a deadline only moves later, as it
// does with every request. The timer is never set later than the wanted time, so
// no timeout is missed; one that fires early is set again.
type deadline struct {
	arm func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time // zero is never
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if t.IsZero() || !d.armed.IsZero() && !t.Before(d.armed) {
		return nil
	}
	d.armed = t
	return d.arm(t)
}

// firedEarly reports whether err is a timeout that is no longer wanted. If so
// the timer has been put right, and the call should be made again.
func (d *deadline) firedEarly(err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && !time.Now().Before(d.wanted) {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.wanted) == nil
}
