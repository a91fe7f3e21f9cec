package fastconn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pollWaiter blocks goroutines until the runtime next polls the network, which it does when it has nothing else to run.
//
// Calling runtime.Gosched would be simpler, but goroutines that only yield keep the run queue full. The runtime then
// polls only every 10 ms, and connections that really wait for the network starve.
type pollWaiter struct {
	// event is an eventfd. A goroutine that writes to it, and then waits for it to be readable, wakes at the next poll.
	event    *os.File
	rawEvent syscall.RawConn
	// signal is the method signalOnce. It is bound once so that wait does not allocate.
	signal func(fd uintptr) bool
	// signalled is true once the event has been written in the current wait. Only the goroutine that waits on the event
	// uses it.
	signalled bool

	mu     sync.Mutex
	polled sync.Cond
	// polling is true while a goroutine waits on the event. Other goroutines then wait on polled.
	polling bool
}

func newPollWaiter() (*pollWaiter, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an eventfd: %w", err)
	}
	w := &pollWaiter{event: os.NewFile(uintptr(fd), "eventfd")}
	w.polled.L = &w.mu
	w.signal = w.signalOnce
	w.rawEvent, err = w.event.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// wait returns after the runtime's next network poll. The first goroutine to arrive waits on the eventfd, and then
// wakes all those that arrived after it.
func (w *pollWaiter) wait() {
	w.mu.Lock()
	if w.polling {
		w.polled.Wait()
		w.mu.Unlock()
		return
	}
	w.polling = true
	w.signalled = false
	w.mu.Unlock()

	// Read fails only after close. Goroutines should then continue without waiting, so the error is ignored.
	_ = w.rawEvent.Read(w.signal)

	w.mu.Lock()
	w.polling = false
	w.polled.Broadcast()
	w.mu.Unlock()
}

// signalOnce is the callback of RawConn.Read, and reports whether the wait is over. Its first call writes to the
// eventfd and returns false, unless the write fails. Its second call, after the poll, returns true. The eventfd is
// never read, because every write is a new event for the poller and the 64-bit counter will not overflow.
func (w *pollWaiter) signalOnce(fd uintptr) bool {
	if w.signalled {
		return true
	}
	w.signalled = true
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&one)), uintptr(len(one)))
	return errno != 0
}

func (w *pollWaiter) close() error {
	return w.event.Close()
}
