package peers

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// KeepNewest returns a ConnState hook for an HTTP server. It counts each connection until that reaches the state until
// or closes, and closes the oldest counted connection when there are more than most. So clients that connect and send
// nothing can neither use up file descriptors nor keep others out.
func KeepNewest(most int, until http.ConnState) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	var counted []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		if secured, ok := conn.(*tls.Conn); ok {
			// Closing the TLS connection could block on a write, so the one under it is closed.
			conn = secured.NetConn()
		}
		mu.Lock()
		defer mu.Unlock()
		switch state {
		case http.StateNew:
			counted = append(counted, conn)
			if len(counted) > most {
				_ = counted[0].Close() // The server notices, and cleans up.
				counted = slices.Delete(counted, 0, 1)
			}
		case until, http.StateClosed:
			counted = slices.DeleteFunc(counted, func(held net.Conn) bool { return held == conn })
		}
	}
}
