// Package stream sends replies of any length.
//
// A streamed reply continues for as long as the client keeps reading, or until the router shuts down. If the source of
// the data fails, the connection is broken off, so that the client cannot mistake a truncated body for a complete one.
// The reply stays charged to the budget until it ends.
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

// pageBytes is the memory that a stream is charged. It covers the one page of links, or frame of a dump, that the
// stream holds while the client reads it.
const pageBytes = 3 << 20

// Body is a streamed reply whose source has started. The caller must call Send on it, unless Await fails.
type Body struct {
	request *fasthttp.RequestCtx
	content io.Reader
	pipe    *io.PipeReader
	conn    net.Conn
	cancel  func()
	lease   *budget.Lease
	// unsent is the number of bytes that the last Read gave the server to send.
	unsent int
	// ended is closed when the function that writes the stream has returned. Close waits for that, and therefore so
	// does a shutdown. closed is closed at the end of Close.
	ended, closed chan struct{}
}

// Begin starts write in a goroutine to produce the reply. write outlives the handler, so it must not use the request.
// Its context carries the call's lease. write is always called, unless Begin returns an error.
func Begin(call admission.Call, write func(context.Context, io.Writer) error) (*Body, error) {
	if err := call.KeepRunning(pageBytes); err != nil {
		return nil, err
	}
	request := call.HTTP
	lease := budget.LeaseOf(call.Ctx)
	ctx, cancel := context.WithCancel(budget.With(context.Background(), lease))
	reader, writer := io.Pipe()
	body := &Body{
		request: request, content: reader, pipe: reader, conn: request.Conn(), cancel: cancel, lease: lease,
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
			cancel()
			_ = body.conn.Close() // This interrupts a write to a client that has stopped reading.
		}
	}()
	return body, nil
}

// Await waits for the first byte of the stream, so that a failure before that byte can still be reported with an error
// status. From this call on, the source is cancelled if it produces nothing for wire.DumpSilence.
func (b *Body) Await(ctx context.Context) error {
	content := bufio.NewReader(wire.GiveUpOnSilence(b.pipe, b.cancel))
	b.content = content
	stopWaiting := context.AfterFunc(ctx, b.cancel)
	_, err := content.Peek(1)
	stopWaiting()
	if err != nil {
		_ = b.Close()
	}
	return err
}

// Send makes the stream the request's reply.
func (b *Body) Send(contentType string) {
	reply.Bytes(b.request, http.StatusOK, contentType, nil)
	b.request.Response.Header.Set("X-Accel-Buffering", "no") // Otherwise nginx buffers the reply on its disk.
	b.request.Response.ImmediateHeaderFlush = true
	b.request.SetConnectionClose()
	b.request.SetBodyStream(b, -1)
}

// Read gives the server the next piece of the reply. It sets a new write deadline for each piece, which replaces the
// connection's usual timeout.
func (b *Body) Read(into []byte) (int, error) {
	b.lease.Moved(b.unsent)
	n, err := b.content.Read(into)
	b.unsent = n
	// The deadline must be set before AwaitReader. From then on the budget may cut the request off, and setting a
	// deadline afterwards could undo that.
	if deadlineErr := b.conn.SetWriteDeadline(time.Now().Add(wire.DumpSilence)); deadlineErr != nil {
		return 0, deadlineErr
	}
	if !b.lease.AwaitReader() {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

// Close cancels the source and waits for it to stop. The server calls Close when it has finished with the reply, so a
// handler must not.
func (b *Body) Close() error {
	b.cancel()
	err := b.pipe.Close()
	<-b.ended
	close(b.closed)
	return err
}
