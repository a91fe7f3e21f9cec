package connections

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

const (
	// MaxHeaderBytes is the size of the read buffer that the server gives each connection, and so limits a request's
	// headers.
	MaxHeaderBytes = 32 << 10

	// activeBytes estimates the memory of a connection that the server holds: its read buffer, goroutine and request.
	activeBytes = MaxHeaderBytes + 12<<10
)

// activeConn is the net.Conn that the server sees while it holds a connection. To take an idle connection back from the
// server, activeConn returns io.EOF as if the client had hung up. When the server then calls Close, activeConn parks
// the connection instead of closing it.
type activeConn struct {
	net.Conn
	pool *Pool
	conn *conn
	// peer is the client's address. A counted click would otherwise fetch it through every layer of the connection.
	peer netip.Addr

	// betweenRequests is true if the server has answered every request that it has read.
	betweenRequests bool
	// received counts the bytes that have been read of the current request.
	received int
	// If parking is set, Close parks the connection. If draining is set, Close discards the client's remaining input
	// before it closes the socket.
	parking, draining, closed atomic.Bool
}

// activeTLSConn is an activeConn with the two methods by which the server recognises a TLS connection.
type activeTLSConn struct {
	*activeConn
	stream *tls.Conn
}

func newActiveConn(pool *Pool, c *conn) net.Conn {
	active := &activeConn{Conn: c.stream, pool: pool, conn: c}
	remote, _ := c.stream.RemoteAddr().(*net.TCPAddr)
	active.peer = remote.AddrPort().Addr()
	active.beginRequest()
	if stream, ok := c.stream.(*tls.Conn); ok {
		return &activeTLSConn{activeConn: active, stream: stream}
	}
	return active
}

// NoteState is the server's ConnState hook. It tells a pool's connection whether the server is between requests.
func NoteState(from net.Conn, state fasthttp.ConnState) {
	c := activeOf(from)
	if c == nil {
		return
	}
	switch {
	case state == fasthttp.StateIdle:
		c.conn.socket.reads.after(linger)
	case state == fasthttp.StateActive && c.betweenRequests:
		c.beginRequest()
	}
	c.betweenRequests = state == fasthttp.StateIdle
}

// beginRequest gives a request its timeouts, in place of any deadline that the previous request has left.
func (a *activeConn) beginRequest() {
	a.conn.socket.reads.after(a.pool.config.ReadTimeout)
	a.conn.socket.writes.after(a.pool.config.WriteTimeout)
}

// PeerOf returns the address at the other end of a request's connection.
func PeerOf(request *fasthttp.RequestCtx) netip.Addr {
	c := activeOf(request.Conn())
	if c != nil {
		return c.peer
	}
	remote, _ := request.RemoteAddr().(*net.TCPAddr)
	return remote.AddrPort().Addr()
}

// activeOf returns the activeConn behind a net.Conn, or nil if the connection is not from a pool.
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
		a.received = 0
		a.conn.crowdedOut = false
		n, err = a.readNextRequest(into)
	case a.conn.crowdedOut:
		return 0, ErrCrowdedOut
	default:
		// Count the headers twice, because the server makes two copies of the headers that it has parsed.
		memory := a.conn.bytesWhileParked() + activeBytes + 2*min(a.received, MaxHeaderBytes)
		n, err = a.pool.receive(a.conn, into, memory)
	}
	a.received += n
	return n, err
}

// readNextRequest reads the start of the next request. It waits for up to linger if the connection is busy and the
// server has room to spare, and otherwise does not wait. If nothing arrives, it marks the connection for parking and
// returns io.EOF.
func (a *activeConn) readNextRequest(into []byte) (int, error) {
	if !a.conn.busy || a.pool.nearlyFull.Load() {
		// With an expired deadline, the read returns only data that TLS has already taken from the socket.
		a.conn.interruptAt(longAgo)
	}
	n, err := a.Conn.Read(into)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		a.parking.Store(true)
		return 0, io.EOF
	}
	return n, err
}

// Close takes the connection back from the server, and parks, drains or closes it. It may be called more than once, and
// from any goroutine.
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

// Handshake returns at once, because the pool has already completed the handshake.
func (a *activeTLSConn) Handshake() error {
	return a.stream.Handshake()
}

// ConnectionState returns the state of the TLS connection.
func (a *activeTLSConn) ConnectionState() tls.ConnectionState {
	return a.stream.ConnectionState()
}
