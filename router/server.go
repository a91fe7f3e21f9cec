package router

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/problems"
)

const defaultReadTimeout = 10 * time.Second

// newServer returns the HTTP server. It has no timeouts, because the pool of connections applies them.
func (r *Router) newServer() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      r.handleAndMakeRoom,
		HeaderReceived:               r.intake.Begin,
		ErrorHandler:                 r.refuseUnreadable,
		ConnState:                    connections.NoteState,
		ReadBufferSize:               connections.MaxHeaderBytes,
		StreamRequestBody:            true,
		MaxRequestBodySize:           1, // The server reads only this much. The intake reads and limits the rest.
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
		Logger:                       serverLogger{r.logger},
	}
}

// refuseUnreadable answers a request that the server could not read, and that therefore never reached a handler.
func (r *Router) refuseUnreadable(ctx *fasthttp.RequestCtx, err error) {
	defer func() { r.otherMeter.Record(ctx.Response.StatusCode(), 0) }()
	problem := api.Errorf(http.StatusBadRequest, "the request is not valid HTTP")
	if _, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLong {
		problem = api.Errorf(http.StatusRequestHeaderFieldsTooLarge,
			"the request line and headers are over the limit of %d KiB", connections.MaxHeaderBytes>>10)
	} else if errors.Is(err, connections.ErrCrowdedOut) {
		problem = problems.Of(connections.ErrCrowdedOut)
	} else if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		problem = api.Errorf(http.StatusRequestTimeout, "the request did not arrive within %v", r.readTimeout)
	}
	reply.Problem(ctx, problem)
}

// serverLogger passes fasthttp's log lines to the router's logger, as warnings.
type serverLogger struct{ logger *slog.Logger }

func (l serverLogger) Printf(format string, args ...any) {
	// The line about a connection's error is dropped. It reports a client's mistake, and quotes the request, which may
	// hold a token.
	if !strings.HasPrefix(format, "error when serving connection") {
		l.logger.Warn(fmt.Sprintf(format, args...))
	}
}
