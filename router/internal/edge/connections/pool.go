// Package connections accepts a router's connections and bounds the memory that they hold.
//
// The HTTP server keeps a goroutine and large buffers for each connection that it serves, and a browser keeps
// its connection open long after its one visit. So the server is given a connection only while there is a
// request on it. The rest of the time the connection is parked: a small goroutine waits for its next byte.
//
// No new connection is refused. To make room, the pool closes the connection that has been idle for longest,
// or else one whose client has stalled. If there is neither, the newcomer waits for a reply to end.
package connections

import (
	"container/list"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/bell"
)

// Linger is how long a busy connection stays with the server after a reply, in case another request follows.
// It must be the server's idle timeout.
const Linger = 100 * time.Millisecond

// shutdownGrace is how long a connection that has just been opened may still send its request in a shutdown.
const shutdownGrace = time.Second

// Config is what a pool needs.
type Config struct {
	// MaxConnections bounds the open connections of all listeners together.
	MaxConnections int
	// FirstByteTimeout is how long a new connection may stay silent, and IdleTimeout how long after a reply.
	FirstByteTimeout, IdleTimeout time.Duration
	Metrics                       prometheus.Registerer
}

// Source is a listener, and the TLS settings of its connections. TLS is nil for plain HTTP.
type Source struct {
	Listener net.Listener
	TLS      *tls.Config
}

// Pool is the listener of the HTTP server. Its Accept returns each connection again for each run of requests.
// The server's ConnState hook must call NoteState.
type Pool struct {
	config  Config
	bounds  bounds
	sources []Source
	metrics metrics

	// ready carries the connections on which a request has begun, in the order in which they came.
	ready chan *conn
	// closedOne rings when a connection is closed, freedOne when the server lets go of one, and shookOne when a handshake ends.
	closedOne, freedOne, shookOne bell.Bell
	// nextHandshake is held by the connection that is first in the line for a handshake.
	nextHandshake sync.Mutex
	// workers counts the goroutines that may still send on ready.
	workers sync.WaitGroup

	// crowded says that the server holds so many connections that none may linger.
	crowded atomic.Bool
	// starved counts the listeners that hold a new connection for which there is no room.
	starved atomic.Int32
	// draining counts the connections whose refused request is being read to its end.
	draining atomic.Int32

	mu      sync.Mutex
	closed  bool
	failure error
	open    int
	// fresh holds the connections that have sent nothing yet, and idle those between requests. The oldest is first.
	fresh, idle list.List
	// parkedBytes is the memory of all open connections that the server does not hold.
	parkedBytes int
	// handshakes holds the connections that are setting up TLS. The oldest is first.
	handshakes list.List
	active     map[*conn]struct{}
	// receiving holds the active connections that wait for more of a request. The one that has waited longest is first.
	receiving      list.List
	receivingBytes int
	// inTransit counts the active connections to which maxInTransit applies.
	inTransit int
}

// NewPool returns a pool that accepts connections from the sources until it is closed.
func NewPool(config Config, sources ...Source) *Pool {
	return newPool(config, defaultBounds, sources)
}

func newPool(config Config, bounds bounds, sources []Source) *Pool {
	p := &Pool{
		config: config, bounds: bounds, sources: sources,
		ready: make(chan *conn), closedOne: bell.New(), freedOne: bell.New(), shookOne: bell.New(), active: map[*conn]struct{}{},
	}
	p.metrics = newMetrics(p)
	for _, source := range sources {
		p.workers.Go(func() { p.listen(source) })
	}
	go func() {
		p.workers.Wait()
		close(p.ready)
	}()
	return p
}

// listen parks each new connection of a source. If the listener fails, the whole pool closes.
func (p *Pool) listen(source Source) {
	for {
		accepted, err := source.Listener.Accept()
		if err != nil {
			_ = p.closeFor(err) // Accept returns the first failure
			return
		}
		p.admit()
		p.park(newConn(accepted, source.TLS))
	}
}

// Accept returns the next connection on which a request has begun, once the server may hold one more.
// After Close it still returns those that were about to be served.
func (p *Pool) Accept() (net.Conn, error) {
	c, more := <-p.ready
	if !more {
		p.mu.Lock()
		defer p.mu.Unlock()
		return nil, p.failure
	}
	p.activate(c)
	return newActiveConn(p, c), nil
}

// Addr returns the address of the first source.
func (p *Pool) Addr() net.Addr {
	return p.sources[0].Listener.Addr()
}

// Full reports whether a new connection is waiting for room. A reply should then end its connection.
func (p *Pool) Full() bool {
	return p.starved.Load() > 0
}

// Close closes the listeners and the idle connections. It leaves alone those that the server holds.
func (p *Pool) Close() error {
	return p.closeFor(net.ErrClosed)
}

func (p *Pool) closeFor(failure error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	p.closed, p.failure = true, failure
	for _, source := range p.sources {
		err = errors.Join(err, source.Listener.Close())
	}
	for place := p.idle.Front(); place != nil; place = place.Next() {
		connAt(place).interruptAt(longAgo)
	}
	for _, newcomers := range []*list.List{&p.fresh, &p.handshakes} {
		for place := newcomers.Front(); place != nil; place = place.Next() {
			connAt(place).interruptAt(time.Now().Add(shutdownGrace))
		}
	}
	return err
}

func connAt(place *list.Element) *conn {
	c, _ := place.Value.(*conn)
	return c
}
