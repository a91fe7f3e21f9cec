package budget

import "time"

const (
	// grace is how long a client may keep its request waiting before it counts as stalled.
	grace = time.Second

	// A client regains one second of grace for every leastBytesPerSecond bytes that it transfers. A client that is
	// slower than this rate therefore ends up counting as stalled too.
	leastBytesPerSecond = 64 << 10
)

// clientProgress tracks whether a client sends or reads fast enough. Only the time during which the router waits for
// the client counts.
type clientProgress struct {
	// since is when the current wait began. It is zero between waits.
	since time.Time
	// credit is how long the current wait may last before the client counts as stalled. It is at most grace.
	credit time.Duration
	// writing is true if the router waits for the client to read a reply, and false if it waits for the client to send
	// a body.
	writing bool
}

// awaited reports whether the router is waiting for the client now.
func (p *clientProgress) awaited() bool {
	return !p.since.IsZero()
}

func (p *clientProgress) stalled(now time.Time) bool {
	return now.Sub(p.since) > p.credit
}

// AwaitBody records that the request is now waiting for its client to send data. Until the next call of Moved, the
// request can be cut off to free memory. AwaitBody returns false if the request has already been cut off.
func (l *Lease) AwaitBody() bool {
	return l.awaitClient(false)
}

// AwaitReader is like AwaitBody, for a request that is waiting for its client to read the reply.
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

// Moved records the end of a wait, during which the client sent or read the given number of bytes. It returns false if
// the request has been cut off.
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

// cutOff ends the lease, and makes the read or write in which its request is waiting fail. The caller must hold the
// budget's lock, which keeps the connection from moving on to another request meanwhile.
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
