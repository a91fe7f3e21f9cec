package budget

import (
	"context"
	"slices"
	"time"
)

const (
	// maxWaiters is how many requests of one user may wait.
	maxWaiters = 512
	// maxAllWaiters limits the waiting requests of all users together, because each occupies a connection that visits
	// need too. A user with fewer than fewWaiters waiting requests may exceed this limit, so that other users cannot
	// lock that user out.
	maxAllWaiters = 1024
	fewWaiters    = 4

	// recheckInterval is how often waiting requests are checked against stalled clients and expired turns.
	recheckInterval = 25 * time.Millisecond
)

// waiter is a request that waits for memory, a turn or both. It is granted both together, so that it never occupies a
// turn while it waits for memory.
type waiter struct {
	lease   *Lease
	holder  *holder
	need    Need
	granted chan struct{}
}

// mayWait reports whether a holder may add a request to the queue.
func (b *Budget) mayWait(h *holder) bool {
	if h == b.anonymous || len(h.waiters) >= maxWaiters {
		return false
	}
	all := 0
	for lane := range b.lanes {
		all += b.lanes[lane].waiting
	}
	return all < maxAllWaiters || len(h.waiters) < fewWaiters
}

func (b *Budget) enqueue(lease *Lease, need Need) *waiter {
	w := &waiter{lease: lease, holder: lease.holder, need: need, granted: make(chan struct{})}
	if len(w.holder.waiters) == 0 {
		b.rotation = append(b.rotation, w.holder)
	}
	w.holder.waiters = append(w.holder.waiters, w)
	b.lanes[need.Lane].waiting++
	b.serveWaiters(false)
	b.recheckSoon()
	return w
}

func (b *Budget) dequeue(w *waiter) {
	b.lanes[w.need.Lane].waiting--
	w.holder.waiters = slices.DeleteFunc(w.holder.waiters, func(other *waiter) bool { return other == w })
	if len(w.holder.waiters) == 0 {
		b.leaveRotation(w.holder)
	}
}

func (b *Budget) leaveRotation(h *holder) {
	b.rotation = slices.DeleteFunc(b.rotation, func(other *holder) bool { return other == h })
}

// await blocks until the waiter's need is granted. If ctx ends first, it removes the waiter and returns ErrBusy. The
// caller must not hold the budget's lock.
func (b *Budget) await(ctx context.Context, w *waiter) error {
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(w.holder.waiters, w) {
		return nil // The need was granted just as ctx ended.
	}
	b.dequeue(w)
	return b.refuse(ErrBusy)
}

// serveWaiters grants as many waiting requests as it can, one request of each user in turn. It cuts off other requests
// to make room only if mayCutOff is true, because the search for them is slow.
func (b *Budget) serveWaiters(mayCutOff bool) {
	for {
		w := b.nextWaiter(mayCutOff)
		if w == nil {
			return
		}
		w.lease.grant(w.need)
		close(w.granted)
		b.dequeue(w)
		if len(w.holder.waiters) > 0 {
			b.leaveRotation(w.holder)
			b.rotation = append(b.rotation, w.holder)
		}
	}
}

// nextWaiter returns the first waiter in the rotation that can be served, or nil.
func (b *Budget) nextWaiter(mayCutOff bool) *waiter {
	for _, h := range b.rotation {
		var (
			laneIsFull [laneCount]bool
			tryCutOff  = mayCutOff
		)
		for _, w := range h.waiters {
			if w.lease.ended() || laneIsFull[w.need.Lane] {
				continue
			}
			if !b.hasTurnFor(w.lease, w.need) {
				laneIsFull[w.need.Lane] = true
				continue
			}
			if b.shortageOf(h, w.need.Bytes, w.lease.headroom(w.need)) == noShortage {
				return w
			}
			if tryCutOff && b.makeRoom(w.lease, w.need.Bytes, w.lease.headroom(w.need)) {
				return w
			}
			tryCutOff = false
		}
	}
	return nil
}

// recheckSoon starts the recheck timer, if any request is waiting and the timer is not already running.
func (b *Budget) recheckSoon() {
	if b.recheck != nil || len(b.rotation) == 0 {
		return
	}
	b.recheck = time.AfterFunc(recheckInterval, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.recheck = nil
		b.serveWaiters(true)
		b.recheckSoon()
	})
}
