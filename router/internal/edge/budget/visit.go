package budget

import (
	"context"
	"time"

	"shortring/internal/access"

	"github.com/valyala/fasthttp"
)

// renderWait is how long a visit waits for the turn and the memory to render a large page.
const renderWait = 5 * time.Second

// AwaitRender blocks a visit until it has the memory to render a large page, and a turn in the Heavy lane, which limits
// how much CPU-bound work runs at once. All such visits together count as one user. Budget.ChargeReply later ends the
// turn, and gives back the memory that the reply does not need.
func (b *Budget) AwaitRender(request *fasthttp.RequestCtx, bytes int) error {
	lease := b.Of(request)
	if err := lease.Assign(access.Public, Overhead(&request.Request.Header)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), renderWait)
	defer cancel()
	return lease.Take(ctx, Need{Bytes: bytes, Lane: Heavy})
}
