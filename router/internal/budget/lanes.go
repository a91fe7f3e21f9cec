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
	bulkTurns = 2

	// A heavy call that runs longer than turnLength is mostly waiting for a shard, so it
	// stops keeping others out. Only spareTurns calls run beside the others in that way.
	turnLength = 250 * time.Millisecond
	spareTurns = 4
)

type lane struct {
	// turns is how many requests run at a time, and spare how many more may while some have outrun their turns.
	turns, spare int
	running      []turn
	waiting      int
}

type turn struct {
	lease *Lease
	began time.Time
}

// newLanes gives heavy work half of the cores, so that redirects keep the rest.
func newLanes(cores int) [laneCount]lane {
	return [laneCount]lane{
		Heavy: {turns: max(1, cores/2), spare: spareTurns},
		Bulk:  {turns: bulkTurns},
	}
}

// hasTurnFor reports whether the lease could have its turn now. One user gets only half of the spare turns.
// A user who has no turn needs no spare one, so that a few long calls never keep everyone out.
func (b *Budget) hasTurnFor(lease *Lease, need Need) bool {
	if need.Lane == NoLane {
		return true
	}
	in := &b.lanes[need.Lane]
	fresh, own := 0, 0
	for _, one := range in.running {
		if time.Since(one.began) < turnLength {
			fresh++
		}
		if one.lease.party == lease.party {
			own++
		}
	}
	if in.spare > 0 && own == 0 {
		return fresh < in.turns
	}
	return fresh < in.turns && len(in.running) < in.turns+in.spare && own < in.turns+in.spare/2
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
