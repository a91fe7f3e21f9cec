package fastconn

import (
	"errors"
	"net"
)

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
			return newConn(tcp, raw, l.gate), nil
		}
	}
	return accepted, err
}

func (l *listener) Close() error {
	return errors.Join(l.Listener.Close(), l.gate.close())
}
