// Package budget shares a router's memory and cores between requests.
//
// Every request that calls an API, or has more than a small body or reply, holds a Lease. The lease is charged before
// memory is used, and ends once the reply has been written. Expensive work also needs a turn, which is the right to run
// as one of the few requests that its Lane allows at a time. An ordinary redirect has no lease, and takes no lock.
//
// Three rules keep the sharing fair:
//
//   - One user can hold only a share of the memory, and the last part of it is reserved for admins and for users who
//     hold little. Callers who have not authenticated have a separate pool.
//   - Waiting requests are served round-robin by user.
//   - When memory is short, a request whose client has stalled is cut off. If there is none, an upload is cut off whose
//     user holds far more than the user who is waiting.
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
	// anonymousBytes is the memory pool of all callers who are not authenticated, or not authenticated yet.
	anonymousBytes = 24 << 20

	// usersBytes is the memory pool of all authenticated users, and shareBytes is the most that one user can hold.
	usersBytes = 136 << 20
	shareBytes = 80 << 20

	// The last adminReserve bytes of the users' pool are available only to admins. The lightUserReserve bytes before
	// those are also available to users who would hold at most lightUserBytes.
	adminReserve     = 16 << 20
	lightUserReserve = 16 << 20
	lightUserBytes   = 5 << 20

	// workHeadroom is the memory that Lease.Take leaves free for users, so that small calls can still start.
	workHeadroom = 4 << 20

	// lastingHeadroom is the memory that uploads and downloads must leave free. Without it they could fill the pool,
	// and would then all wait for the memory that they need to process their data.
	lastingHeadroom = 40 << 20

	// anonymousHeadroom is the part of the anonymous pool that visits which may wait a long time must leave free, for
	// requests that are still arriving.
	anonymousHeadroom = anonymousBytes / 2
)

// These are the errors with which the budget refuses a request. A refused request has changed nothing.
var (
	ErrBusy = api.Errorf(http.StatusServiceUnavailable,
		"this router has no memory or turn free for the request; try again in a moment, with fewer large requests at once")
	ErrTooLarge = api.Errorf(http.StatusRequestEntityTooLarge,
		"the request needs more than the %d MiB of memory that one user may hold; send or ask for less at a time",
		shareBytes>>20)
)

// Budget tracks the memory and the turns that requests hold. It is safe for concurrent use.
type Budget struct {
	metrics metrics

	// mu guards the fields below, and every holder and lease.
	mu        sync.Mutex
	anonymous *holder
	users     map[string]*holder
	// usersHeld is the sum of what all users hold.
	usersHeld int
	// rotation lists the users who have waiting requests, in the order in which they will be served. A user who is
	// served moves to the end.
	rotation []*holder
	lanes    [laneCount]laneState
	// recheck is a timer that runs while any request waits. It is needed because no event signals that a client has
	// stalled or that a turn has passed turnLength.
	recheck *time.Timer
}

// holder is the owner of leases: either one user, or all anonymous callers together.
type holder struct {
	id    string
	admin bool
	held  int
	// leases lists the holder's open leases, oldest first.
	leases  list.List
	waiters []*waiter
}

// New returns an unused budget for a router with the given number of cores.
func New(cores int, registry prometheus.Registerer) *Budget {
	b := &Budget{anonymous: &holder{}, users: map[string]*holder{}, lanes: newLanes(cores)}
	b.metrics = newMetrics(b, registry)
	return b
}

// shortage identifies the limit that keeps a holder from taking more memory: the holder's own share, or the pool of all
// users.
type shortage int

const (
	noShortage shortage = iota
	shareShortage
	poolShortage
)

// shortageOf returns the limit that the holder would exceed by taking bytes more and leaving headroom free, or
// noShortage.
func (b *Budget) shortageOf(h *holder, bytes, headroom int) shortage {
	after := h.held + bytes
	if h == b.anonymous {
		if after > anonymousBytes-headroom {
			return shareShortage
		}
		return noShortage
	}
	pool := usersBytes
	if !h.admin {
		pool -= adminReserve
	}
	if !h.admin && after > lightUserBytes {
		pool -= lightUserReserve
	}
	switch {
	case after > shareBytes-headroom:
		return shareShortage
	case b.usersHeld+bytes > pool-headroom:
		return poolShortage
	}
	return noShortage
}

// makeRoom reports whether the requester can take bytes more and leave headroom free. If necessary it cuts off other
// requests to free memory: those of stalled clients, and uploads of users who hold far more.
func (b *Budget) makeRoom(requester *Lease, bytes, headroom int) bool {
	for {
		var victim *Lease
		switch b.shortageOf(requester.holder, bytes, headroom) {
		case noShortage:
			return true
		case shareShortage:
			victim = b.oldestStalled(requester.holder, requester)
		case poolShortage:
			victim = cmp.Or(b.stalledOfLargestHolder(requester), b.unfairUpload(requester, bytes))
		}
		if victim == nil {
			return false
		}
		victim.cutOff()
	}
}

// oldestStalled returns the holder's oldest lease whose client has stalled, other than the requester, or nil.
//
// An anonymous client counts as stalled whenever the router is waiting for it, with no grace period. Otherwise a flood
// of partly sent requests would keep the pool full. A complete request is safe, because the router never waits for it.
func (b *Budget) oldestStalled(h *holder, requester *Lease) *Lease {
	now := time.Now()
	for element := h.leases.Front(); element != nil; element = element.Next() {
		lease, _ := element.Value.(*Lease)
		if lease != requester && lease.client.awaited() && (h == b.anonymous || lease.client.stalled(now)) {
			return lease
		}
	}
	return nil
}

// stalledOfLargestHolder finds the user who holds the most memory among those with a stalled client, and returns that
// user's oldest stalled lease, or nil. It skips admins unless the requester is an admin, so that no other user can
// interrupt a backup.
func (b *Budget) stalledOfLargestHolder(requester *Lease) (victim *Lease) {
	for _, h := range b.users {
		if h.admin && !requester.holder.admin || victim != nil && h.held <= victim.holder.held {
			continue
		}
		stalled := b.oldestStalled(h, requester)
		if stalled != nil {
			victim = stalled
		}
	}
	return victim
}

// unfairUpload returns an upload to cut off in favour of the requester, or nil. An upload qualifies if its user, even
// without it, would hold at least as much as the requester's user will after taking bytes more. Of the user who holds
// most, the newest such upload is chosen. This keeps a few users' uploads from blocking everyone else's for minutes.
func (b *Budget) unfairUpload(requester *Lease, bytes int) (victim *Lease) {
	for _, h := range b.users {
		if h == requester.holder || h.admin && !requester.holder.admin || victim != nil && h.held <= victim.holder.held {
			continue
		}
		for element := h.leases.Back(); element != nil; element = element.Prev() {
			lease, _ := element.Value.(*Lease)
			uploading := lease.client.awaited() && !lease.client.writing
			if uploading && h.held-lease.held >= requester.holder.held+bytes {
				victim = lease
				break
			}
		}
	}
	return victim
}
