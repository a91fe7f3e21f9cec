package budget

import (
	"container/list"
	"context"
	"net"

	"shortring/internal/access"
)

// Lease records the memory and the turn that one request holds. It is safe for concurrent use.
type Lease struct {
	budget *Budget
	conn   net.Conn

	holder *holder
	// element is the lease's entry in its holder's list of leases. It is nil once the lease has ended.
	element *list.Element
	held    int
	// lane is the lane in which the lease has a turn, or NoLane.
	lane   Lane
	client clientProgress
}

// Need is the memory and the turn that a request asks for.
type Need struct {
	Bytes int
	// LongLived is true for memory that stays held throughout an upload, a download or an import.
	LongLived bool
	// Lane is the kind of turn that the work needs, if any.
	Lane Lane
}

// Open returns an anonymous lease that holds nothing yet. The caller must close it.
func (b *Budget) Open(conn net.Conn) *Lease {
	lease := &Lease{budget: b, conn: conn, client: clientProgress{credit: grace}}
	b.mu.Lock()
	defer b.mu.Unlock()
	lease.join(b.anonymous)
	return lease
}

// Assign moves the lease to a user, and raises its charge to at least bytes. It does nothing if the lease already
// belongs to that user. It never waits: if the memory is not available, it returns ErrBusy.
func (l *Lease) Assign(user access.User, bytes int) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.ended() {
		return ErrBusy
	}
	owner := b.users[user.ID]
	if owner == l.holder {
		return nil
	}
	if owner == nil {
		owner = &holder{id: user.ID}
		b.users[user.ID] = owner
	}
	owner.admin = access.May(user, access.UseReserve, access.Shared)
	bytes = max(bytes, l.held)
	l.leave()
	l.join(owner)
	if !b.makeRoom(l, bytes, 0) {
		return b.refuse(ErrBusy)
	}
	l.add(bytes)
	return nil
}

// Take adds the needed memory and turn to the lease. If they are not available, a user's lease waits until ctx ends,
// and an anonymous lease is refused at once.
func (l *Lease) Take(ctx context.Context, need Need) error {
	queued, err := l.takeOrQueue(need)
	if queued == nil {
		return err
	}
	return l.budget.await(ctx, queued)
}

// takeOrQueue grants the need, refuses it, or queues it. It returns a waiter only if it has queued the need.
func (l *Lease) takeOrQueue(need Need) (*waiter, error) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case l.ended():
		return nil, ErrBusy
	case l.held+need.Bytes > shareBytes-l.headroom(need):
		return nil, b.refuse(ErrTooLarge)
	// A request may take a turn at once only if no other request is waiting in its lane.
	case (need.Lane == NoLane || b.lanes[need.Lane].waiting == 0 && b.hasTurnFor(l, need)) &&
		b.makeRoom(l, need.Bytes, l.headroom(need)):
		l.grant(need)
		return nil, nil
	case !b.mayWait(l.holder):
		return nil, b.refuse(ErrBusy)
	}
	return b.enqueue(l, need), nil
}

// Keep ends the lease's turn, and sets its charge to exactly bytes. That memory is already in use, so a user is charged
// even if that exceeds the budget. An anonymous lease gets ErrBusy instead.
func (l *Lease) Keep(bytes int) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.ended() {
		return ErrBusy
	}
	if l.holder == b.anonymous && !b.makeRoom(l, bytes-l.held, 0) {
		return b.refuse(ErrBusy)
	}
	l.add(bytes - l.held)
	l.endTurn()
	b.serveWaiters(false)
	return nil
}

// EndTurn ends the lease's turn, if it has one, so that the next request can run. The lease keeps its memory.
func (l *Lease) EndTurn() {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.lane != NoLane {
		l.endTurn()
		l.budget.serveWaiters(false)
	}
}

// Close releases the lease's memory and turn. It may be called more than once, and always returns nil.
func (l *Lease) Close() error {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if !l.ended() {
		l.endTurn()
		l.leave()
		l.budget.serveWaiters(false)
	}
	return nil
}

// The caller of each method below must hold the budget's lock.

// headroom returns how much memory must remain free after the lease is granted the need.
func (l *Lease) headroom(need Need) int {
	anonymous := l.holder == l.budget.anonymous
	switch {
	case anonymous && need.LongLived:
		return anonymousHeadroom
	case anonymous:
		return 0
	case need.LongLived:
		return lastingHeadroom
	}
	return workHeadroom
}

func (l *Lease) ended() bool {
	return l.element == nil
}

func (l *Lease) join(h *holder) {
	l.holder = h
	l.element = h.leases.PushBack(l)
}

// leave releases the lease's memory and removes the lease from its holder. It forgets a user who has no leases left.
func (l *Lease) leave() {
	l.add(-l.held)
	l.holder.leases.Remove(l.element)
	l.element = nil
	if l.holder != l.budget.anonymous && l.holder.leases.Len() == 0 {
		delete(l.budget.users, l.holder.id)
	}
}

func (l *Lease) add(bytes int) {
	l.held += bytes
	l.holder.held += bytes
	if l.holder != l.budget.anonymous {
		l.budget.usersHeld += bytes
	}
}

func (l *Lease) grant(need Need) {
	l.add(need.Bytes)
	if need.Lane != NoLane {
		l.endTurn()
		l.beginTurn(need.Lane)
	}
}
