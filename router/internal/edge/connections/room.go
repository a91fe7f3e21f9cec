package connections

import (
	"errors"
	"time"

	"shortring/internal/bell"
)

// ErrCrowdedOut ends the request whose client has been silent for longest, when too many are only half sent.
var ErrCrowdedOut = errors.New("too many requests are only half sent, and this one had been silent for longest")

// bounds are a pool's limits. Only tests have other values than the default ones.
type bounds struct {
	// parkedBytes is the memory of the connections that the server does not hold.
	parkedBytes int
	// active is how many connections the server may hold. Further requests wait for their turn.
	active int
	// receivingBytes is the memory of the active connections that wait for more of a request, without their bodies.
	receivingBytes int
	// handshakes is how many connections may be setting up TLS. Further ones wait for their turn.
	handshakes int
	// patience is how long a client may be silent, not read, or take over its handshake before it counts as stalled.
	patience time.Duration
	// greetingPatience is the same for its first TLS message, which a browser sends in one go.
	greetingPatience time.Duration
}

// The bound on active connections is well above the sum of all requests that may wait for
// long: about 1,000 half-sent ones, 1,024 in the budget's queue and about 1,000 of visitors.
var defaultBounds = bounds{
	parkedBytes: 64 << 20, active: 4096, receivingBytes: 48 << 20, handshakes: 1024,
	patience: 2 * time.Second, greetingPatience: 100 * time.Millisecond,
}

const (
	// retryInterval is how often a connection that waits for room looks again for one that has stalled.
	retryInterval = 20 * time.Millisecond
	// lastChance is how long a request that has been crowded out may take to read what is already there.
	lastChance = 10 * time.Millisecond

	// maxInTransit bounds the active connections that have yet to begin reading, or have been crowded out and
	// have yet to end. In a rush, thousands would otherwise hold their buffers while they wait for a core.
	maxInTransit = 128
)

// admit returns once there is room for one more connection, and counts it.
func (p *Pool) admit() {
	if p.tryAdmit() {
		return
	}
	p.starved.Add(1)
	defer p.starved.Add(-1)
	for !p.tryAdmit() {
		p.evictHandshake()
		p.evictStalled(func(*conn) bool { return p.open >= p.config.MaxConnections })
		await(p.closedOne)
	}
}

// tryAdmit closes idle connections until there is room for one more, and reports whether that was enough.
func (p *Pool) tryAdmit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed && (p.open >= p.config.MaxConnections || p.parkedBytes >= p.bounds.parkedBytes) {
		if !p.evictParked() {
			return false
		}
	}
	p.open++
	return true
}

// trimParked closes idle connections until they fit their memory again. One may have grown while it was active.
func (p *Pool) trimParked() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.parkedBytes > p.bounds.parkedBytes {
		if !p.evictParked() {
			return
		}
	}
}

// evictParked closes one parked connection, and reports whether there was one to close.
// The lock must be held. It is released meanwhile, since closing waits for the connection's goroutine.
func (p *Pool) evictParked() bool {
	victim := p.longestParked()
	if victim == nil {
		return false
	}
	p.unlist(victim)
	p.open--
	p.parkedBytes -= victim.parkedBytes
	p.metrics.evictedIdle.Inc()

	p.mu.Unlock()
	defer p.mu.Lock()
	_ = victim.socket.Close() // not the TLS stream, whose closing message could block
	return true
}

// longestParked returns the parked connection that is best to close, or nil. A new connection's request is
// probably on its way, so it is spared for a while. The lock must be held.
func (p *Pool) longestParked() *conn {
	if place := p.fresh.Front(); place != nil && now()-connAt(place).since >= p.bounds.patience {
		return connAt(place)
	}
	if place := p.idle.Front(); place != nil {
		return connAt(place)
	}
	return nil
}

// activate returns once the server may hold one more connection, and counts this one as held.
func (p *Pool) activate(c *conn) {
	for !p.tryActivate(c) {
		p.evictStalled(func(c *conn) bool { return c.inTransit || len(p.active) >= p.bounds.active })
		await(p.freedOne)
	}
}

func (p *Pool) tryActivate(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.active) >= p.bounds.active || p.inTransit >= maxInTransit {
		return false
	}
	p.active[c] = struct{}{}
	p.setInTransit(c, true)
	p.parkedBytes -= c.parkedBytes
	c.parkedBytes = 0
	p.noteCrowding()
	return true
}

// deactivate notes that the server has let go of a connection.
func (p *Pool) deactivate(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.active, c)
	p.setInTransit(c, false)
	p.noteCrowding()
	p.freedOne.Ring()
}

// setInTransit notes whether a connection is in transit. The lock must be held.
func (p *Pool) setInTransit(c *conn, inTransit bool) {
	switch {
	case inTransit && !c.inTransit:
		p.inTransit++
	case !inTransit && c.inTransit:
		p.inTransit--
		p.freedOne.Ring()
	}
	c.inTransit = inTransit
}

// noteCrowding leaves a quarter of the server's room to connections that have a request. The lock must be held.
func (p *Pool) noteCrowding() {
	p.crowded.Store(len(p.active) > p.bounds.active*3/4)
}

// evictStalled closes the active connection that has waited longest for its client, if that is past our patience.
// It spares those whose room is not the kind that is short. helps says which are, and is called with the lock held.
func (p *Pool) evictStalled(helps func(*conn) bool) {
	var victim *conn
	oldest := now() - p.bounds.patience
	p.mu.Lock()
	for c := range p.active {
		since := time.Duration(c.socket.blockedSince.Load())
		if since != 0 && since <= oldest && helps(c) {
			victim, oldest = c, since
		}
	}
	p.mu.Unlock()
	if victim != nil && victim.socket.Close() == nil { // the server then fails, and lets go of it
		p.metrics.evictedStalled.Inc()
	}
}

// receive reads more of a request. If too many connections are doing so, the one that has waited longest
// is interrupted, and its call returns ErrCrowdedOut.
func (p *Pool) receive(c *conn, into []byte, bytes int) (int, error) {
	p.beginReceiving(c, bytes)
	n, err := c.stream.Read(into)
	if p.endReceiving(c) {
		return n, err
	}
	c.crowdedOut = true
	if err != nil {
		// On a busy machine the rest may have come long ago, and only this goroutine have been kept waiting.
		c.interruptAt(time.Now().Add(lastChance))
		more, _ := c.stream.Read(into[n:])
		n += more
	}
	if n == 0 {
		return 0, ErrCrowdedOut
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setInTransit(c, false)
	return n, nil // these bytes may complete the request
}

func (p *Pool) beginReceiving(c *conn, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.receivingBytes+bytes > p.bounds.receivingBytes && p.receiving.Len() > 0 {
		victim := connAt(p.receiving.Front())
		p.stopReceiving(victim)
		p.setInTransit(victim, true)
		victim.interruptAt(longAgo)
		p.metrics.evictedStalled.Inc()
	}
	p.setInTransit(c, false)
	c.place, c.receivingBytes = p.receiving.PushBack(c), bytes
	p.receivingBytes += bytes
}

// endReceiving reports false if the connection has been interrupted.
func (p *Pool) endReceiving(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.place == nil {
		return false
	}
	p.stopReceiving(c)
	return true
}

// stopReceiving takes a connection off the list of those that wait for more of a request. The lock must be held.
func (p *Pool) stopReceiving(c *conn) {
	p.receiving.Remove(c.place)
	p.receivingBytes -= c.receivingBytes
	c.place = nil
}

// await returns when the bell rings, or after retryInterval.
func await(rung bell.Bell) {
	select {
	case <-rung:
	case <-time.After(retryInterval):
	}
}
