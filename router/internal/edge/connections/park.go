package connections

import (
	"container/list"
	"crypto/tls"
	"errors"
	"os"
	"time"
)

// park has a small goroutine wait for the connection's next request. The caller is a listener's goroutine
// if the connection is new, and otherwise the server, which has let go of it.
func (p *Pool) park(c *conn) {
	p.mu.Lock()
	if p.closed && c.used {
		p.mu.Unlock()
		p.hangUp(c)
		return
	}
	defer p.mu.Unlock()
	timeout := p.config.IdleTimeout
	switch {
	case p.closed:
		timeout = shutdownGrace
	case !c.used:
		timeout = p.config.FirstByteTimeout
	}
	c.interruptAt(time.Now().Add(timeout))
	c.since, c.parkedBytes = now(), c.bytesWhileParked()
	c.place = p.parkedList(c).PushBack(c)
	p.parkedBytes += c.parkedBytes
	p.workers.Add(1)
	go p.awaitRequest(c)
}

func (p *Pool) parkedList(c *conn) *list.List {
	if c.used {
		return &p.idle
	}
	return &p.fresh
}

// awaitRequest passes a parked connection to the server when its next byte comes, and closes it if none does.
func (p *Pool) awaitRequest(c *conn) {
	defer p.workers.Done()
	c.socket.readAhead()
	p.wake(c)
}

func (p *Pool) wake(c *conn) {
	p.mu.Lock()
	evicted, closed := c.place == nil, p.closed
	if !evicted {
		p.unlist(c)
	}
	p.mu.Unlock()

	// The server answers a new connection that stayed silent with 408.
	timedOut := errors.Is(c.socket.aheadErr, os.ErrDeadlineExceeded) && !c.used && !closed
	switch {
	case evicted:
	case c.socket.aheadErr == nil || timedOut:
		p.serve(c)
	default:
		p.hangUp(c)
	}
}

// serve passes a connection to the server, after the handshake if it is a new one with TLS.
func (p *Pool) serve(c *conn) {
	stream, secure := c.stream.(*tls.Conn)
	if secure && !c.used && p.handshake(c, stream) != nil {
		p.hangUp(c)
		return
	}
	c.busy = c.used && now()-c.since < Linger
	p.ready <- c
}

// unlist takes a parked connection off its list, so that it is not closed to make room. The lock must be held.
func (p *Pool) unlist(c *conn) {
	p.parkedList(c).Remove(c.place)
	c.place = nil
}

// hangUp closes a connection that neither the server nor a list holds.
func (p *Pool) hangUp(c *conn) {
	_ = c.stream.Close() // the client may be gone
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open--
	p.parkedBytes -= c.parkedBytes
	p.closedOne.Ring()
}
