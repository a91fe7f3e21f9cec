package budget

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// smallBytes is the size of the largest body or reply that needs no lease. It is also the size of the largest body
	// buffer that a connection keeps between requests.
	smallBytes = 8 << 10

	// pieceBytes is how much of a reply is written at a time.
	pieceBytes = 64 << 10

	// WriteTimeout is how long a client has to read a reply that is not a stream.
	WriteTimeout = 30 * time.Second
)

// init limits the body buffers that the server reuses. The server would otherwise keep the largest buffer that a
// connection ever needed, and no lease would be charged for it.
func init() {
	fasthttp.SetBodySizePoolLimit(smallBytes, smallBytes)
}

// ChargeReply adjusts a request's lease once the reply is ready. It releases the turn and the memory that the work
// took. A large reply stays charged until the client has read it.
//
// ChargeReply returns an error if the lease has been cut off, or if there is no memory to hold a large reply for an
// anonymous caller. The caller must then replace the reply.
func (b *Budget) ChargeReply(request *fasthttp.RequestCtx) error {
	lease := LeaseOf(request)
	if lease != nil {
		dropInput(request)
	}
	if request.Response.IsBodyStream() {
		return nil // A streamed reply manages its own lease.
	}
	body := request.Response.Body()
	if len(body) <= smallBytes {
		if lease == nil {
			return nil
		}
		return lease.Close()
	}
	lease = b.Of(request)
	if err := lease.Keep(Overhead(&request.Request.Header) + cap(body)); err != nil {
		return err
	}
	// All pieces of the reply share one deadline. An error means that the connection is closed, and then the write
	// fails anyway.
	_ = request.SetWriteDeadline(time.Now().Add(WriteTimeout))
	// Take the buffer away from the response, so that the server does not reuse it while it is being sent.
	request.Response.SwapBody(nil)
	request.Response.SetBodyStream(&trackedReply{Reader: bytes.NewReader(body), body: body, lease: lease}, len(body))
	return nil
}

// dropInput frees the request's body. It also frees the parsed form fields, if the body was large or had many fields.
func dropInput(request *fasthttp.RequestCtx) {
	large := request.Request.Header.ContentLength() > smallBytes
	request.Request.ResetBody()
	if large || request.PostArgs().Len() > smallBytes/fieldBytes {
		*request.PostArgs() = fasthttp.Args{}
	}
}

// trackedReply is a reply body that is written in pieces, and reports the client's progress to its lease.
type trackedReply struct {
	io.Reader
	body  []byte
	lease *Lease
}

// SupportsBodyWriteTo makes the server call WriteTo instead of Read.
func (*trackedReply) SupportsBodyWriteTo() bool { return true }

func (r *trackedReply) WriteTo(client io.Writer) (int64, error) {
	sent := 0
	for sent < len(r.body) {
		if !r.lease.AwaitReader() {
			return int64(sent), os.ErrDeadlineExceeded
		}
		n, err := client.Write(r.body[sent:min(sent+pieceBytes, len(r.body))])
		sent += n
		if err != nil {
			return int64(sent), err
		}
		r.lease.Moved(n)
	}
	r.lease.AwaitReader() // The server still has to flush the last bytes, which may wait for the client.
	return int64(sent), nil
}
