package connections

import (
	"io"
	"net"
	"time"
)

const (
	// drainTimeout is how long the rest of a refused request is read and thrown away.
	drainTimeout = 5 * time.Second
	// maxDraining limits how many connections are drained at a time. Further connections are closed at once.
	maxDraining = 64
)

// DrainBeforeClose makes the connection read and discard the client's remaining input before it closes. Call it when
// refusing a request that the client is still sending. Closing a socket that has unread bytes resets the connection,
// and the client might then never see the refusal.
func DrainBeforeClose(from net.Conn) {
	c := activeOf(from)
	if c != nil {
		c.draining.Store(true)
	}
}

// drainAndHangUp discards input until the client closes the connection or drainTimeout passes, and then closes the
// connection.
func (p *Pool) drainAndHangUp(c *conn) {
	if p.draining.Add(1) <= maxDraining {
		if tcp, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok {
			// Close the sending side, so that a client that reads until EOF does not wait for the drain.
			_ = tcp.CloseWrite()
		}
		c.interruptAt(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, &c.socket) // The connection is closed next, whatever the error.
	}
	p.draining.Add(-1)
	p.hangUp(c)
}
