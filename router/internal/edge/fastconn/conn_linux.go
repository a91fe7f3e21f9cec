package fastconn

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSkips bounds how many replies a connection sends before it tries the gate again.
const maxSkips = 63

type conn struct {
	// Not *net.TCPConn, whose ReadFrom and WriteTo would go round the deadlines.
	net.Conn
	raw     syscall.RawConn
	in, out transfer

	gate    *gate
	replied atomic.Bool
	// skips is how many replies are left before the gate is used, out of backoff.
	skips, backoff int
}

// transfer is the Read or the Write under way. Its state is kept here because a
// closure over it would be allocated at every call.
type transfer struct {
	deadline deadline
	// attempt reports false if it has to wait for the socket.
	attempt func(fd uintptr) bool

	buffer []byte
	done   int
	waited bool
	errno  syscall.Errno
}

func newConn(tcp *net.TCPConn, raw syscall.RawConn, gate *gate) *conn {
	c := &conn{Conn: tcp, raw: raw, gate: gate}
	c.in.attempt, c.in.deadline.arm = c.in.receive, tcp.SetReadDeadline
	c.out.attempt, c.out.deadline.arm = c.out.send, tcp.SetWriteDeadline
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	// Straight after a reply, the next request cannot have come. On a busy server
	// it often has once the other connections have had their turn.
	gated := c.replied.Swap(false) && c.takeGate()
	n, err := c.in.run(c.raw.Read, "read", p)
	switch {
	case gated && c.in.waited:
		// An idle server or an unhurried client gains nothing, so try less often.
		c.skips, c.backoff = c.backoff, min(2*c.backoff+1, maxSkips)
	case gated:
		c.backoff = 0
	}
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// takeGate waits at the gate unless the connection is backing off, and reports whether it did.
func (c *conn) takeGate() bool {
	if c.skips > 0 {
		c.skips--
		return false
	}
	c.gate.wait()
	return true
}

func (c *conn) Write(p []byte) (int, error) {
	c.replied.Store(true)
	return c.out.run(c.raw.Write, "write", p)
}

// CloseWrite ends the sending side alone.
func (c *conn) CloseWrite() error {
	tcp, _ := c.Conn.(*net.TCPConn)
	return tcp.CloseWrite()
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.in.deadline.set(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.out.deadline.set(t) }

// run has poll, which is a RawConn's Read or Write, repeat the attempt until it is over.
func (t *transfer) run(poll func(func(uintptr) bool) error, op string, p []byte) (int, error) {
	t.buffer, t.done, t.waited, t.errno = p, 0, false, 0
	err := poll(t.attempt)
	for err != nil && t.deadline.firedEarly(err) {
		err = poll(t.attempt)
	}
	t.buffer = nil
	if t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, t.errno)}
	}
	return t.done, err
}

func (t *transfer) receive(fd uintptr) bool {
	return t.call(unix.SYS_RECVFROM, fd, 0)
}

func (t *transfer) send(fd uintptr) bool {
	for t.done < len(t.buffer) && t.errno == 0 {
		if !t.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL) {
			return false
		}
	}
	return true
}

// call moves what it can of the rest of the buffer, and reports false if it must
// wait. The socket never blocks, so the scheduler need not be told of the call;
// and recvfrom and sendto skip the file layer that read and write go through.
func (t *transfer) call(trap, fd, flags uintptr) bool {
	rest := t.buffer[t.done:]
	for {
		n, _, errno := unix.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0)
		switch errno {
		case unix.EINTR:
			continue
		case unix.EAGAIN:
			t.waited = true
			return false
		case 0:
			t.done += int(n)
		default:
			t.errno = errno
		}
		return true
	}
}
