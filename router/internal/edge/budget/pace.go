package budget

import "time"

const (
	// grace is how long a client may keep its request waiting before it counts as stalled.
	grace = time.Second

	// A client earns its grace back at leastBytesPerSecond, so one that trickles counts as stalled too.
	leastBytesPerSecond = 64 << 10
)

// pace follows how well a client keeps up. Its clock runs only while the router waits for the client.
type pace struct {
	// since is when the present wait began. It is zero between waits.
	since  time.Time
	credit time.Duration
	// writing says that the client is to read a reply, and not to send a body.
	writing bool
}

func (p *pace) awaited() bool {
	return !p.since.IsZero()
}

func (p *pace) stalled(now time.Time) bool {
	return now.Sub(p.since) > p.credit
}

// AwaitBody says that the request now waits for its client to send. Until Moved it can be cut off.
// It reports false if that has happened already.
func (l *Lease) AwaitBody() bool {
	return l.awaitClient(false)
}

// AwaitReader is AwaitBody for a request that waits for its client to read.
func (l *Lease) AwaitReader() bool {
	return l.awaitClient(true)
}

func (l *Lease) awaitClient(writing bool) bool {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.client.writing = writing
	if !l.client.awaited() {
		l.client.since = time.Now()
	}
	return !l.ended()
}

// Moved ends a wait in which the client sent or read so many bytes. It reports false if the request was cut off.
func (l *Lease) Moved(bytes int) bool {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.client.awaited() {
		left := max(0, l.client.credit-time.Since(l.client.since))
		earned := time.Duration(bytes) * time.Second / leastBytesPerSecond
		l.client.credit = min(grace, left+earned)
		l.client.since = time.Time{}
	}
	return !l.ended()
}

// cutOff ends the lease, and fails the read or write in which its request waits.
// The lock keeps the connection from going on to another request meanwhile.
func (l *Lease) cutOff() {
	l.endTurn()
	l.leave()
	l.budget.metrics.cutOff.Inc()
	// An error means that the connection is closed, which ends the wait as well.
	if l.client.writing {
		_ = l.conn.SetWriteDeadline(time.Now())
	} else {
		_ = l.conn.SetReadDeadline(time.Now())
	}
}
