// Package stream sends replies of any length.
//
// Such a reply lasts for as long as its reader keeps up, and ends at a shutdown. If
// its source fails, the connection is broken, so a short body never passes for whole.
// It stays charged to the budget until it ends.
package stream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/wire"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/admission"
)

// pageBytes covers the page or the frame that a stream holds while its reader takes it.
const pageBytes = 3 << 20

// Body is a stream that has begun. It must be sent, unless Await fails.
type Body struct {
	request *fasthttp.RequestCtx
	content io.Reader
	pipe    *io.PipeReader
	conn    net.Conn
	giveUp  func()
	lease   *budget.Lease
	// unsent is the size of the piece that the server was last given.
	unsent int
	// ended is closed once the source is let go. Close waits for that, so a shutdown does too.
	ended, closed chan struct{}
}

// Begin starts write, which outlives the handler and so must not use the request. Its context has the call's lease.
// Unless Begin fails, write is called.
func Begin(call admission.Call, write func(context.Context, io.Writer) error) (*Body, error) {
	if err := call.Linger(pageBytes); err != nil {
		return nil, err
	}
	request, lease := call.HTTP, budget.LeaseOf(call.Ctx)
	ctx, giveUp := context.WithCancel(budget.With(context.Background(), lease))
	reader, writer := io.Pipe()
	body := &Body{
		request: request, content: reader, pipe: reader, conn: request.Conn(), giveUp: giveUp, lease: lease,
		ended: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() {
		defer close(body.ended)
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
	b.lease.Moved(b.unsent)
	n, err := b.content.Read(into)
	b.unsent = n
	// The deadline is set before the wait begins, or it could undo a cut-off.
	if deadlineErr := b.conn.SetWriteDeadline(time.Now().Add(wire.DumpSilence)); deadlineErr != nil {
		return 0, deadlineErr
	}
	if !b.lease.AwaitReader() {
		return 0, os.ErrDeadlineExceeded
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
