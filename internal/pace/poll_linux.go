package pace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller lets one goroutine at a time wait until the runtime next polls the network. The runtime does that as soon as it
// has nothing else to run, so in an idle process the wait takes a few microseconds.
type poller struct {
	// event is an eventfd. A goroutine that writes to it, and then waits for it to be readable, wakes at the next poll.
	event    *os.File
	rawEvent syscall.RawConn
	// signal is the method signalOnce. It is bound once so that wait does not allocate.
	signal func(fd uintptr) bool
	// signalled is true once the event has been written in the current wait.
	signalled bool
}

// newPoller returns a poller, which holds a file descriptor for the life of the process.
func newPoller() (*poller, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an eventfd: %w", err)
	}
	p := &poller{event: os.NewFile(uintptr(fd), "eventfd")}
	p.signal = p.signalOnce
	p.rawEvent, err = p.event.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, p.event.Close())
	}
	return p, nil
}

// wait returns after the runtime's next network poll.
func (p *poller) wait() {
	p.signalled = false
	_ = p.rawEvent.Read(p.signal) // Read fails only for a closed file.
}

// signalOnce is the callback of RawConn.Read, and reports whether the wait is over. Its first call writes to the
// eventfd and returns false, unless the write fails. Its second call, after the poll, returns true. The eventfd is
// never read, because every write is a new event for the poller and the 64-bit counter will not overflow.
func (p *poller) signalOnce(fd uintptr) bool {
	if p.signalled {
		return true
	}
	p.signalled = true
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&one)), uintptr(len(one)))
	return errno != 0
}
