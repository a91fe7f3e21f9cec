package rest

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/front/stream"
)

// parallelDumps limits the dumps that one router sends at a time, because a replica cannot pack its links while it is
// being dumped.
const parallelDumps = 4

func (a *API) recordBackup(c call) error {
	backup, err := readBody[api.Backup](c)
	if err != nil {
		return err
	}
	return respondEmpty(c, a.Prefixes.RecordBackup(c.Ctx, backup))
}

// dumpPrefix streams a dump of a prefix. A failure before the first byte is answered with an error status. After that
// the status has been sent, so the failure is written into the dump itself.
func (a *API) dumpPrefix(c call) error {
	prefix, err := a.Prefixes.Dumpable(c.Ctx, c.pathPart("prefix"))
	if err != nil {
		return err
	}
	select {
	case a.dumps <- struct{}{}:
	default:
		return api.Errorf(http.StatusServiceUnavailable, "this router is sending %d dumps, which is its limit", parallelDumps)
	}
	body, err := stream.Begin(c.Call, func(ctx context.Context, to io.Writer) error {
		defer func() { <-a.dumps }()
		sent := &trackingWriter{to: to}
		err := a.Prefixes.Dump(ctx, prefix, sent)
		if err != nil && sent.written {
			a.Logger.Warn("a dump broke off", "prefix", string(prefix), "cause", err)
			err = wire.NewDumpWriter(to).Abort(err)
		}
		return err
	})
	if err != nil {
		<-a.dumps
		return err
	}
	if err := body.Await(c.Ctx); err != nil {
		return fmt.Errorf("prefix %c: %w", prefix, err)
	}
	body.Send("application/octet-stream")
	return nil
}

// trackingWriter passes writes on, and remembers whether there has been any.
type trackingWriter struct {
	to      io.Writer
	written bool
}

func (w *trackingWriter) Write(data []byte) (int, error) {
	w.written = true
	return w.to.Write(data)
}
