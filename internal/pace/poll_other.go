//go:build !linux

package pace

import "time"

// pollSleep is long enough that the runtime usually runs out of other work, and polls the network, before it ends.
const pollSleep = 100 * time.Microsecond

// Poll lets a goroutine wait while the runtime polls the network. Only Linux has a way to wait for exactly that, so
// other systems sleep for a moment.
type Poll struct{}

// NewPoll returns a Poll.
func NewPoll() (*Poll, error) {
	return &Poll{}, nil
}

// Wait sleeps for a moment.
func (*Poll) Wait() {
	time.Sleep(pollSleep)
}
