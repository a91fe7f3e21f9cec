package connections

import (
	"crypto/tls"
	"time"
)

// handshake completes the TLS handshake of a new connection, first waiting if too many handshakes are in progress. It
// runs outside the server, so that slow handshakes do not delay the requests of other connections.
func (p *Pool) handshake(c *conn, stream *tls.Conn) error {
	p.nextHandshake.Lock()
	for !p.tryBeginHandshake(c) {
		p.evictHandshake()
		await(p.handshakeEnded)
	}
	p.nextHandshake.Unlock()

	err := stream.Handshake()

	p.mu.Lock()
	defer p.mu.Unlock()
	c.socket.handshaking = false
	p.endHandshake(c)
	return err
}

// tryBeginHandshake adds the connection to the list of handshakes, and sets its deadline. It returns false if the list
// is full.
func (p *Pool) tryBeginHandshake(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handshakes.Len() >= p.bounds.handshakes {
		return false
	}
	timeout := p.config.ReadTimeout
	if p.closed {
		timeout = shutdownGrace
	}
	// This fails only if the socket is closed, and then the handshake fails too.
	_ = c.socket.SetDeadline(time.Now().Add(timeout))
	c.since = now()
	c.element = p.handshakes.PushBack(c)
	return true
}

// endHandshake removes the connection from the list of handshakes, and wakes a connection that waits to begin its own.
// A second call does nothing. The caller must hold mu.
func (p *Pool) endHandshake(c *conn) {
	if c.element != nil {
		p.handshakes.Remove(c.element)
		c.element = nil
		p.handshakeEnded.Ring()
	}
}

// evictHandshake closes the oldest connection whose handshake has stalled, if there is one.
func (p *Pool) evictHandshake() {
	p.mu.Lock()
	victim := p.stalledHandshake()
	if victim != nil {
		p.endHandshake(victim)
	}
	p.mu.Unlock()
	if victim != nil {
		// The victim's handshake then fails, and its goroutine removes the connection from the pool's counts.
		_ = victim.socket.Close()
		p.metrics.evictedStalled.Inc()
	}
}

// stalledHandshake returns the oldest connection whose handshake has passed its timeout and is waiting for the client,
// or nil if there is none. The caller must hold mu.
func (p *Pool) stalledHandshake() *conn {
	for element := p.handshakes.Front(); element != nil; element = element.Next() {
		c := connAt(element)
		timeout := p.bounds.helloTimeout
		if c.socket.answered.Load() {
			timeout = p.bounds.stallTimeout
		}
		if c.socket.blockedSince.Load() != 0 && now()-c.since >= timeout {
			return c
		}
	}
	return nil
}
