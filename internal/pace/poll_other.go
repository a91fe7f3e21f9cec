//go:build !linux

package pace

import "time"

// pollSleep is long enough that the runtime usually runs out of other work, and polls the network, before it ends.
const pollSleep = 100 * time.Microsecond

// poller lets a goroutine wait while the runtime polls the network. Only Linux has a way to wait for exactly that, so
// other systems sleep for a moment.
type poller struct{}

// newPoller returns a poller.
func newPoller() (*poller, error) {
	return &poller{}, nil
}

// wait sleeps for a moment.
func (*poller) wait() {
	time.Sleep(pollSleep)
}
