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
	// greetingPatienceInTests is long enough for an honest client on a busy machine.
	greetingPatienceInTests = time.Second
)

// impatient returns the default bounds, with no time given to a client that has stalled.
func impatient() bounds {
	limits := defaultBounds
	limits.patience, limits.greetingPatience = time.Millisecond, time.Millisecond
	return limits
}

// patient returns the default bounds, with which no client counts as stalled on even the busiest machine.
func patient() bounds {
	limits := defaultBounds
	limits.patience, limits.greetingPatience = time.Hour, time.Hour
	return limits
}

func TestAnIdleConnectionLeavesTheServerAndComesBack(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startSite(t, secure, plenty, patient())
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
		s := startSite(t, secure, plenty, patient())
		c, both := s.dial(), request("/one")+request("/two")
		for cut := len(request("/one")); cut < len(both); cut++ {
			testkit.Equal(t, "the first reply", c.send(both[:cut]).reply(), "/one")
			testkit.Equal(t, "the second reply", c.send(both[cut:]).reply(), "/two")
		}
		c.send(request("/one")).send(request("/two")) // with TLS these are two records, which may be read together
		testkit.Equal(t, "the replies", c.reply()+c.reply(), "/one/two")
	})
}

func TestANewVisitorTakesThePlaceOfTheLongestIdle(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startSite(t, secure, 3, patient())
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
	limits := patient()
	limits.parkedBytes = 8 * (tlsBytes + maxTLSBufferBytes) / 2
	s := startSite(t, true, plenty, limits)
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
	s := startSite(t, false, 1, patient())
	busy := s.dial().send(request("/hold"))
	<-s.entered
	newcomer := s.dial().send(request("/new"))
	testkit.Eventually(t, "the newcomer waits", s.pool.Full)
	close(s.release)
	testkit.Equal(t, "the reply that was under way", busy.reply(), "/hold")
	testkit.Equal(t, "the newcomer's reply", newcomer.reply(), "/new")
}

func TestStalledClientsMakeRoomForAVisitor(t *testing.T) {
	stalls := map[string]func(s *site){
		"silent":              func(s *site) { s.dialTCP() },
		"half a header":       func(s *site) { s.dial().send("GET / HT") },
		"half a body":         func(s *site) { s.dial().send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{") },
		"half a TLS greeting": func(s *site) { s.dialTCP().send("\x16\x03\x01") },
		"a reply not read":    func(s *site) { s.dial().send(request("/endless")) },
	}
	for name, stall := range stalls {
		for _, bound := range []string{"open", "active"} {
			t.Run(name+", at the bound on "+bound+" connections", func(t *testing.T) {
				limits, maxConnections := impatient(), 1
				if bound == "active" {
					limits.active, maxConnections = 1, plenty
				}
				s := startSite(t, strings.Contains(name, "TLS"), maxConnections, limits)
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
	s := startSite(t, false, plenty, impatient())
	download := s.dial().send(request("/endless"))
	testkit.Eventually(t, "the download has begun", func() bool { return s.usage().active == 1 && s.usage().inTransit == 0 })
	setInTransit := func(change int) {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		s.pool.inTransit += change
	}
	setInTransit(maxInTransit) // as if a burst were waiting for a core
	visitor := s.dial().send(request("/visitor"))
	time.AfterFunc(10*retryInterval, func() { setInTransit(-maxInTransit) })
	testkit.Equal(t, "the visitor's reply", visitor.reply(), "/visitor")
	_, err := io.CopyN(io.Discard, download, 16<<20)
	testkit.Must(t, err)
}

func TestHalfSentRequestsAreBoundedAndThoseEndedAreToldWhy(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		limits := patient()
		limits.receivingBytes = 4 * activeBytes
		s := startSite(t, secure, plenty, limits)
		answers := make(chan string, 20)
		for range cap(answers) {
			c := s.dial().send("GET /slow HTTP/1.1\r\n")
			go func() {
				answer, _ := io.ReadAll(c) // it fails for those that the end of the test closes
				answers <- string(answer)
			}()
		}
		for range cap(answers) - 3 {
			if answer := <-answers; !strings.Contains(answer, ErrCrowdedOut.Error()) {
				t.Fatalf("a request that was ended got %q", answer)
			}
		}
		s.dial().visit("/visitor")
	})
}

func TestAWholeRequestIsNeverCrowdedOut(t *testing.T) {
	s := startSite(t, false, plenty, patient())
	slow := &heldBack{entered: make(chan struct{}), release: make(chan struct{})}
	c := newConn(slow, nil)
	read := make(chan int)
	go func() {
		n, _ := s.pool.receive(c, make([]byte, 100), defaultBounds.receivingBytes)
		read <- n
	}()
	<-slow.entered
	s.dial().visit("/other") // it needs the room, while the first has yet to be scheduled
	close(slow.release)
	testkit.Equal(t, "the bytes read", <-read, len(request("/")))
}

// heldBack is a connection on which a whole request has arrived. Its first Read begins late, as on a busy machine.
type heldBack struct {
	net.Conn
	entered, release chan struct{}
	once             sync.Once
	interrupted      atomic.Bool
}

func (h *heldBack) SetReadDeadline(deadline time.Time) error {
	h.interrupted.Store(deadline.Equal(longAgo))
	return nil
}

func (h *heldBack) Read(into []byte) (int, error) {
	h.once.Do(func() {
		close(h.entered)
		<-h.release
	})
	if h.interrupted.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	return copy(into, request("/")), nil
}

func TestRequestsTakeTurnsWhenTheServerHoldsAllThatItMay(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		limits := patient()
		limits.active = 3
		s := startSite(t, secure, plenty, limits)
		var clients sync.WaitGroup
		for i := range 12 {
			c := s.dial()
			clients.Go(func() {
				for j := range 50 {
					c.visit(fmt.Sprintf("/%d/%d", i, j))
					if held := s.usage().active; held > limits.active {
						t.Errorf("the server holds %d connections", held)
					}
				}
			})
		}
		clients.Wait()
	})
}

func TestUnfinishedHandshakesKeepNobodyWaiting(t *testing.T) {
	limits := patient()
	limits.active, limits.handshakes = 1, 4
	s := startSite(t, true, plenty, limits)
	regular := s.dial().visit("/before")
	for range 10 {
		s.dialTCP().send("\x16\x03\x01")
	}
	testkit.Eventually(t, "the handshakes fill their room", func() bool { return s.usage().handshakes == limits.handshakes })
	regular.visit("/meanwhile")

	s.pool.mu.Lock()
	s.pool.bounds.greetingPatience = greetingPatienceInTests
	s.pool.mu.Unlock()
	s.dial().visit("/newcomer")
}

func TestAnOverlongHandshakeIsEnded(t *testing.T) {
	s := startSite(t, true, plenty, patient())
	const record = "\x16\x03\x01\x20\x00" // a handshake record of 8 KiB
	padding := strings.Repeat("\x00", 8<<10)
	c := s.dialTCP().send(record + "\x01\x00\xff\xff" + padding[4:]) // it begins a greeting of 64 KiB
	c.send(record + padding + record + padding).awaitHangUp()
}

func TestAShutdownClosesIdleConnectionsAndFinishesRequests(t *testing.T) {
	s := startSite(t, false, plenty, patient())
	idle, silent := s.dial().visit("/first"), s.dial()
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
