package fastconn

import (
	"errors"
	"os"
	"sync"
	"time"
)

// deadline avoids resetting the runtime's timer when a deadline only moves later, as it does with every request. The
// timer is never set later than the wanted time, so no timeout is missed. If the timer fires early, it is set again.
type deadline struct {
	// arm sets the runtime's timer.
	arm func(time.Time) error

	mu sync.Mutex
	// wanted is the deadline that the caller last set, and armed is the time that the timer is set to. The zero time
	// means no deadline.
	wanted, armed time.Time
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

// firedEarly reports whether err is a timeout that came before the wanted deadline. If so, firedEarly has set the timer
// to the wanted deadline, and the caller should repeat its read or write.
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
