package connections

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

const (
	// MaxHeaderBytes is the size of the buffer that the server gives each connection.
	MaxHeaderBytes = 32 << 10

	// activeBytes is that buffer, and about what the server's goroutine and request take.
	activeBytes = MaxHeaderBytes + 12<<10
)

// activeConn is a connection while the server holds it. To take an idle one back, it tells the server
// that the client has hung up, and then treats the server's Close as the signal to park it.
type activeConn struct {
	net.Conn
	pool *Pool
	conn *conn

	// betweenRequests says that the server has answered all that it has read.
	betweenRequests bool
	// received counts the bytes of the present request.
	received int
	// parking and draining say what Close does in place of closing at once.
	parking, draining, closed atomic.Bool
}

// activeTLSConn has the methods by which the server knows TLS.
type activeTLSConn struct {
	*activeConn
	stream *tls.Conn
}

func newActiveConn(pool *Pool, c *conn) net.Conn {
	active := &activeConn{Conn: c.stream, pool: pool, conn: c}
	if stream, secure := c.stream.(*tls.Conn); secure {
		return &activeTLSConn{activeConn: active, stream: stream}
	}
	return active
}

// NoteState tells a connection from a pool whether the server is between requests.
func NoteState(from net.Conn, state fasthttp.ConnState) {
	if c := activeOf(from); c != nil {
		c.betweenRequests = state == fasthttp.StateIdle
	}
}

// activeOf returns nil for a connection that is not from a pool.
func activeOf(from net.Conn) *activeConn {
	switch c := from.(type) {
	case *activeConn:
		return c
	case *activeTLSConn:
		return c.activeConn
	}
	return nil
}

func (a *activeConn) Read(into []byte) (n int, err error) {
	switch {
	case a.betweenRequests:
		a.received, a.conn.crowdedOut = 0, false
		n, err = a.readNextRequest(into)
	case a.conn.crowdedOut:
		return 0, ErrCrowdedOut
	default:
		// The server makes two copies of the headers that it has parsed.
		n, err = a.pool.receive(a.conn, into, a.conn.bytesWhileParked()+activeBytes+2*min(a.received, MaxHeaderBytes))
	}
	a.received += n
	return n, err
}

// readNextRequest returns io.EOF if no request comes soon, and has the connection parked.
func (a *activeConn) readNextRequest(into []byte) (int, error) {
	if !a.conn.busy || a.pool.crowded.Load() {
		a.conn.interruptAt(longAgo) // the read then returns only what TLS has already taken from the socket
	}
	n, err := a.Conn.Read(into)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		a.parking.Store(true)
		return 0, io.EOF
	}
	return n, err
}

// Close may be called more than once, and from any goroutine.
func (a *activeConn) Close() error {
	if a.closed.Swap(true) {
		return net.ErrClosed
	}
	a.pool.deactivate(a.conn)
	switch {
	case a.parking.Load():
		a.conn.used = true
		a.pool.park(a.conn)
		a.pool.trimParked()
	case a.draining.Load():
		go a.pool.drainAndHangUp(a.conn)
	default:
		a.pool.hangUp(a.conn)
	}
	return nil
}

// Handshake has nothing left to do, since the pool has completed it.
func (a *activeTLSConn) Handshake() error {
	return a.stream.Handshake()
}

// ConnectionState returns that of the TLS stream.
func (a *activeTLSConn) ConnectionState() tls.ConnectionState {
	return a.stream.ConnectionState()
}
