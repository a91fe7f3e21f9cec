package budget

import (
	"container/list"
	"context"
	"net"

	"shortring/internal/access"
)

// Lease is what one request holds of the budget. It is safe for concurrent use.
type Lease struct {
	budget *Budget
	conn   net.Conn

	party *party
	// place is in the party's list. It is nil once the lease has ended.
	place *list.Element
	held  int
	// lane is that of the turn which the lease has, if any.
	lane   Lane
	client pace
}

// Need is what a request asks for.
type Need struct {
	Bytes int
	// Lasting is for memory that stays held through an upload, a download or an import.
	Lasting bool
	// Lane is the kind of turn that the work needs, if any.
	Lane Lane
}

// Open returns an anonymous lease that holds nothing yet. It must be closed.
func (b *Budget) Open(conn net.Conn) *Lease {
	lease := &Lease{budget: b, conn: conn, client: pace{credit: grace}}
	b.mu.Lock()
	defer b.mu.Unlock()
	lease.join(b.anonymous)
	return lease
}

// Assign moves the lease to a user, and has it hold at least so many bytes. It never waits.
func (l *Lease) Assign(user access.User, bytes int) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.ended() {
		return ErrBusy
	}
	owner := b.users[user.ID]
	if owner == l.party {
		return nil
	}
	if owner == nil {
		owner = &party{id: user.ID}
		b.users[user.ID] = owner
	}
	owner.admin = user.Role == access.Admin
	bytes = max(bytes, l.held)
	l.leave()
	l.join(owner)
	if !b.makeRoom(l, bytes, 0) {
		return b.refuse(ErrBusy)
	}
	l.add(bytes)
	return nil
}

// Take adds to what the lease holds. A user's lease waits for that until ctx ends; an anonymous one never waits.
func (l *Lease) Take(ctx context.Context, need Need) error {
	queued, err := l.takeOrQueue(need)
	if queued == nil {
		return err
	}
	return l.budget.await(ctx, queued)
}

func (l *Lease) takeOrQueue(need Need) (*waiter, error) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case l.ended():
		return nil, ErrBusy
	case l.held+need.Bytes > shareBytes-l.headroom(need):
		return nil, b.refuse(ErrTooLarge)
	// Those who already wait for a turn come first.
	case (need.Lane == NoLane || b.lanes[need.Lane].waiting == 0 && b.hasTurnFor(l, need)) && b.makeRoom(l, need.Bytes, l.headroom(need)):
		l.grant(need)
		return nil, nil
	case !b.mayWait(l.party):
		return nil, b.refuse(ErrBusy)
	}
	return b.enqueue(l, need), nil
}

// Keep ends the lease's turn, and charges it with exactly so many bytes. They
// are in use already, so a user is charged even if that overdraws the budget.
func (l *Lease) Keep(bytes int) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.ended() {
		return ErrBusy
	}
	if l.party == b.anonymous && !b.makeRoom(l, bytes-l.held, 0) {
		return b.refuse(ErrBusy)
	}
	l.add(bytes - l.held)
	l.endTurn()
	b.serveWaiters(false)
	return nil
}

// EndTurn lets the next request have the lease's turn.
func (l *Lease) EndTurn() {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.lane != NoLane {
		l.endTurn()
		l.budget.serveWaiters(false)
	}
}

// Close gives everything back. It may be called again, and never fails.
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

// The methods below need the budget's lock.

// headroom returns what must still be free once the lease has what it needs.
func (l *Lease) headroom(need Need) int {
	switch anonymous := l.party == l.budget.anonymous; {
	case anonymous && need.Lasting:
		return anonymousHeadroom
	case anonymous:
		return 0
	case need.Lasting:
		return lastingHeadroom
	}
	return workHeadroom
}

func (l *Lease) ended() bool {
	return l.place == nil
}

func (l *Lease) join(p *party) {
	l.party = p
	l.place = p.leases.PushBack(l)
}

func (l *Lease) leave() {
	l.add(-l.held)
	l.party.leases.Remove(l.place)
	l.place = nil
	if l.party != l.budget.anonymous && l.party.leases.Len() == 0 {
		delete(l.budget.users, l.party.id)
	}
}

func (l *Lease) add(bytes int) {
	l.held += bytes
	l.party.held += bytes
	if l.party != l.budget.anonymous {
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
