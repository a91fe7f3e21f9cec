package connections

import (
	"crypto/tls"
	"time"
)

// handshake completes TLS on a new connection. The server is not involved, so clients
// that are slow about it keep no request of another connection waiting.
func (p *Pool) handshake(c *conn, stream *tls.Conn) error {
	p.nextHandshake.Lock()
	for !p.tryBeginHandshake(c) {
		p.evictHandshake()
		await(p.shookOne)
	}
	p.nextHandshake.Unlock()

	err := stream.Handshake()

	p.mu.Lock()
	defer p.mu.Unlock()
	c.socket.handshaking = false
	p.endHandshake(c)
	return err
}

func (p *Pool) tryBeginHandshake(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handshakes.Len() >= p.bounds.handshakes {
		return false
	}
	timeout := p.config.FirstByteTimeout
	if p.closed {
		timeout = shutdownGrace
	}
	_ = c.socket.SetDeadline(time.Now().Add(timeout)) // if the socket is closed, the handshake fails
	c.since = now()
	c.place = p.handshakes.PushBack(c)
	return true
}

// endHandshake gives a handshake's place to the next. It may be called twice. The lock must be held.
func (p *Pool) endHandshake(c *conn) {
	if c.place != nil {
		p.handshakes.Remove(c.place)
		c.place = nil
		p.shookOne.Ring()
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
		_ = victim.socket.Close() // its handshake then fails, and its goroutine gives back its room
		p.metrics.evictedStalled.Inc()
	}
}

// stalledHandshake returns nil if all are making progress. The lock must be held.
func (p *Pool) stalledHandshake() *conn {
	for place := p.handshakes.Front(); place != nil; place = place.Next() {
		c := connAt(place)
		patience := p.bounds.greetingPatience
		if c.socket.answered.Load() {
			patience = p.bounds.patience
		}
		if c.socket.blockedSince.Load() != 0 && now()-c.since >= patience {
			return c
		}
	}
	return nil
}
