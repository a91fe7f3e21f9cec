package daemon

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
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

// keepNewest returns a hook for an HTTP server that closes its oldest connection
// when it has too many. Idle ones can then neither use up descriptors, nor keep others out.
func keepNewest(most int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	var open []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		switch state {
		case http.StateNew:
			if open = append(open, conn); len(open) > most {
				_ = open[0].Close() // its server sees that, and cleans up
				open = slices.Delete(open, 0, 1)
			}
		case http.StateClosed:
			open = slices.DeleteFunc(open, func(held net.Conn) bool { return held == conn })
		}
	}
}
