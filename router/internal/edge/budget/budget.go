// Package budget shares a router's memory and cores between requests.
//
// Every request that calls an API, or has more than a small body or reply, holds
// a Lease. The lease is charged before memory is used, and ends once the reply
// has been written. An ordinary redirect has no lease, and takes no lock.
//
// Three rules keep the sharing fair:
//
//   - One user can hold only a share, and the last of the memory is kept for
//     users who hold little and for admins. Callers who have not proved who
//     they are have a pool of their own.
//   - Requests that must wait are served one user after another.
//   - When memory is short, a request whose client has stalled is cut off,
//     or else an upload of a user who holds far more than the one who waits.
package budget

import (
	"cmp"
	"container/list"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/api"
)

const (
	// anonymousBytes is the pool of all callers who are not known, or not known yet.
	anonymousBytes = 24 << 20

	// usersBytes is the pool of all users, and shareBytes is the most that one of them can hold.
	usersBytes = 136 << 20
	shareBytes = 80 << 20

	// The last adminReserve bytes of the users' pool go only to admins. The
	// modestReserve bytes before them go also to users who hold at most modestBytes.
	adminReserve  = 16 << 20
	modestReserve = 16 << 20
	modestBytes   = 5 << 20

	// workHeadroom is what work leaves free, so that small calls still get in.
	workHeadroom = 4 << 20

	// lastingHeadroom is what uploads and downloads leave free. Without it they
	// could fill the pool, and then all wait for the memory to work on their data.
	lastingHeadroom = 40 << 20

	// anonymousHeadroom is what visits that may wait for long leave free for requests that are still arriving.
	anonymousHeadroom = anonymousBytes / 2
)

// The refusals. A request that gets one has changed nothing.
var (
	ErrBusy = api.Errorf(http.StatusServiceUnavailable,
		"this router has no memory or turn free for the request; try again in a moment, with fewer large requests at once")
	ErrTooLarge = api.Errorf(http.StatusRequestEntityTooLarge,
		"the request needs more than the %d MiB of memory that one user may hold; send or ask for less at a time", shareBytes>>20)
)

// Budget is safe for concurrent use.
type Budget struct {
	metrics metrics

	// mu guards all below, and every party and lease.
	mu        sync.Mutex
	anonymous *party
	users     map[string]*party
	// usersHeld is the sum of what all users hold.
	usersHeld int
	// rotation has the users who are waiting. The one who was served last is at its end.
	rotation []*party
	lanes    [laneCount]lane
	// recheck runs while anyone waits, since clients stall and turns lapse without an event.
	recheck *time.Timer
}

// party is one user, or all anonymous callers together.
type party struct {
	id    string
	admin bool
	held  int
	// leases has the oldest first.
	leases  list.List
	waiters []*waiter
}

// New returns an unused budget for a router with so many cores.
func New(cores int, registry prometheus.Registerer) *Budget {
	b := &Budget{anonymous: &party{}, users: map[string]*party{}, lanes: newLanes(cores)}
	b.metrics = newMetrics(b, registry)
	return b
}

// shortage says which bound keeps a party from taking more memory.
type shortage int

const (
	noShortage shortage = iota
	ofShare
	ofPool
)

// shortageOf reports whether a party can take more bytes and still leave the headroom free.
func (b *Budget) shortageOf(p *party, bytes, headroom int) shortage {
	after := p.held + bytes
	if p == b.anonymous {
		if after > anonymousBytes-headroom {
			return ofShare
		}
		return noShortage
	}
	pool := usersBytes
	if !p.admin {
		pool -= adminReserve
	}
	if !p.admin && after > modestBytes {
		pool -= modestReserve
	}
	switch {
	case after > shareBytes-headroom:
		return ofShare
	case b.usersHeld+bytes > pool-headroom:
		return ofPool
	}
	return noShortage
}

// makeRoom reports whether a lease can take more bytes. It cuts off stalled clients if that helps.
func (b *Budget) makeRoom(asker *Lease, bytes, headroom int) bool {
	for {
		var victim *Lease
		switch b.shortageOf(asker.party, bytes, headroom) {
		case noShortage:
			return true
		case ofShare:
			victim = b.stalledOf(asker.party, asker)
		case ofPool:
			victim = cmp.Or(b.stalledOfLargestHolder(asker), b.overShare(asker, bytes))
		}
		if victim == nil {
			return false
		}
		victim.cutOff()
	}
}

// stalledOf returns a party's oldest lease that may be cut off for the asker, or nil.
//
// An anonymous client gets no grace. A flood of half-sent requests would
// otherwise keep the pool full, whereas a whole request passes through at once.
func (b *Budget) stalledOf(p *party, asker *Lease) *Lease {
	now := time.Now()
	for place := p.leases.Front(); place != nil; place = place.Next() {
		lease, _ := place.Value.(*Lease)
		if lease != asker && lease.client.awaited() && (p == b.anonymous || lease.client.stalled(now)) {
			return lease
		}
	}
	return nil
}

// stalledOfLargestHolder spares admins unless an admin asks, so that no other user can break off a backup.
func (b *Budget) stalledOfLargestHolder(asker *Lease) (victim *Lease) {
	for _, p := range b.users {
		if p.admin && !asker.party.admin || victim != nil && p.held <= victim.party.held {
			continue
		}
		if stalled := b.stalledOf(p, asker); stalled != nil {
			victim = stalled
		}
	}
	return victim
}

// overShare returns an upload whose user would, even without it, hold more than the asker will. It is the newest
// such of the user who holds most, or nil. So a few users' uploads cannot keep everyone else's out for minutes.
func (b *Budget) overShare(asker *Lease, bytes int) (victim *Lease) {
	for _, p := range b.users {
		if p == asker.party || p.admin && !asker.party.admin || victim != nil && p.held <= victim.party.held {
			continue
		}
		for place := p.leases.Back(); place != nil; place = place.Prev() {
			lease, _ := place.Value.(*Lease)
			uploading := lease.client.awaited() && !lease.client.writing
			if uploading && p.held-lease.held >= asker.party.held+bytes {
				victim = lease
				break
			}
		}
	}
	return victim
}
