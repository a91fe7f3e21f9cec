package fastconn

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsentBytes limits the data that the kernel buffers for a client that has stopped reading. The default is several
// megabytes for each connection, which count against a container's memory limit.
const maxUnsentBytes = 32 << 10

type listener struct {
	net.Listener
	pollWaiter *pollWaiter
}

// Wrap returns a listener whose TCP connections are cheaper to serve, as the package comment describes. Closing it
// closes inner, but the connections that it has accepted keep working.
func Wrap(inner net.Listener) (net.Listener, error) {
	waiter, err := newPollWaiter()
	if err != nil {
		return nil, err
	}
	return &listener{inner, waiter}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	tcp, ok := accepted.(*net.TCPConn)
	if ok && err == nil {
		raw, err := tcp.SyscallConn()
		if err == nil {
			limitUnsent(raw)
			return newConn(tcp, raw, l.pollWaiter), nil
		}
	}
	return accepted, err
}

func (l *listener) Close() error {
	return errors.Join(l.Listener.Close(), l.pollWaiter.close())
}

// limitUnsent applies maxUnsentBytes to a socket. It ignores a failure, because the connection also works without the
// limit.
func limitUnsent(raw syscall.RawConn) {
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes)
	})
}
