package fastconn

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsentBytes bounds what the kernel holds for a client that has stopped reading. By default that is
// several megabytes for each connection, and it counts against a container's memory.
const maxUnsentBytes = 32 << 10

type listener struct {
	net.Listener
	gate *gate
}

// Wrap returns a listener whose TCP connections are the cheaper kind. Closing it
// closes inner, and leaves the accepted connections working.
func Wrap(inner net.Listener) (net.Listener, error) {
	gate, err := newGate()
	if err != nil {
		return nil, err
	}
	return &listener{inner, gate}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if tcp, ok := accepted.(*net.TCPConn); ok && err == nil {
		if raw, err := tcp.SyscallConn(); err == nil {
			limitUnsent(raw)
			return newConn(tcp, raw, l.gate), nil
		}
	}
	return accepted, err
}

func (l *listener) Close() error {
	return errors.Join(l.Listener.Close(), l.gate.close())
}

// limitUnsent ignores a failure, since the connection works without the limit.
func limitUnsent(raw syscall.RawConn) {
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes)
	})
}
