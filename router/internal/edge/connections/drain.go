package connections

import (
	"io"
	"net"
	"time"
)

const (
	// drainTimeout is how long the rest of a refused request is read and thrown away.
	drainTimeout = 5 * time.Second
	// maxDraining bounds the connections on which that is done. Any more are closed at once.
	maxDraining = 64
)

// DrainBeforeClose is for a connection whose request is refused while the client is still sending it.
// Closing a socket with unread bytes resets it, and the client might then never see the refusal.
func DrainBeforeClose(from net.Conn) {
	if c := activeOf(from); c != nil {
		c.draining.Store(true)
	}
}

// drainAndHangUp reads until the client closes the connection, or for drainTimeout.
func (p *Pool) drainAndHangUp(c *conn) {
	if p.draining.Add(1) <= maxDraining {
		if tcp, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok {
			_ = tcp.CloseWrite() // so that a client which reads to the end does not wait for us
		}
		c.interruptAt(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, &c.socket) // the connection is closed however this ends
	}
	p.draining.Add(-1)
	p.hangUp(c)
}
