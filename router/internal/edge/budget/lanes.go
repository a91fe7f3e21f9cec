package budget

import (
	"context"
	"slices"
	"time"
)

// Lane is a kind of work of which only a few requests run at a time.
type Lane int

// These are the lanes. NoLane is for work that needs no turn.
const (
	NoLane Lane = iota
	// Heavy is for work that keeps a core busy: lists, exports, stats, pages and QR codes.
	Heavy
	// Bulk is for calls that write many links.
	Bulk
	laneCount
)

const (
	// BulkTurns is how many bulk calls may run at a time.
	BulkTurns = 2

	// A call that runs longer than turnLength is mostly waiting for a shard, so it no longer counts as using a core,
	// and another call may start. spareTurns limits how many extra heavy calls can be running as a result.
	turnLength = 250 * time.Millisecond
	spareTurns = 4

	// lendAfter is how long a call waits for a job on the shards before its turn no longer counts as using a core.
	lendAfter = 2 * time.Millisecond
)

type laneState struct {
	// turns is how many requests of the lane may run at a time.
	turns   int
	running []turn
	waiting int
}

type turn struct {
	lease *Lease
	began time.Time
	// lent says that the call is only waiting for a job on the shards.
	lent bool
}

// newLanes returns the lanes for a router with the given number of cores. Heavy and bulk work together get half of the
// cores, so that redirects keep the rest.
func newLanes(cores int) [laneCount]laneState {
	return [laneCount]laneState{
		Heavy: {turns: max(1, cores/2)},
		Bulk:  {turns: BulkTurns},
	}
}

// hasTurnFor reports whether the lease could start a turn in the lane that it needs now. One user may use only half of
// the spare turns. A user with no running heavy call needs only a free core, and no spare turn, so that a few long
// calls cannot block everyone else.
func (b *Budget) hasTurnFor(lease *Lease, need Need) bool {
	if need.Lane == NoLane {
		return true
	}
	heavy := &b.lanes[Heavy]
	bulk := &b.lanes[Bulk]
	coreIsFree := heavy.usingCore()+bulk.usingCore() < heavy.turns
	if need.Lane == Bulk {
		// Bulk calls spend much of their time waiting for the disk, so two may share a core if no heavy call needs it.
		return len(bulk.running) < bulk.turns && (coreIsFree || heavy.usingCore()+heavy.waiting == 0)
	}
	own := 0
	for _, t := range heavy.running {
		if t.lease.holder == lease.holder {
			own++
		}
	}
	if own == 0 {
		return coreIsFree
	}
	return coreIsFree && len(heavy.running) < heavy.turns+spareTurns && own < heavy.turns+spareTurns/2
}

// usingCore counts the lane's requests that are assumed to be using a core: those that have run for less than
// turnLength, and have not lent their turn.
func (state *laneState) usingCore() (count int) {
	for _, t := range state.running {
		if time.Since(t.began) < turnLength && !t.lent {
			count++
		}
	}
	return count
}

func (l *Lease) beginTurn(kind Lane) {
	state := &l.budget.lanes[kind]
	state.running = append(state.running, turn{lease: l, began: time.Now()})
	l.lane = kind
}

func (l *Lease) endTurn() {
	state := &l.budget.lanes[l.lane]
	state.running = slices.DeleteFunc(state.running, func(t turn) bool { return t.lease == l })
	l.lane = NoLane
}

// LendTurn lets another call start while the call of a context waits for a job on the shards. Such a job gives way to
// requests by itself, and must not keep another user's query waiting. The function that LendTurn returns ends the loan.
func LendTurn(ctx context.Context) (takeBack func()) {
	lease := LeaseOf(ctx)
	if lease == nil {
		return func() {}
	}
	b := lease.budget
	ended := false
	lend := func(lent bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		running := b.lanes[Heavy].running
		at := slices.IndexFunc(running, func(t turn) bool { return t.lease == lease })
		if at >= 0 && !ended {
			running[at].lent = lent
			b.serveWaiters(false)
		}
		ended = ended || !lent
	}
	timer := time.AfterFunc(lendAfter, func() { lend(true) })
	return func() {
		if !timer.Stop() {
			lend(false)
		}
	}
}
