package connections

import (
	"container/list"
	"crypto/tls"
	"errors"
	"os"
	"time"
)

// park starts a small goroutine that waits for the connection's next request. It is called by a listener's goroutine
// for a new connection, and otherwise by the server when it releases the connection. During a shutdown, park closes a
// connection that has already carried a request.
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
		timeout = p.config.ReadTimeout
	}
	c.interruptAt(time.Now().Add(timeout))
	c.since = now()
	c.parkedBytes = c.bytesWhileParked()
	c.element = p.parkedList(c).PushBack(c)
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

// wake handles a parked connection whose wait has ended. It passes the connection to the server or closes it, unless
// the connection has been evicted meanwhile.
func (p *Pool) wake(c *conn) {
	p.mu.Lock()
	evicted := c.element == nil
	closed := p.closed
	if !evicted {
		p.unlist(c)
	}
	p.mu.Unlock()

	// A new connection that stayed silent until its deadline also goes to the server, which answers it with 408.
	timedOut := errors.Is(c.socket.aheadErr, os.ErrDeadlineExceeded) && !c.used && !closed
	switch {
	case evicted:
	case c.socket.aheadErr == nil || timedOut:
		p.serve(c)
	default:
		p.hangUp(c)
	}
}

// serve passes a connection to the server. If it is a new TLS connection, serve first completes the handshake.
func (p *Pool) serve(c *conn) {
	stream, secure := c.stream.(*tls.Conn)
	if secure && !c.used && p.handshake(c, stream) != nil {
		p.hangUp(c)
		return
	}
	c.busy = c.used && now()-c.since < linger
	p.ready <- c
}

// unlist removes a parked connection from its list, so that it can no longer be evicted. The caller must hold mu.
func (p *Pool) unlist(c *conn) {
	p.parkedList(c).Remove(c.element)
	c.element = nil
}

// hangUp closes a connection and removes it from the pool's counts. The server must not hold the connection, and it
// must be on none of the pool's lists.
func (p *Pool) hangUp(c *conn) {
	_ = c.stream.Close() // An error only means that the client is already gone.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open--
	p.parkedBytes -= c.parkedBytes
	p.connClosed.Ring()
}
