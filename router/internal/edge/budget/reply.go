package budget

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// smallBytes is the largest body or reply that goes without a lease, and the largest buffer that a connection keeps.
	smallBytes = 8 << 10

	// pieceBytes is how much of a reply is written at a time.
	pieceBytes = 64 << 10

	// WriteTimeout is how long a client may take over a reply that is no stream.
	WriteTimeout = 30 * time.Second
)

// The server would otherwise keep the largest buffer that a connection ever needed, with nobody charged for it.
func init() {
	fasthttp.SetBodySizePoolLimit(smallBytes, smallBytes)
}

// Settle is called once a request has its reply. It gives back all that the work
// took, and keeps a large reply charged until the client has read it.
//
// If it fails, the reply is too large to hold for an anonymous caller, and must be replaced.
func (b *Budget) Settle(request *fasthttp.RequestCtx) error {
	lease := LeaseOf(request)
	if lease != nil {
		dropInput(request)
	}
	if request.Response.IsBodyStream() {
		return nil // a stream sees to its own charge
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
	// The server leaves this deadline alone, so it cannot undo a cut-off.
	_ = request.SetWriteDeadline(time.Now().Add(WriteTimeout)) // on a closed connection the write fails anyway
	request.Response.SwapBody(nil)                             // the buffer is ours from here on
	request.Response.SetBodyStream(&pacedReply{Reader: bytes.NewReader(body), body: body, lease: lease}, len(body))
	return nil
}

// dropInput frees the request's body, and the fields that were parsed from a large one.
func dropInput(request *fasthttp.RequestCtx) {
	large := request.Request.Header.ContentLength() > smallBytes
	request.Request.ResetBody()
	if large || request.PostArgs().Len() > smallBytes/fieldBytes {
		*request.PostArgs() = fasthttp.Args{}
	}
}

// pacedReply tells its lease how well the client keeps up.
type pacedReply struct {
	io.Reader
	body  []byte
	lease *Lease
}

// SupportsBodyWriteTo has the server call WriteTo in place of Read.
func (*pacedReply) SupportsBodyWriteTo() bool { return true }

func (r *pacedReply) WriteTo(client io.Writer) (int64, error) {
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
	r.lease.AwaitReader() // the server has yet to flush the end
	return int64(sent), nil
}
