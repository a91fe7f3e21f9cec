package connections

import (
	"sync"
	"time"
)

// slack is how much later than asked a timeout may end. It lets a busy connection use one setting of the runtime's
// timer for many requests.
const slack = 50 * time.Millisecond

// deadline is the deadline of one direction of a socket. It is either a fixed time, or a timeout that starts when the
// socket is used. Most requests arrive in one read, and so never start the timeout for the rest of a request.
type deadline struct {
	// arm sets the socket's own deadline.
	arm func(time.Time) error
	// eachCall is true if every read or write gets the whole timeout. Otherwise all of them share it.
	eachCall bool

	mu sync.Mutex
	// timeout starts at the next read or write, unless it is 0.
	timeout time.Duration
	// armed is the value of now at which the last timeout ends. It is 0 if a fixed time has been set since.
	armed time.Duration
}

// after replaces the deadline with a timeout, which starts at the next read or write.
func (d *deadline) after(timeout time.Duration) {
	d.mu.Lock()
	d.timeout = timeout
	d.mu.Unlock()
}

// at replaces the deadline with a fixed time, as net.Conn's methods do. It may be called from any goroutine.
func (d *deadline) at(fixed time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timeout = 0
	d.armed = 0
	return d.arm(fixed)
}

// start must be called before each read or write, with the value of now.
func (d *deadline) start(began time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timeout == 0 {
		return
	}
	wanted := began + d.timeout
	if !d.eachCall {
		d.timeout = 0
	}
	if d.armed < wanted || d.armed > wanted+slack {
		d.armed = wanted + slack
		// This fails only if the socket is closed, and then the read or write fails too.
		_ = d.arm(started.Add(d.armed))
	}
}
