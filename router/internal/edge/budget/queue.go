package budget

import (
	"context"
	"slices"
	"time"
)

const (
	// maxWaiters is how many requests of one user may wait.
	maxWaiters = 512
	// maxAllWaiters bounds those of all users, since each holds one of the connections that visits need too.
	// A user who has fewer than fewWaiters may add one all the same, so that a crowd keeps nobody out.
	maxAllWaiters = 1024
	fewWaiters    = 4

	recheckInterval = 25 * time.Millisecond
)

// waiter is a request that waits for memory, a turn or both. It gets both at once,
// so that it never keeps a turn from others while it waits for memory.
type waiter struct {
	lease   *Lease
	party   *party
	need    Need
	granted chan struct{}
}

// mayWait reports whether a party may add a request to the queue.
func (b *Budget) mayWait(p *party) bool {
	if p == b.anonymous || len(p.waiters) >= maxWaiters {
		return false
	}
	all := 0
	for lane := range b.lanes {
		all += b.lanes[lane].waiting
	}
	return all < maxAllWaiters || len(p.waiters) < fewWaiters
}

func (b *Budget) enqueue(lease *Lease, need Need) *waiter {
	w := &waiter{lease: lease, party: lease.party, need: need, granted: make(chan struct{})}
	if len(w.party.waiters) == 0 {
		b.rotation = append(b.rotation, w.party)
	}
	w.party.waiters = append(w.party.waiters, w)
	b.lanes[need.Lane].waiting++
	b.serveWaiters(false)
	b.recheckSoon()
	return w
}

func (b *Budget) dequeue(w *waiter) {
	b.lanes[w.need.Lane].waiting--
	w.party.waiters = slices.DeleteFunc(w.party.waiters, func(other *waiter) bool { return other == w })
	if len(w.party.waiters) == 0 {
		b.leaveRotation(w.party)
	}
}

func (b *Budget) leaveRotation(p *party) {
	b.rotation = slices.DeleteFunc(b.rotation, func(other *party) bool { return other == p })
}

// await is called without the lock.
func (b *Budget) await(ctx context.Context, w *waiter) error {
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(w.party.waiters, w) {
		return nil // it was granted at the last moment
	}
	b.dequeue(w)
	return b.refuse(ErrBusy)
}

// serveWaiters grants all that it can, one request of each user in turn.
// The search for stalled clients is slow, so it is made only if mayCut is set.
func (b *Budget) serveWaiters(mayCut bool) {
	for {
		w := b.nextWaiter(mayCut)
		if w == nil {
			return
		}
		w.lease.grant(w.need)
		close(w.granted)
		b.dequeue(w)
		if len(w.party.waiters) > 0 {
			b.leaveRotation(w.party)
			b.rotation = append(b.rotation, w.party)
		}
	}
}

// nextWaiter returns the first waiter in the rotation that can be served, or nil.
func (b *Budget) nextWaiter(mayCut bool) *waiter {
	for _, p := range b.rotation {
		var (
			laneIsFull [laneCount]bool
			stallsLeft = mayCut
		)
		for _, w := range p.waiters {
			if w.lease.ended() || laneIsFull[w.need.Lane] {
				continue
			}
			if !b.hasTurnFor(w.lease, w.need) {
				laneIsFull[w.need.Lane] = true
				continue
			}
			if b.shortageOf(p, w.need.Bytes, w.lease.headroom(w.need)) == noShortage {
				return w
			}
			if stallsLeft && b.makeRoom(w.lease, w.need.Bytes, w.lease.headroom(w.need)) {
				return w
			}
			stallsLeft = false
		}
	}
	return nil
}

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
