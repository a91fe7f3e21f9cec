//go:build !linux

package fastconn

import "net"

// Wrap returns the listener as it is.
func Wrap(inner net.Listener) net.Listener {
	return inner
}
