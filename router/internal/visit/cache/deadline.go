package cache

import (
	"context"
	"sync/atomic"
	"time"

	"shortring/internal/wire"
)

// deadlineSharedFor is the most by which a fetch's timeout falls short.
const deadlineSharedFor = 10 * time.Millisecond

// deadlines gives fetches that begin together one context, and so one timer.
type deadlines struct {
	latest atomic.Pointer[deadline]
}

type deadline struct {
	ctx   context.Context
	began time.Time
	// cancel is never needed: others may be using the context, and it soon ends by itself.
	cancel context.CancelFunc
}

func (d *deadlines) next() context.Context {
	shared := d.latest.Load()
	if shared == nil || time.Since(shared.began) >= deadlineSharedFor {
		shared = &deadline{began: time.Now()}
		shared.ctx, shared.cancel = context.WithTimeout(context.Background(), wire.ReadTimeout)
		d.latest.Store(shared)
	}
	return shared.ctx
}
