package state

import (
	"context"
	"time"

	"shortring/internal/pace"
)

const (
	// searchTime limits a list request that skips many links (a search), and pageTime limits any other list. A list
	// that runs out of time returns what it has, and a cursor. pageTime is long enough to fill a page on a busy
	// machine, but ends before the router gives up.
	searchTime = 100 * time.Millisecond
	pageTime   = time.Second

	// freeMisses is how many links a list may pass over before it counts as a search.
	freeMisses = 200
)

var (
	// searchSchedule has a search rest for a moment after each slice of work, so that requests get the core.
	searchSchedule = pace.Schedule{Work: 2 * time.Millisecond, Rest: 500 * time.Microsecond}

	// BackgroundSchedule keeps work that nobody waits for to a tenth of a core.
	BackgroundSchedule = pace.Schedule{Work: 2 * time.Millisecond, Rest: 18 * time.Millisecond}
)

// listBudget keeps lists that pass over many links from crowding out redirects.
// Only one such search runs at a time, in slices, and for a limited time.
type listBudget struct {
	slot  chan struct{}
	began time.Time
	// misses counts the links that the list has passed over.
	misses int
	// pacer slows a search down. It is nil until the list has become a search and has taken the slot.
	pacer *pace.Pacer
}

func (s *State) newListBudget() *listBudget {
	return &listBudget{slot: s.searchSlot, began: time.Now()}
}

// allowsMore reports whether the list may read another link.
func (b *listBudget) allowsMore(ctx context.Context) bool {
	if b.misses >= freeMisses && b.pacer == nil {
		select {
		case b.slot <- struct{}{}:
			b.pacer = pace.New(searchSchedule)
		case <-time.After(searchTime - time.Since(b.began)):
			return false
		}
	}
	allowed := pageTime
	if b.pacer != nil {
		allowed = searchTime
		b.pacer.Step()
	}
	return time.Since(b.began) < allowed && ctx.Err() == nil
}

func (b *listBudget) end() {
	if b.pacer != nil {
		<-b.slot
	}
}
