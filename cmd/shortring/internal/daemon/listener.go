package daemon

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// acceptRetryInterval is how long to wait for a file descriptor to come free.
const acceptRetryInterval = 50 * time.Millisecond

// retryingListener tries again when Accept fails for want of file descriptors or memory. fasthttp would take such an
// error for the end of the listener.
type retryingListener struct{ net.Listener }

func (l retryingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		lacksFiles := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
		lacksMemory := errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
		if !lacksFiles && !lacksMemory {
			return conn, err
		}
		time.Sleep(acceptRetryInterval)
	}
}

// connectionLimit returns how many connections the router may have open. The limit keeps visitors from using up the
// file descriptors that the stores need, since a file that cannot be opened stops all writes.
func connectionLimit() int {
	const most, reserve = 50_000, 2048
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return most
	}
	return int(min(most, files.Cur-min(reserve, files.Cur/2)))
}
