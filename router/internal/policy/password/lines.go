package password

import (
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxInLine bounds the tries that wait behind one visitor's, and maxInAllLines those of all visitors.
	maxInLine     = 128
	maxInAllLines = 256
)

// Trier is one visitor at one link, as far as visitors can be told apart.
type Trier struct {
	Link             string
	Address, Claimed netip.Addr
	// Agent is a digest of the User-Agent.
	Agent [sha256.Size]byte
}

// Lines has each visitor's tries at a link judged one after another. A try counts as wrong while it is being
// checked, so without this a double click on the right password could be refused. The zero value is ready for use.
type Lines struct {
	mu      sync.Mutex
	lines   map[Trier]*line
	waiting int
}

type line struct {
	// turn is full while a try is being judged.
	turn chan struct{}
	// members counts that try, and those that wait.
	members int
}

// Enter waits until the trier's earlier tries have left. It fails with ErrBusy if too many wait, or if the wait is too long.
func (l *Lines) Enter(trier Trier, patience time.Duration) (leave func(), err error) {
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
	case <-time.After(patience):
		l.quit(trier)
		return nil, ErrBusy
	}
}

// join returns nil if there is no room. There is always room for a try that need not wait.
func (l *Lines) join(trier Trier) *line {
	l.mu.Lock()
	defer l.mu.Unlock()
	joined := l.lines[trier]
	switch {
	case joined == nil:
		if l.lines == nil {
			l.lines = map[Trier]*line{}
		}
		joined = &line{turn: make(chan struct{}, 1)}
		l.lines[trier] = joined
	case joined.members > maxInLine || l.waiting >= maxInAllLines:
		return nil
	default:
		l.waiting++
	}
	joined.members++
	return joined
}

func (l *Lines) quit(trier Trier) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.lines[trier]
	left.members--
	if left.members == 0 {
		delete(l.lines, trier)
	} else {
		l.waiting--
	}
}
