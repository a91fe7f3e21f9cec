package budget

import (
	"context"
	"time"

	"shortring/internal/access"

	"github.com/valyala/fasthttp"
)

// renderWait is how long a visit waits for its turn to have a large page made.
const renderWait = 5 * time.Second

// AwaitRender holds a visit until it has a turn and the memory to have a large page made. All such
// visits together count as one user. The turn ends, and the charge shrinks, when the reply is settled.
func (b *Budget) AwaitRender(request *fasthttp.RequestCtx, bytes int) error {
	lease := b.Of(request)
	if err := lease.Assign(access.Public, Overhead(&request.Request.Header)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), renderWait)
	defer cancel()
	return lease.Take(ctx, Need{Bytes: bytes, Lane: Heavy})
}
