package cache

import (
	"context"
	"sync/atomic"
	"time"

	"shortring/internal/wire"
)

// deadlineSharedFor is how long one context is handed to new fetches. A fetch's timeout can be this much too short.
const deadlineSharedFor = 10 * time.Millisecond

// deadlines gives fetches that begin at about the same time one context, so that they share one timer.
type deadlines struct {
	latest atomic.Pointer[deadline]
}

type deadline struct {
	ctx   context.Context
	began time.Time
	// cancel is never called, because other fetches may be using the context, and it soon ends by itself.
	cancel context.CancelFunc
}

// next returns the context for a fetch that begins now.
func (d *deadlines) next() context.Context {
	shared := d.latest.Load()
	if shared == nil || time.Since(shared.began) >= deadlineSharedFor {
		shared = &deadline{began: time.Now()}
		shared.ctx, shared.cancel = context.WithTimeout(context.Background(), wire.ReadTimeout)
		d.latest.Store(shared)
	}
	return shared.ctx
}
