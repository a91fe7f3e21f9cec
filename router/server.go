package router

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/connections"
	"shortring/router/internal/reply"
	"shortring/router/internal/rest"
)

const (
	defaultReadTimeout = 10 * time.Second
	writeTimeout       = 30 * time.Second

	// maxReadBytes is above the limit of any route but those with an allowance. A body up to here is read before
	// it is refused, since a client that is cut off while it writes may never see why.
	maxReadBytes = 128 << 10
)

func (r *Router) newServer(config Config) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      r.handleAndMakeRoom,
		HeaderReceived:               r.large.Grant,
		ErrorHandler:                 r.refuseUnreadable,
		ReadTimeout:                  cmp.Or(config.ReadTimeout, defaultReadTimeout),
		IdleTimeout:                  connections.Linger,
		ConnState:                    connections.NoteState,
		WriteTimeout:                 writeTimeout,
		ReadBufferSize:               connections.MaxHeaderBytes,
		MaxRequestBodySize:           maxReadBytes,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
		Logger:                       serverLogger{r.logger},
	}
}

// refuseUnreadable answers a request that never reached a handler.
func (r *Router) refuseUnreadable(ctx *fasthttp.RequestCtx, err error) {
	r.large.Release(&ctx.Request.Header)
	defer func() { r.otherMeter.Record(ctx.Response.StatusCode(), 0) }()
	problem := api.Errorf(http.StatusBadRequest, "the request is not valid HTTP")
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		problem = api.Errorf(http.StatusRequestHeaderFieldsTooLarge, "the request line and headers are over the limit of %d KiB", connections.MaxHeaderBytes>>10)
	} else if errors.Is(err, connections.ErrCrowdedOut) {
		problem = api.Errorf(http.StatusServiceUnavailable, "%v", connections.ErrCrowdedOut)
	} else if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		problem = api.Errorf(http.StatusRequestTimeout, "the request did not arrive within %v", r.server.ReadTimeout)
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		if r.large.Refuse(ctx) {
			return
		}
		problem = rest.ErrBodyTooLarge
	}
	reply.Problem(ctx, problem)
}

// serverLogger takes fasthttp's lines.
type serverLogger struct{ logger *slog.Logger }

func (l serverLogger) Printf(format string, args ...any) {
	// This one is a client's mistake, and quotes its request, token and all.
	if !strings.HasPrefix(format, "error when serving connection") {
		l.logger.Warn(fmt.Sprintf(format, args...))
	}
}
