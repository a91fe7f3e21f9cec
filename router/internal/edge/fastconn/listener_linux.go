package fastconn

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsentBytes limits the data that the kernel buffers for a client that has stopped reading. The default is several
// megabytes for each connection, which count against a container's memory limit.
const maxUnsentBytes = 32 << 10

type listener struct{ net.Listener }

// Wrap returns a listener whose TCP connections are cheaper to serve, as the package comment describes.
func Wrap(inner net.Listener) net.Listener {
	return &listener{inner}
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	tcp, ok := accepted.(*net.TCPConn)
	if ok && err == nil {
		raw, err := tcp.SyscallConn()
		if err == nil {
			limitUnsent(raw)
			return newConn(tcp, raw), nil
		}
	}
	return accepted, err
}

// limitUnsent applies maxUnsentBytes to a socket. It ignores a failure, because the connection also works without the
// limit.
func limitUnsent(raw syscall.RawConn) {
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes)
	})
}
