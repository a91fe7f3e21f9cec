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

// gate holds goroutines back until the runtime has next polled the network,
// which it does once it has nothing else to run.
//
// runtime.Gosched would be simpler, but goroutines that only yield keep the run
// queue full. The runtime then polls only every 10 ms, and connections that do
// wait for the network starve.
type gate struct {
	// bell is an eventfd. Its ring is heard at the next poll.
	bell    *os.File
	rawBell syscall.RawConn
	ring    func(fd uintptr) bool // ringOnce, bound once so that wait does not allocate
	rung    bool                  // only the keeper touches it

	mu     sync.Mutex
	opened sync.Cond
	kept   bool
}

func newGate() (*gate, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an eventfd: %w", err)
	}
	g := &gate{bell: os.NewFile(uintptr(fd), "eventfd")}
	g.opened.L, g.ring = &g.mu, g.ringOnce
	if g.rawBell, err = g.bell.SyscallConn(); err != nil {
		return nil, errors.Join(err, g.close())
	}
	return g, nil
}

// wait returns after the next poll. The first to come is the keeper: it waits
// for the bell, and then lets the others go.
func (g *gate) wait() {
	g.mu.Lock()
	if g.kept {
		g.opened.Wait()
		g.mu.Unlock()
		return
	}
	g.kept, g.rung = true, false
	g.mu.Unlock()

	_ = g.rawBell.Read(g.ring) // a closed gate holds nobody back

	g.mu.Lock()
	g.kept = false
	g.opened.Broadcast()
	g.mu.Unlock()
}

// ringOnce reports whether the wait is over. Every write to an eventfd is a new
// event, and its 64-bit count will not fill, so the bell is never read.
func (g *gate) ringOnce(fd uintptr) bool {
	if g.rung {
		return true
	}
	g.rung = true
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&one)), uintptr(len(one)))
	return errno != 0
}

func (g *gate) close() error {
	return g.bell.Close()
}
