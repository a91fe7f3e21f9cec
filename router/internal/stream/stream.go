// Package stream sends replies of any length, a few at a time.
//
// Such a reply lasts for as long as its reader keeps up, and ends at a shutdown. If
// its source fails, the connection is broken, so a short body never passes for whole.
package stream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/reply"
)

// Streams are those of one kind on one router.
type Streams struct {
	plural string
	turns  chan struct{}
}

// New returns streams of which so many may run at once. Their name is for the refusal of one more.
func New(plural string, limit int) *Streams {
	return &Streams{plural: plural, turns: make(chan struct{}, limit)}
}

// Body is a stream that has begun. It must be sent, unless Await fails.
type Body struct {
	request *fasthttp.RequestCtx
	content io.Reader
	pipe    *io.PipeReader
	conn    net.Conn
	giveUp  func()
	// ended is closed once the source is let go. Close waits for that, so a shutdown does too.
	ended, closed chan struct{}
}

// Begin starts write, which outlives the handler and so must not use the request.
func (s *Streams) Begin(request *fasthttp.RequestCtx, write func(context.Context, io.Writer) error) (*Body, error) {
	select {
	case s.turns <- struct{}{}:
	default:
		return nil, api.Errorf(http.StatusServiceUnavailable, "this router is sending %d %s, which is its limit", cap(s.turns), s.plural)
	}
	ctx, giveUp := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	body := &Body{
		request: request, content: reader, pipe: reader, conn: request.Conn(), giveUp: giveUp,
		ended: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() {
		defer close(body.ended)
		defer func() { <-s.turns }()
		writer.CloseWithError(write(ctx, writer))
	}()
	shutdown := request.Done()
	go func() {
		select {
		case <-body.closed:
		case <-shutdown:
			giveUp()
			_ = body.conn.Close() // ends a write to a reader that has stalled
		}
	}()
	return body, nil
}

// Await waits for the first byte, until which a failure can still be a status. From now on a source that falls silent is given up.
func (b *Body) Await(ctx context.Context) error {
	content := bufio.NewReader(wire.GiveUpOnSilence(b.pipe, b.giveUp))
	b.content = content
	stopWaiting := context.AfterFunc(ctx, b.giveUp)
	_, err := content.Peek(1)
	if stopWaiting(); err != nil {
		_ = b.Close()
	}
	return err
}

// Send makes the stream the request's reply.
func (b *Body) Send(contentType string) {
	reply.Bytes(b.request, http.StatusOK, contentType, nil)
	b.request.Response.Header.Set("X-Accel-Buffering", "no") // or nginx spools it to its disk
	b.request.Response.ImmediateHeaderFlush = true
	b.request.SetConnectionClose()
	b.request.SetBodyStream(b, -1)
}

// Read gives each piece a deadline of its own, in place of the server's one for the whole reply.
func (b *Body) Read(into []byte) (int, error) {
	n, err := b.content.Read(into)
	if deadlineErr := b.conn.SetWriteDeadline(time.Now().Add(wire.DumpSilence)); deadlineErr != nil {
		return 0, deadlineErr
	}
	return n, err
}

// Close is the server's to call.
func (b *Body) Close() error {
	b.giveUp()
	err := b.pipe.Close()
	<-b.ended
	close(b.closed)
	return err
}
