package peers

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// KeepNewest returns a hook for an HTTP server. It counts each connection until
// that reaches a state or closes, and closes the oldest when there are too many.
// Idle ones can then neither use up descriptors, nor keep others out.
func KeepNewest(most int, until http.ConnState) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	var counted []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn() // closing the other could wait on a write
		}
		mu.Lock()
		defer mu.Unlock()
		switch state {
		case http.StateNew:
			if counted = append(counted, conn); len(counted) > most {
				_ = counted[0].Close() // its server sees that, and cleans up
				counted = slices.Delete(counted, 0, 1)
			}
		case until, http.StateClosed:
			counted = slices.DeleteFunc(counted, func(held net.Conn) bool { return held == conn })
		}
	}
}
