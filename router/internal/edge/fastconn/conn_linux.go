package fastconn

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type conn struct {
	// The embedded type is net.Conn and not *net.TCPConn, whose ReadFrom and WriteTo methods would bypass this type.
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is the state of the Read or Write that is in progress. The state is kept in a struct because a closure that
// captured it would be allocated at every call.
type transfer struct {
	// attempt is receive or send. It returns false if it has to wait until the socket is ready.
	attempt func(fd uintptr) bool

	buffer []byte
	done   int
	errno  syscall.Errno
}

func newConn(tcp *net.TCPConn, raw syscall.RawConn) *conn {
	c := &conn{Conn: tcp, raw: raw}
	c.in.attempt = c.in.receive
	c.out.attempt = c.out.send
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := c.in.run(c.raw.Read, "read", p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	return c.out.run(c.raw.Write, "write", p)
}

// CloseWrite shuts down the sending side of the connection, and leaves the receiving side open.
func (c *conn) CloseWrite() error {
	tcp, _ := c.Conn.(*net.TCPConn)
	return tcp.CloseWrite()
}

// run reads into or writes from p, and returns the number of bytes transferred. poll is a RawConn's Read or Write,
// which calls t.attempt each time the socket is ready, until that returns true.
func (t *transfer) run(poll func(func(uintptr) bool) error, op string, p []byte) (int, error) {
	t.buffer = p
	t.done = 0
	t.errno = 0
	err := poll(t.attempt)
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

// call makes one system call that transfers as much as possible of the rest of the buffer. It returns false if the
// socket is not ready. The socket is non-blocking, so it is safe to use a raw system call, which does not notify Go's
// scheduler. Callers pass recvfrom or sendto, which skip the kernel's file layer that read and write go through.
func (t *transfer) call(trap, fd, flags uintptr) bool {
	rest := t.buffer[t.done:]
	for {
		n, _, errno := unix.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0)
		switch errno {
		case unix.EINTR:
			continue
		case unix.EAGAIN:
			return false
		case 0:
			t.done += int(n)
		default:
			t.errno = errno
		}
		return true
	}
}
