package fastconn

import (
	"sync"

	"shortring/internal/pace"
)

// pollWaiter blocks any number of goroutines until the runtime next polls the network, which it does when it has
// nothing else to run.
//
// Calling runtime.Gosched would be simpler, but goroutines that only yield keep the run queue full. The runtime then
// polls only every 10 ms, and connections that really wait for the network starve.
type pollWaiter struct {
	poll *pace.Poll

	mu     sync.Mutex
	polled sync.Cond
	// polling is true while a goroutine waits on poll. Other goroutines then wait on polled.
	polling bool
}

func newPollWaiter() (*pollWaiter, error) {
	poll, err := pace.NewPoll()
	if err != nil {
		return nil, err
	}
	w := &pollWaiter{poll: poll}
	w.polled.L = &w.mu
	return w, nil
}

// wait returns after the runtime's next network poll. The first goroutine to arrive waits for the poll, and then wakes
// all those that arrived after it.
func (w *pollWaiter) wait() {
	w.mu.Lock()
	if w.polling {
		w.polled.Wait()
		w.mu.Unlock()
		return
	}
	w.polling = true
	w.mu.Unlock()

	w.poll.Wait()

	w.mu.Lock()
	w.polling = false
	w.polled.Broadcast()
	w.mu.Unlock()
}

func (w *pollWaiter) close() error {
	return w.poll.Close()
}
