package daemon

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// acceptRetryInterval is how long to wait for a file descriptor to come free.
const acceptRetryInterval = 50 * time.Millisecond

// patientListener outlasts a shortage of file descriptors, which fasthttp would
// take for the end of the listener.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) && !errors.Is(err, syscall.ENOBUFS) && !errors.Is(err, syscall.ENOMEM) {
			return conn, err
		}
		time.Sleep(acceptRetryInterval)
	}
}

// connectionLimit keeps visitors from using up the descriptors that the stores
// need: a file that cannot be opened stops all writes.
func connectionLimit() int {
	const most, reserve = 50_000, 2048
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return most
	}
	return int(min(most, files.Cur-min(reserve, files.Cur/2)))
}
