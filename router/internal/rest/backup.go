package rest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/reply"
)

// parallelDumps bounds the dumps on one router. Each keeps a replica from packing while it lasts.
const parallelDumps = 4

func (a *API) recordBackup(c call) error {
	backup, err := readBody[api.Backup](c)
	if err != nil {
		return err
	}
	return respondEmpty(c, a.Prefixes.RecordBackup(c.Ctx, backup))
}

func (a *API) dumpPrefix(c call) error {
	prefix, err := a.Prefixes.Dumpable(c.Ctx, c.pathPart("prefix"))
	if err != nil {
		return err
	}
	select {
	case a.dumpTurns <- struct{}{}:
	default:
		return api.Errorf(http.StatusServiceUnavailable, "this router is sending %d dumps, which is its limit", parallelDumps)
	}
	body := a.beginDump(prefix, c.HTTP.Conn(), c.HTTP.Done())

	// Until the first byte, a failure can still be a status.
	stopWaiting := context.AfterFunc(c.Ctx, body.giveUp)
	_, err = body.frames.Peek(1)
	if stopWaiting(); err != nil {
		return errors.Join(fmt.Errorf("prefix %c: %w", prefix, err), body.Close())
	}
	reply.Bytes(c.HTTP, http.StatusOK, "application/octet-stream", nil)
	c.HTTP.Response.Header.Set("X-Accel-Buffering", "no") // or nginx spools it to its disk
	c.HTTP.SetConnectionClose()
	c.HTTP.SetBodyStream(body, -1)
	return nil
}

// dumpBody is a reply that lasts for as long as both its replica and its reader keep up.
type dumpBody struct {
	frames *bufio.Reader
	pipe   *io.PipeReader
	conn   net.Conn
	giveUp func()
	// ended is closed once the replica is let go. Close waits for that, so a shutdown does too.
	ended, closed chan struct{}
}

func (a *API) beginDump(prefix byte, conn net.Conn, shutdown <-chan struct{}) *dumpBody {
	ctx, giveUp := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	body := &dumpBody{
		frames: bufio.NewReader(wire.GiveUpOnSilence(reader, giveUp)), pipe: reader, conn: conn, giveUp: giveUp,
		ended: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() {
		defer close(body.ended)
		defer func() { <-a.dumpTurns }()
		sent := &notedWriter{to: writer}
		err := a.Prefixes.Dump(ctx, prefix, sent)
		if err != nil && sent.anything {
			a.Logger.Warn("a dump broke off", "prefix", string(prefix), "cause", err)
			err = wire.NewDumpWriter(writer).Abort(err)
		}
		writer.CloseWithError(err)
	}()
	go func() {
		select {
		case <-body.closed:
		case <-shutdown:
			giveUp()
			_ = conn.Close() // ends a write to a reader that has stalled
		}
	}()
	return body
}

// Read gives each piece a deadline of its own, in place of the server's one for the whole reply.
func (b *dumpBody) Read(into []byte) (int, error) {
	n, err := b.frames.Read(into)
	if deadlineErr := b.conn.SetWriteDeadline(time.Now().Add(wire.DumpSilence)); deadlineErr != nil {
		return 0, deadlineErr
	}
	return n, err
}

func (b *dumpBody) Close() error {
	b.giveUp()
	err := b.pipe.Close()
	<-b.ended
	close(b.closed)
	return err
}

type notedWriter struct {
	to       io.Writer
	anything bool
}

func (w *notedWriter) Write(data []byte) (int, error) {
	w.anything = true
	return w.to.Write(data)
}
