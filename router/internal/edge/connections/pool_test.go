package connections

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/testkit"
)

const (
	plenty = 1000
	// helloTimeoutInTests is long enough for a well-behaved client on a busy machine.
	helloTimeoutInTests = time.Second
)

// shortTimeouts returns the default bounds, except that a client counts as stalled almost at once.
func shortTimeouts() bounds {
	limits := defaultBounds
	limits.stallTimeout, limits.helloTimeout = time.Millisecond, time.Millisecond
	return limits
}

// longTimeouts returns the default bounds, except that no client counts as stalled, even on a very busy machine.
func longTimeouts() bounds {
	limits := defaultBounds
	limits.stallTimeout, limits.helloTimeout = time.Hour, time.Hour
	return limits
}

func TestAnIdleConnectionLeavesTheServerAndComesBack(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startServer(t, secure, plenty, longTimeouts())
		c := s.dial()
		for i := range 5 {
			c.visit(fmt.Sprint("/", i)).visit("/again")
			s.awaitIdle(1)
		}
		scheme := map[bool]string{false: "http", true: "https"}[secure]
		testkit.Equal(t, "the scheme", c.send(request("/scheme")).reply(), scheme)
	})
}

func TestParkingLosesNoByteOfPipelinedOrSplitRequests(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startServer(t, secure, plenty, longTimeouts())
		c := s.dial()
		both := request("/one") + request("/two")
		for cut := len(request("/one")); cut < len(both); cut++ {
			testkit.Equal(t, "the first reply", c.send(both[:cut]).reply(), "/one")
			testkit.Equal(t, "the second reply", c.send(both[cut:]).reply(), "/two")
		}
		// With TLS, these two writes are two records, which the server may read from the socket together.
		c.send(request("/one")).send(request("/two"))
		testkit.Equal(t, "the replies", c.reply()+c.reply(), "/one/two")
	})
}

func TestANewVisitorTakesThePlaceOfTheLongestIdle(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startServer(t, secure, 3, longTimeouts())
		var clients []*client
		for i := range 20 {
			clients = append(clients, s.dial().visit("/first"))
			s.awaitIdle(min(i+1, 3))
		}
		for _, c := range clients[:17] {
			c.awaitHangUp()
		}
		for _, c := range clients[17:] {
			c.visit("/second")
		}
	})
}

func TestIdleConnectionsStayWithinTheirMemory(t *testing.T) {
	limits := longTimeouts()
	limits.parkedBytes = 8 * (tlsBytes + maxTLSBufferBytes) / 2
	s := startServer(t, true, plenty, limits)
	var clients []*client
	for i := range 8 {
		clients = append(clients, s.dial().visit("/small"))
		s.awaitIdle(i + 1)
	}
	// A large request grows the buffers that TLS keeps, so fewer of these connections fit.
	for _, c := range clients[4:] {
		c.visit("/" + strings.Repeat("x", 30_000))
	}
	for _, c := range clients[:4] {
		c.awaitHangUp()
	}
	s.awaitIdle(4)
}

func TestAtTheBoundABusyConnectionGivesWayAfterItsReply(t *testing.T) {
	s := startServer(t, false, 1, longTimeouts())
	busy := s.dial().send(request("/hold"))
	<-s.entered
	newcomer := s.dial().send(request("/new"))
	testkit.Eventually(t, "the newcomer waits", s.pool.Full)
	close(s.release)
	testkit.Equal(t, "the reply that was under way", busy.reply(), "/hold")
	testkit.Equal(t, "the newcomer's reply", newcomer.reply(), "/new")
}

func TestStalledClientsMakeRoomForAVisitor(t *testing.T) {
	stalls := map[string]func(s *testServer){
		"silent":           func(s *testServer) { s.dialTCP() },
		"half a header":    func(s *testServer) { s.dial().send("GET / HT") },
		"half a body":      func(s *testServer) { s.dial().send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{") },
		"half a TLS hello": func(s *testServer) { s.dialTCP().send("\x16\x03\x01") },
		"a reply not read": func(s *testServer) { s.dial().send(request("/endless")) },
	}
	for name, stall := range stalls {
		for _, bound := range []string{"open", "active"} {
			t.Run(name+", at the bound on "+bound+" connections", func(t *testing.T) {
				limits := shortTimeouts()
				maxConnections := 1
				if bound == "active" {
					limits.active = 1
					maxConnections = plenty
				}
				s := startServer(t, strings.Contains(name, "TLS"), maxConnections, limits)
				stall(s)
				testkit.Eventually(t, "the stalled client holds the room", func() bool {
					now := s.usage()
					return now.active+now.handshakes == 1 || name == "silent" && now.open == 1
				})
				s.dial().visit("/visitor")
			})
		}
	}
}

func TestABurstOfVisitsCutsOffNoSlowDownload(t *testing.T) {
	s := startServer(t, false, plenty, shortTimeouts())
	download := s.dial().send(request("/endless"))
	testkit.Eventually(t, "the download has begun", func() bool { return s.usage().active == 1 && s.usage().inTransit == 0 })
	setInTransit := func(change int) {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		s.pool.inTransit += change
	}
	setInTransit(maxInTransit) // Pretend that a burst of connections is waiting for a core.
	visitor := s.dial().send(request("/visitor"))
	time.AfterFunc(10*retryInterval, func() { setInTransit(-maxInTransit) })
	testkit.Equal(t, "the visitor's reply", visitor.reply(), "/visitor")
	_, err := io.CopyN(io.Discard, download, 16<<20)
	testkit.Must(t, err)
}

func TestHalfSentRequestsAreBoundedAndThoseEndedAreToldWhy(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		limits := longTimeouts()
		limits.receivingBytes = 4 * activeBytes
		s := startServer(t, secure, plenty, limits)
		answers := make(chan string, 20)
		for range cap(answers) {
			c := s.dial().send("GET /slow HTTP/1.1\r\n")
			go func() {
				// The read fails for the connections that are still open when the test ends.
				answer, _ := io.ReadAll(c)
				answers <- string(answer)
			}()
		}
		for range cap(answers) - 3 {
			answer := <-answers
			if !strings.Contains(answer, ErrCrowdedOut.Error()) {
				t.Fatalf("a request that was ended got %q", answer)
			}
		}
		s.dial().visit("/visitor")
	})
}

func TestACompleteRequestIsNeverCrowdedOut(t *testing.T) {
	s := startServer(t, false, plenty, longTimeouts())
	slow := &delayedConn{entered: make(chan struct{}), release: make(chan struct{})}
	c := newConn(slow, nil)
	read := make(chan int)
	go func() {
		n, _ := s.pool.receive(c, make([]byte, 100), defaultBounds.receivingBytes)
		read <- n
	}()
	<-slow.entered
	// This request needs the first one's memory, and interrupts it before its read has begun.
	s.dial().visit("/other")
	close(slow.release)
	testkit.Equal(t, "the bytes read", <-read, len(request("/")))
}

// delayedConn is a connection on which a complete request has arrived. Its first Read begins late, as on a busy
// machine.
type delayedConn struct {
	net.Conn
	entered, release chan struct{}
	once             sync.Once
	interrupted      atomic.Bool
}

func (d *delayedConn) SetReadDeadline(deadline time.Time) error {
	d.interrupted.Store(deadline.Equal(longAgo))
	return nil
}

func (d *delayedConn) Read(into []byte) (int, error) {
	d.once.Do(func() {
		close(d.entered)
		<-d.release
	})
	if d.interrupted.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	return copy(into, request("/")), nil
}

func TestRequestsTakeTurnsWhenTheServerHoldsAllThatItMay(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		limits := longTimeouts()
		limits.active = 3
		s := startServer(t, secure, plenty, limits)
		var clients sync.WaitGroup
		for i := range 12 {
			c := s.dial()
			clients.Go(func() {
				for j := range 50 {
					c.visit(fmt.Sprintf("/%d/%d", i, j))
					held := s.usage().active
					if held > limits.active {
						t.Errorf("the server holds %d connections", held)
					}
				}
			})
		}
		clients.Wait()
	})
}

func TestUnfinishedHandshakesKeepNobodyWaiting(t *testing.T) {
	limits := longTimeouts()
	limits.active = 1
	limits.handshakes = 4
	s := startServer(t, true, plenty, limits)
	regular := s.dial().visit("/before")
	for range 10 {
		s.dialTCP().send("\x16\x03\x01")
	}
	testkit.Eventually(t, "the handshakes fill their room", func() bool { return s.usage().handshakes == limits.handshakes })
	regular.visit("/meanwhile")

	s.pool.mu.Lock()
	s.pool.bounds.helloTimeout = helloTimeoutInTests
	s.pool.mu.Unlock()
	s.dial().visit("/newcomer")
}

func TestAnOverlongHandshakeIsEnded(t *testing.T) {
	s := startServer(t, true, plenty, longTimeouts())
	const record = "\x16\x03\x01\x20\x00" // This is the header of a handshake record of 8 KiB.
	padding := strings.Repeat("\x00", 8<<10)
	// Begin a ClientHello that claims to be 64 KiB long.
	c := s.dialTCP().send(record + "\x01\x00\xff\xff" + padding[4:])
	c.send(record + padding + record + padding).awaitHangUp()
}

func TestAShutdownClosesIdleConnectionsAndFinishesRequests(t *testing.T) {
	s := startServer(t, false, plenty, longTimeouts())
	idle := s.dial().visit("/first")
	silent := s.dial()
	busy := s.dial().send(request("/hold"))
	<-s.entered
	stopped := make(chan error, 1)
	go func() { stopped <- s.server.Shutdown() }()
	idle.awaitHangUp()
	silent.awaitHangUp()
	close(s.release)
	testkit.Equal(t, "the reply that was under way", busy.reply(), "/hold")
	testkit.Must(t, <-stopped)
}
