//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxAnswerBytes bounds an answer to the generator, with its headers.
const maxAnswerBytes = 4 << 10

// connection is one of the generator's kept-alive connections. It carries one request at a time.
type connection struct {
	socket int
	flow   *flow
	// busy is true while the request with the number serial awaits its answer, of which answer holds what has come.
	busy   bool
	serial int
	answer []byte
}

// connect returns a socket that is connected to an IPv4 address. Go's own poller does not know of it, and so is not
// woken by each answer.
func connect(address string) (int, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return 0, err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	// If the connection fails later, the first write or read says so.
	err = unix.Connect(socket, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return 0, errors.Join(os.NewSyscallError("connect", err), unix.Close(socket))
	}
	writable := []unix.PollFd{{Fd: int32(socket), Events: unix.POLLOUT}}
	for {
		_, err := unix.Poll(writable, int(requestTimeout.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return socket, nil
		}
	}
}

func (c *connection) send(request []byte, serial int) error {
	c.busy = true
	c.serial = serial
	// The socket's buffer is empty and far larger than a request, so one write takes all of it.
	written, err := unix.Write(c.socket, request)
	if err == nil && written < len(request) {
		return fmt.Errorf("only %d of a request's %d bytes were sent", written, len(request))
	}
	return os.NewSyscallError("write", err)
}

// receive reads what has arrived, and reports whether the answer is whole. It fails if the answer has the wrong status.
func (c *connection) receive() (whole bool, err error) {
	read, err := unix.Read(c.socket, c.answer[len(c.answer):cap(c.answer)])
	switch {
	case err != nil:
		return false, os.NewSyscallError("read", err)
	case read == 0:
		return false, errors.New("the server closed a connection")
	}
	c.answer = c.answer[:len(c.answer)+read]
	status, size, err := parseAnswer(c.answer)
	switch {
	case err != nil:
		return false, fmt.Errorf("%w: %q", err, c.answer)
	case len(c.answer) < size && len(c.answer) == maxAnswerBytes:
		return false, fmt.Errorf("an answer has over %d bytes: %.200q", maxAnswerBytes, c.answer)
	case len(c.answer) < size:
		return false, nil
	case !c.busy || len(c.answer) > size:
		return false, fmt.Errorf("the server sent more than was asked for: %q", c.answer)
	case status != c.flow.status:
		return false, fmt.Errorf("an answer has status %d, not %d: %q", status, c.flow.status, c.answer)
	}
	c.busy = false
	c.answer = c.answer[:0]
	return true, nil
}

// parseAnswer returns the status and the whole size of the HTTP answer that begins with the given bytes. If its headers
// are not all there yet, the size is only known to be more than what has come.
func parseAnswer(start []byte) (status, size int, err error) {
	head, body, found := bytes.Cut(start, []byte("\r\n\r\n"))
	if !found {
		return 0, len(start) + 1, nil
	}
	_, code, _ := bytes.Cut(head, []byte(" "))
	_, length, _ := bytes.Cut(head, []byte("\r\nContent-Length: "))
	length, _, _ = bytes.Cut(length, []byte("\r"))
	status, statusErr := strconv.Atoi(string(code[:min(3, len(code))]))
	bodySize, lengthErr := strconv.Atoi(string(length))
	if statusErr != nil || lengthErr != nil {
		return 0, 0, errors.New("an answer lacks a status or a Content-Length")
	}
	return status, len(start) - len(body) + bodySize, nil
}
