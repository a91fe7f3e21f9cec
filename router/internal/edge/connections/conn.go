package connections

import (
	"container/list"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

const (
	// plainBytes and tlsBytes estimate the memory of a parked connection without and with TLS. BenchmarkIdleConnection
	// measures it.
	plainBytes = 4 << 10
	tlsBytes   = 8 << 10

	// maxTLSBufferBytes is the largest that the buffers in which crypto/tls keeps a client's data become.
	maxTLSBufferBytes = 40 << 10

	// maxHandshakeBytes limits what a client may send during the TLS handshake. It is several times what a browser
	// sends. Without it, crypto/tls would accept 64 KiB, and keep a buffer of that size.
	maxHandshakeBytes = 16 << 10
)

var errLongHandshake = errors.New("the TLS handshake is too long")

// longAgo is a deadline that ends a read at once.
var longAgo = time.Unix(1, 0)

var started = time.Now()

// now returns the time since the process started, by the monotonic clock.
func now() time.Duration {
	return time.Since(started)
}

// conn is the pool's state for one connection. It lasts as long as the connection, whether that is parked or held by
// the server.
type conn struct {
	socket socket
	// stream carries HTTP. It is the socket itself, or TLS over it.
	stream net.Conn
	// used is true once the connection has carried a request.
	used bool
	// busy is true if the last request arrived within linger of the connection being parked. Another request is then
	// likely to follow soon, so the connection is worth leaving with the server.
	busy bool
	// crowdedOut is true if the pool has stopped waiting for the rest of the current request. See ErrCrowdedOut.
	crowdedOut bool

	// The pool's lock guards the remaining fields. element is the connection's entry in one of the pool's lists, or
	// nil.
	element *list.Element
	// since is the value of now when the connection was parked, or began its handshake.
	since                       time.Duration
	parkedBytes, receivingBytes int
	inTransit                   bool
}

func newConn(accepted net.Conn, settings *tls.Config) *conn {
	c := &conn{}
	c.socket.Conn = accepted
	c.socket.reads.arm = accepted.SetReadDeadline
	c.socket.writes.arm = accepted.SetWriteDeadline
	c.socket.writes.eachCall = true
	c.stream = &c.socket
	if settings != nil {
		c.socket.handshaking = true
		c.stream = tls.Server(&c.socket, settings)
	}
	return c
}

// bytesWhileParked estimates the memory that the connection holds apart from the server's buffers.
func (c *conn) bytesWhileParked() int {
	if _, ok := c.stream.(*tls.Conn); ok {
		return tlsBytes + min(2*c.socket.received, maxTLSBufferBytes)
	}
	return plainBytes
}

// interruptAt makes the current read, or the next one, fail at the given time.
func (c *conn) interruptAt(deadline time.Time) {
	// This fails only if the socket is closed, and then its reads have ended anyway.
	_ = c.socket.SetReadDeadline(deadline)
}

// socket wraps the TCP connection, underneath any TLS. It records when it is waiting for the client, and starts the
// timeouts.
type socket struct {
	net.Conn
	reads, writes deadline
	// blockedSince is the value of now when the current read or write began. It is 0 if none is in progress.
	blockedSince atomic.Int64
	received     int
	// handshaking is true until TLS is set up. answered is true once the router has replied to the client's first
	// handshake message.
	handshaking bool
	answered    atomic.Bool

	// While hasAhead is true, ahead holds the byte that readAhead has read and Read has not yet returned. aheadErr is
	// the error of readAhead, if any.
	ahead    [1]byte
	hasAhead bool
	aheadErr error
}

// readAhead waits for one byte, and keeps it for the next Read.
func (s *socket) readAhead() {
	var n int
	n, s.aheadErr = s.Conn.Read(s.ahead[:])
	s.hasAhead = n > 0
}

func (s *socket) Read(into []byte) (n int, err error) {
	switch {
	case s.aheadErr != nil:
		return 0, s.aheadErr
	case s.handshaking && s.received > maxHandshakeBytes:
		return 0, errLongHandshake
	case s.hasAhead:
		n = copy(into, s.ahead[:])
		s.hasAhead = n == 0
	}
	// Read more even if the byte from readAhead has been copied. No request and no TLS record is only one byte long, so
	// waiting for more delays nothing.
	began := now()
	s.reads.start(began)
	s.blockedSince.Store(int64(began))
	more, err := s.Conn.Read(into[n:])
	s.blockedSince.Store(0)
	s.received += n + more
	return n + more, err
}

func (s *socket) Write(data []byte) (int, error) {
	if s.handshaking {
		s.answered.Store(true)
	}
	began := now()
	s.writes.start(began)
	s.blockedSince.Store(int64(began))
	defer s.blockedSince.Store(0)
	return s.Conn.Write(data)
}

func (s *socket) SetDeadline(t time.Time) error {
	return errors.Join(s.reads.at(t), s.writes.at(t))
}

func (s *socket) SetReadDeadline(t time.Time) error  { return s.reads.at(t) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.writes.at(t) }
