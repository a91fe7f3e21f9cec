package connections

import (
	"errors"
	"time"

	"shortring/internal/bell"
)

// ErrCrowdedOut is the read error of a request that the pool has stopped waiting for. When partly received requests
// take too much memory, the pool ends the request whose client has been silent longest.
var ErrCrowdedOut = errors.New("too many requests are only half sent, and this one had been silent for longest")

// bounds holds a pool's limits. Only tests use values other than defaultBounds.
type bounds struct {
	// parkedBytes limits the memory of the connections that the server does not hold.
	parkedBytes int
	// active is how many connections the server may hold. Further requests wait for their turn.
	active int
	// receivingBytes limits the memory of the active connections that wait for more of a request. It does not include
	// request bodies.
	receivingBytes int
	// handshakes is how many connections may be setting up TLS. Further ones wait for their turn.
	handshakes int
	// stallTimeout is how long a client may stay silent, fail to read, or spend on its handshake before it counts as
	// stalled.
	stallTimeout time.Duration
	// helloTimeout replaces stallTimeout until the client's first TLS message has been answered. It is shorter because
	// a browser sends that message all at once.
	helloTimeout time.Duration
}

// defaultBounds allows far more active connections than there can be requests that wait for a long time. Those are
// about 1,000 partly received requests, 1,024 requests in the budget's queue, and about 1,000 requests of visitors.
var defaultBounds = bounds{
	parkedBytes: 64 << 20, active: 4096, receivingBytes: 48 << 20, handshakes: 1024,
	stallTimeout: 2 * time.Second, helloTimeout: 100 * time.Millisecond,
}

const (
	// retryInterval is how often a connection that waits for room checks again for a stalled connection to evict.
	retryInterval = 20 * time.Millisecond
	// finalReadTimeout is how long a request that has been crowded out gets to read the bytes that have already
	// arrived.
	finalReadTimeout = 10 * time.Millisecond

	// maxInTransit limits the active connections that are in transit: those that have not yet begun to read their
	// request, and those that have been crowded out but not yet closed. Without this limit, a burst could leave
	// thousands of connections holding their buffers while they wait for a core.
	maxInTransit = 128
)

// admit waits until there is room for one more open connection, and counts that connection. While it waits, it evicts
// idle and stalled connections.
func (p *Pool) admit() {
	if p.tryAdmit() {
		return
	}
	p.waitingListeners.Add(1)
	defer p.waitingListeners.Add(-1)
	for !p.tryAdmit() {
		p.evictHandshake()
		p.evictStalled(func(*conn) bool { return p.open >= p.config.MaxConnections })
		await(p.connClosed)
	}
}

// tryAdmit evicts parked connections until there is room for one more connection, and then counts that connection. It
// returns false if it cannot make enough room.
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

// trimParked evicts parked connections until they are within their memory limit again. A connection's TLS buffers may
// have grown while it was active.
func (p *Pool) trimParked() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.parkedBytes > p.bounds.parkedBytes {
		if !p.evictParked() {
			return
		}
	}
}

// evictParked closes one parked connection, and reports whether there was one to close. The caller must hold mu.
// evictParked releases mu while it closes the socket, because closing waits for the connection's goroutine.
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
	// Close the socket and not the TLS stream, because sending TLS's closing message could block.
	_ = victim.socket.Close()
	return true
}

// longestParked returns the parked connection to evict first, or nil. That is the oldest new connection if it has been
// silent for stallTimeout, and otherwise the connection that has been idle longest. Younger new connections are spared
// because their request is probably on its way. The caller must hold mu.
func (p *Pool) longestParked() *conn {
	element := p.fresh.Front()
	if element != nil && now()-connAt(element).since >= p.bounds.stallTimeout {
		return connAt(element)
	}
	element = p.idle.Front()
	if element != nil {
		return connAt(element)
	}
	return nil
}

// activate waits until the server may hold one more connection, and then counts c as active.
func (p *Pool) activate(c *conn) {
	for !p.tryActivate(c) {
		p.evictStalled(func(c *conn) bool { return c.inTransit || len(p.active) >= p.bounds.active })
		await(p.activeFreed)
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
	p.updateNearlyFull()
	return true
}

// deactivate records that the server has released a connection.
func (p *Pool) deactivate(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.active, c)
	p.setInTransit(c, false)
	p.updateNearlyFull()
	p.activeFreed.Ring()
}

// setInTransit records whether a connection is in transit, and keeps the pool's count in step. The caller must hold mu.
func (p *Pool) setInTransit(c *conn, inTransit bool) {
	switch {
	case inTransit && !c.inTransit:
		p.inTransit++
	case !inTransit && c.inTransit:
		p.inTransit--
		p.activeFreed.Ring()
	}
	c.inTransit = inTransit
}

// updateNearlyFull sets nearlyFull if more than three quarters of the allowed active connections are in use. That
// reserves the last quarter for connections that have a request. The caller must hold mu.
func (p *Pool) updateNearlyFull() {
	p.nearlyFull.Store(len(p.active) > p.bounds.active*3/4)
}

// evictStalled closes the active connection that has waited longest for its client, if that wait has reached
// stallTimeout. It considers only connections for which helps returns true, meaning that closing them would relieve the
// limit that the caller has run into. helps is called with mu held.
func (p *Pool) evictStalled(helps func(*conn) bool) {
	var victim *conn
	oldest := now() - p.bounds.stallTimeout
	p.mu.Lock()
	for c := range p.active {
		since := time.Duration(c.socket.blockedSince.Load())
		if since != 0 && since <= oldest && helps(c) {
			victim = c
			oldest = since
		}
	}
	p.mu.Unlock()
	// Closing the socket makes the server's read or write fail, and the server then releases the connection.
	if victim != nil && victim.socket.Close() == nil {
		p.metrics.evictedStalled.Inc()
	}
}

// receive reads more of a request. bytes is the memory that the connection holds while it waits. If waiting connections
// hold too much memory in all, receive interrupts those that have waited longest. An interrupted call returns
// ErrCrowdedOut, unless some bytes had already arrived.
func (p *Pool) receive(c *conn, into []byte, bytes int) (int, error) {
	p.beginReceiving(c, bytes)
	n, err := c.stream.Read(into)
	if p.endReceiving(c) {
		return n, err
	}
	c.crowdedOut = true
	if err != nil {
		// Try one more read. On a busy machine the data may have arrived long ago, while this goroutine waited for a
		// core.
		c.interruptAt(time.Now().Add(finalReadTimeout))
		more, _ := c.stream.Read(into[n:])
		n += more
	}
	if n == 0 {
		return 0, ErrCrowdedOut
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setInTransit(c, false)
	return n, nil // These bytes may complete the request.
}

// beginReceiving adds the connection to the receiving list. To stay within the memory limit, it first interrupts the
// connections that have been on the list longest.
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
	c.element = p.receiving.PushBack(c)
	c.receivingBytes = bytes
	p.receivingBytes += bytes
}

// endReceiving removes the connection from the receiving list. It returns false if the connection was interrupted,
// which has already removed it.
func (p *Pool) endReceiving(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.element == nil {
		return false
	}
	p.stopReceiving(c)
	return true
}

// stopReceiving removes a connection from the receiving list, and subtracts its memory. The caller must hold mu.
func (p *Pool) stopReceiving(c *conn) {
	p.receiving.Remove(c.element)
	p.receivingBytes -= c.receivingBytes
	c.element = nil
}

// await returns when the bell rings, or after retryInterval.
func await(signal bell.Bell) {
	select {
	case <-signal:
	case <-time.After(retryInterval):
	}
}
