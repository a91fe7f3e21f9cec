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
	// plainBytes and tlsBytes are about what a parked connection takes, by BenchmarkIdleConnection.
	plainBytes = 4 << 10
	tlsBytes   = 8 << 10

	// maxTLSBufferBytes is the most that crypto/tls keeps for what a client has sent.
	maxTLSBufferBytes = 40 << 10

	// maxHandshakeBytes is several times what a browser sends. crypto/tls would take, and keep, 64 KiB.
	maxHandshakeBytes = 16 << 10
)

var errLongHandshake = errors.New("the TLS handshake is too long")

// longAgo is a deadline that ends a read at once.
var longAgo = time.Unix(1, 0)

var started = time.Now()

// now reads the monotonic clock.
func now() time.Duration {
	return time.Since(started)
}

// conn is a connection for the whole of its life, both while it is parked and while the server holds it.
type conn struct {
	socket socket
	// stream carries HTTP. It is the socket itself, or TLS over it.
	stream net.Conn
	// used says that the connection has carried a request.
	used bool
	// busy says that its last request came soon after the one before, so that it is worth keeping with the server.
	busy bool
	// crowdedOut says that no more of its present request will be waited for.
	crowdedOut bool

	// The pool's lock guards the rest. place is the connection's element in one of the pool's lists, or nil.
	place *list.Element
	// since is when it was parked, or began its handshake.
	since                       time.Duration
	parkedBytes, receivingBytes int
	inTransit                   bool
}

func newConn(accepted net.Conn, settings *tls.Config) *conn {
	c := &conn{}
	c.socket.Conn, c.stream = accepted, &c.socket
	if settings != nil {
		c.socket.handshaking, c.stream = true, tls.Server(&c.socket, settings)
	}
	return c
}

// bytesWhileParked estimates the memory that the connection holds apart from the server's buffers.
func (c *conn) bytesWhileParked() int {
	if _, secure := c.stream.(*tls.Conn); secure {
		return tlsBytes + min(2*c.socket.received, maxTLSBufferBytes)
	}
	return plainBytes
}

// interruptAt ends the read that is under way, or the next one, at that time.
func (c *conn) interruptAt(deadline time.Time) {
	_ = c.socket.SetReadDeadline(deadline) // it fails only for a closed socket, whose reads have ended
}

// socket is the TCP connection, under any TLS. It notes when it is waiting for the client.
type socket struct {
	net.Conn
	// blockedSince is when the read or write that is under way began, by now, or else 0.
	blockedSince atomic.Int64
	received     int
	// handshaking says that TLS is not yet set up, and answered that the client has had a reply to its first message.
	handshaking bool
	answered    atomic.Bool

	// ahead is the byte that woke the connection, while hasAhead is set. aheadErr says why there was none.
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
	// No request and no TLS record is one byte long, so waiting for more delays nothing.
	s.blockedSince.Store(int64(now()))
	more, err := s.Conn.Read(into[n:])
	s.blockedSince.Store(0)
	s.received += n + more
	return n + more, err
}

func (s *socket) Write(data []byte) (int, error) {
	if s.handshaking {
		s.answered.Store(true)
	}
	s.blockedSince.Store(int64(now()))
	defer s.blockedSince.Store(0)
	return s.Conn.Write(data)
}
