package budget

import (
	"slices"
	"time"
)

// Lane is a kind of work of which only a few requests run at a time.
type Lane int

// The lanes.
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

	// A call that runs longer than turnLength is mostly waiting for a shard, so it
	// stops keeping others out. Only spareTurns heavy calls run beside the others in that way.
	turnLength = 250 * time.Millisecond
	spareTurns = 4
)

type lane struct {
	// turns is how many requests run at a time.
	turns   int
	running []turn
	waiting int
}

type turn struct {
	lease *Lease
	began time.Time
}

// newLanes gives heavy and bulk work half of the cores between them, so that redirects keep the rest.
func newLanes(cores int) [laneCount]lane {
	return [laneCount]lane{
		Heavy: {turns: max(1, cores/2)},
		Bulk:  {turns: BulkTurns},
	}
}

// hasTurnFor reports whether the lease could have its turn now. One user gets only half of the spare turns.
// A user who has no turn needs no spare one, so that a few long calls never keep everyone out.
func (b *Budget) hasTurnFor(lease *Lease, need Need) bool {
	if need.Lane == NoLane {
		return true
	}
	heavy, bulk := &b.lanes[Heavy], &b.lanes[Bulk]
	coreIsFree := heavy.fresh()+bulk.fresh() < heavy.turns
	if need.Lane == Bulk {
		// Bulk calls spend much of their time on the disk, so two may share a core that no heavy call wants.
		return len(bulk.running) < bulk.turns && (coreIsFree || heavy.fresh()+heavy.waiting == 0)
	}
	own := 0
	for _, one := range heavy.running {
		if one.lease.party == lease.party {
			own++
		}
	}
	if own == 0 {
		return coreIsFree
	}
	return coreIsFree && len(heavy.running) < heavy.turns+spareTurns && own < heavy.turns+spareTurns/2
}

// fresh counts the requests that have not yet outrun their turns.
func (in *lane) fresh() (count int) {
	for _, one := range in.running {
		if time.Since(one.began) < turnLength {
			count++
		}
	}
	return count
}

func (l *Lease) beginTurn(kind Lane) {
	in := &l.budget.lanes[kind]
	in.running = append(in.running, turn{lease: l, began: time.Now()})
	l.lane = kind
}

func (l *Lease) endTurn() {
	in := &l.budget.lanes[l.lane]
	in.running = slices.DeleteFunc(in.running, func(one turn) bool { return one.lease == l })
	l.lane = NoLane
}
