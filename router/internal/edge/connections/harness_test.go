package connections

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/testkit"
	"shortring/router/internal/edge/fastconn"
)

// testServer is a real HTTP server that accepts from a pool. It answers each request with its path, or with the error
// that ended the request.
type testServer struct {
	tb     testing.TB
	pool   *Pool
	server *fasthttp.Server
	// trust is the clients' TLS configuration. It is nil for plain HTTP.
	trust *tls.Config
	// entered gets a value when a request for /hold arrives, which then waits until release is closed.
	entered, release chan struct{}
}

// inBothSchemes runs a test over plain HTTP and over TLS.
func inBothSchemes(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Helper()
	t.Run("http", func(t *testing.T) { test(t, false) })
	t.Run("https", func(t *testing.T) { test(t, true) })
}

func startServer(tb testing.TB, secure bool, maxConnections int, limits bounds, changes ...func(*Config)) *testServer {
	tb.Helper()
	s := &testServer{tb: tb, entered: make(chan struct{}, 16), release: make(chan struct{})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(tb, err)
	source := Source{Listener: fastconn.Wrap(listener)}
	if secure {
		certificate := testkit.NewCertificate(tb, "example.com")
		pair, err := tls.X509KeyPair([]byte(certificate.Cert), []byte(certificate.Key))
		testkit.Must(tb, err)
		source.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		s.trust = &tls.Config{ServerName: "example.com", RootCAs: x509.NewCertPool()}
		s.trust.RootCAs.AddCert(certificate.Leaf)
	}
	// The timeouts are too long to expire in a test, so any connection that the pool closes was closed to make room.
	config := Config{
		MaxConnections: maxConnections, ReadTimeout: time.Hour, IdleTimeout: time.Hour, WriteTimeout: time.Hour,
		Metrics: prometheus.NewRegistry(),
	}
	for _, change := range changes {
		change(&config)
	}
	s.pool = newPool(config, limits, []Source{source})
	s.server = &fasthttp.Server{
		Handler: s.answer, ConnState: NoteState, ReadBufferSize: MaxHeaderBytes,
		ErrorHandler: func(ctx *fasthttp.RequestCtx, err error) { ctx.Error(err.Error(), http.StatusServiceUnavailable) },
		Logger:       discardLogger{},
	}
	served := make(chan error, 1)
	go func() { served <- s.server.Serve(s.pool) }()
	tb.Cleanup(func() {
		testkit.Must(tb, s.server.Shutdown())
		testkit.Must(tb, s.pool.Close())
		testkit.Must(tb, <-served)
		testkit.Eventually(tb, "the pool has given back all its room", func() bool { return s.usage() == usage{} })
	})
	return s
}

type discardLogger struct{}

func (discardLogger) Printf(string, ...any) {}

func (s *testServer) answer(ctx *fasthttp.RequestCtx) {
	ctx.SetBody(ctx.Path())
	switch string(ctx.Path()) {
	case "/hold":
		s.entered <- struct{}{}
		<-s.release
	case "/endless":
		ctx.SetBodyStream(zeros{}, -1)
	case "/scheme":
		ctx.SetBody(ctx.URI().Scheme())
	}
	if s.pool.Full() {
		ctx.SetConnectionClose()
	}
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}

type usage struct{ open, idle, handshakes, active, receiving, inTransit, parkedBytes, receivingBytes int }

func (s *testServer) usage() usage {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return usage{
		p.open, p.idle.Len(), p.handshakes.Len(), len(p.active), p.receiving.Len(), p.inTransit,
		p.parkedBytes, p.receivingBytes,
	}
}

// awaitIdle waits until count connections are parked between requests, and the server holds none.
func (s *testServer) awaitIdle(count int) {
	s.tb.Helper()
	testkit.Eventually(s.tb, "the connections are parked", func() bool {
		now := s.usage()
		return now.idle == count && now.active == 0
	})
}

type client struct {
	net.Conn
	tb      testing.TB
	replies *bufio.Reader
}

// dialTCP opens a TCP connection to the server, without starting TLS.
func (s *testServer) dialTCP() *client {
	s.tb.Helper()
	conn, err := net.Dial("tcp", s.pool.Addr().String())
	testkit.Must(s.tb, err)
	testkit.Must(s.tb, conn.SetDeadline(time.Now().Add(time.Minute)))
	s.tb.Cleanup(func() { _ = conn.Close() })
	return &client{Conn: conn, tb: s.tb, replies: bufio.NewReaderSize(conn, 16)}
}

func (s *testServer) dial() *client {
	s.tb.Helper()
	c := s.dialTCP()
	if s.trust != nil {
		c.Conn = tls.Client(c.Conn, s.trust)
		c.replies.Reset(c.Conn)
	}
	return c
}

func request(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: example.com\r\n\r\n"
}

func (c *client) send(text string) *client {
	c.tb.Helper()
	_, err := io.WriteString(c, text)
	testkit.Must(c.tb, err)
	return c
}

// reply returns the body of the next reply.
func (c *client) reply() string {
	c.tb.Helper()
	response, err := http.ReadResponse(c.replies, nil)
	testkit.Must(c.tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(c.tb, err)
	return string(body)
}

func (c *client) visit(path string) *client {
	c.tb.Helper()
	testkit.Equal(c.tb, "the reply", c.send(request(path)).reply(), path)
	return c
}

// awaitHangUp fails the test unless the server closes the connection.
func (c *client) awaitHangUp() {
	c.tb.Helper()
	_, err := io.Copy(io.Discard, c.replies)
	netErr, ok := err.(net.Error) //nolint:errorlint // The error comes unwrapped from the connection.
	if ok && netErr.Timeout() {
		c.tb.Fatal("the server kept the connection open")
	}
}
