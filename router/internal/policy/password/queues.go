package password

import (
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxInQueue limits the tries that wait in one visitor's queue.
	maxInQueue = 128
	// maxInAllQueues limits the tries that wait in all queues together.
	maxInAllQueues = 256
)

// Visitor identifies one visitor who tries the password of one link, as far as visitors can be told apart.
type Visitor struct {
	Link             string
	Address, Claimed netip.Addr
	// Agent is a digest of the User-Agent.
	Agent [sha256.Size]byte
}

// Lines keeps a queue for each Visitor, so that one visitor's tries at a link are checked one at a time. The rate
// limits count a try as wrong while it is being checked, so without the queue a double click with the right password
// could be refused. The zero value is ready for use.
type Lines struct {
	mu      sync.Mutex
	queues  map[Visitor]*queue
	waiting int
}

type queue struct {
	// turn holds a value while a try is being checked.
	turn chan struct{}
	// members counts the try that is being checked and the tries that wait.
	members int
}

// Enter waits until the trier's earlier tries have finished. The caller must call leave when its own try has finished.
// Enter returns ErrBusy if too many tries are waiting, or if the timeout passes.
func (l *Lines) Enter(trier Visitor, timeout time.Duration) (leave func(), err error) {
	joined := l.join(trier)
	if joined == nil {
		return nil, ErrBusy
	}
	select {
	case joined.turn <- struct{}{}:
		return func() {
			<-joined.turn
			l.quit(trier)
		}, nil
	case <-time.After(timeout):
		l.quit(trier)
		return nil, ErrBusy
	}
}

// join adds a try to the trier's queue and returns the queue, or nil if too many tries are waiting. A try that does not
// have to wait is always added.
func (l *Lines) join(trier Visitor) *queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	joined := l.queues[trier]
	switch {
	case joined == nil:
		if l.queues == nil {
			l.queues = map[Visitor]*queue{}
		}
		joined = &queue{turn: make(chan struct{}, 1)}
		l.queues[trier] = joined
	case joined.members > maxInQueue || l.waiting >= maxInAllQueues:
		return nil
	default:
		l.waiting++
	}
	joined.members++
	return joined
}

// quit removes a try from the trier's queue, and deletes the queue if it is then empty.
func (l *Lines) quit(trier Visitor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.queues[trier]
	left.members--
	if left.members == 0 {
		delete(l.queues, trier)
	} else {
		l.waiting--
	}
}
