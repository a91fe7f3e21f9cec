// Package connections accepts a router's connections and limits the memory that they hold.
//
// The HTTP server keeps a goroutine and large buffers for each connection that it serves, and a browser keeps its
// connection open long after its one visit. So the server holds a connection only while there is a request on it. Such
// a connection is called active. The rest of the time the connection is parked: a small goroutine waits for its next
// byte.
//
// A new connection is never refused. To make room for it, the pool evicts (closes) the connection that has been idle
// longest, or else a connection whose client has stalled. If there is neither, the new connection waits until a reply
// ends.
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

// linger is how long a busy connection stays with the server after a reply, in case another request follows.
const linger = 100 * time.Millisecond

// shutdownGrace is how long a newly opened connection still has to send its request once a shutdown has begun.
const shutdownGrace = time.Second

// Config is what a pool needs.
type Config struct {
	// MaxConnections bounds the open connections of all listeners together.
	MaxConnections int
	// ReadTimeout is how long a new connection may stay silent, and how long a request may take to arrive once it has
	// begun. IdleTimeout is how long a connection may stay silent after a reply.
	ReadTimeout, IdleTimeout time.Duration
	// WriteTimeout is how long one write may wait for the client. A handler that sets a deadline on the connection
	// replaces ReadTimeout or WriteTimeout for its request, and one whose reply takes many writes should do so.
	WriteTimeout time.Duration
	Metrics      prometheus.Registerer
}

// Source is a listener, and the TLS settings of its connections. TLS is nil for plain HTTP.
type Source struct {
	Listener net.Listener
	TLS      *tls.Config
}

// Pool is the net.Listener that the HTTP server accepts from. Accept returns the same connection again each time that a
// request arrives on it after it was parked. The server's ConnState hook must call NoteState. The server needs no
// timeouts of its own, which would cost each request three readings of the clock and three changes of a timer.
type Pool struct {
	config  Config
	bounds  bounds
	sources []Source
	metrics metrics

	// ready passes to Accept the connections on which a request has begun, in order of arrival.
	ready chan *conn
	// connClosed rings when a connection is closed. activeFreed rings when the server releases a connection, or a
	// connection stops being in transit. handshakeEnded rings when a handshake ends.
	connClosed, activeFreed, handshakeEnded bell.Bell
	// nextHandshake makes the connections that wait to begin a handshake form a queue. The first in the queue holds it.
	nextHandshake sync.Mutex
	// workers counts the goroutines that may still send on ready.
	workers sync.WaitGroup

	// nearlyFull is true while the server holds so many connections that idle ones are parked without lingering.
	nearlyFull atomic.Bool
	// waitingListeners counts the listeners that have accepted a connection for which there is no room yet.
	waitingListeners atomic.Int32
	// draining counts the connections whose refused request is being read to its end.
	draining atomic.Int32

	mu      sync.Mutex
	closed  bool
	failure error
	open    int
	// fresh holds the parked connections that have sent nothing yet, and idle holds those that are between requests. In
	// both lists the oldest is first.
	fresh, idle list.List
	// parkedBytes is the memory of all open connections that the server does not hold.
	parkedBytes int
	// handshakes holds the connections that are setting up TLS. The oldest is first.
	handshakes list.List
	active     map[*conn]struct{}
	// receiving holds the active connections that wait for more of a request. The one that has waited longest is first.
	receiving      list.List
	receivingBytes int
	// inTransit counts the active connections that are in transit, which maxInTransit defines.
	inTransit int
}

// NewPool returns a pool that accepts connections from the sources until it is closed.
func NewPool(config Config, sources ...Source) *Pool {
	return newPool(config, defaultBounds, sources)
}

func newPool(config Config, bounds bounds, sources []Source) *Pool {
	p := &Pool{
		config: config, bounds: bounds, sources: sources,
		ready: make(chan *conn), connClosed: bell.New(), activeFreed: bell.New(), handshakeEnded: bell.New(),
		active: map[*conn]struct{}{},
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
			_ = p.closeWithError(err) // Accept will return err, so errors of closing are ignored.
			return
		}
		p.admit()
		p.park(newConn(accepted, source.TLS))
	}
}

// Accept returns the next connection on which a request has begun. It waits until the server may hold another
// connection. After Close, it still returns the connections that were about to be served.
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

// Full reports whether a new connection is waiting for room. If so, the server should close each connection after its
// reply.
func (p *Pool) Full() bool {
	return p.waitingListeners.Load() > 0
}

// Close closes the listeners and the idle connections. It does not touch the connections that the server holds.
func (p *Pool) Close() error {
	return p.closeWithError(net.ErrClosed)
}

// closeWithError closes the pool, and sets the error that Accept will return. Only the first call has any effect.
func (p *Pool) closeWithError(failure error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	p.closed = true
	p.failure = failure
	for _, source := range p.sources {
		err = errors.Join(err, source.Listener.Close())
	}
	for element := p.idle.Front(); element != nil; element = element.Next() {
		connAt(element).interruptAt(longAgo)
	}
	for _, newcomers := range []*list.List{&p.fresh, &p.handshakes} {
		for element := newcomers.Front(); element != nil; element = element.Next() {
			connAt(element).interruptAt(time.Now().Add(shutdownGrace))
		}
	}
	return err
}

func connAt(element *list.Element) *conn {
	c, _ := element.Value.(*conn)
	return c
}
