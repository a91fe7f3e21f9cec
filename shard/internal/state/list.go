package state

import (
	"context"
	"errors"
	"time"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// A list begins as a walk through an index in the list's own order, which reads little more than its page if most links
// match (list_walk.go). If few do, it gives that up and gathers the best of all matches, which it finds in any order
// (list_gather.go). The costs below decide between the two. Their unit is the time that a scan of the pack takes for
// one link.
const (
	// readCost is that of reading a record, or a rank, by its key. entryCost is that of an entry in an index.
	readCost  = 100
	entryCost = 2
)

// pageTime limits a list that is no job. It is long enough to fill a page on a busy machine, but ends before the router
// gives up.
const pageTime = time.Second

// List returns one page of links.
func (v View) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	s := v.state
	if s.indexesLost.Load() {
		return wire.Page{}, errNoIndexes
	}
	if query.Job == "" {
		walk := s.newList(ctx, query).walk
		_, err := walk.run(ctx, time.Now().Add(pageTime))
		return walk.page, err
	}
	page, progress, err := runJob(ctx, s, query.Job, false, query, func() job[wire.Page] { return s.newList(ctx, query) })
	page.Progress = progress
	return page, err
}

// list is the job of making one page.
type list struct {
	*selection
	query wire.Query
	// rankedAt is the time whose ranks a list by clicks follows.
	rankedAt time.Time
	walk     *walk
	// gathering is nil until the walk has been given up.
	gathering *gathering
}

func (s *State) newList(ctx context.Context, query wire.Query) *list {
	if query.ByClicks && query.After == nil {
		s.settleForList(ctx)
	}
	l := &list{selection: s.newSelection(query.Filter, query.Prefixes), query: query}
	if query.ByClicks {
		// If the tallies cannot be used, the list fails when it reads them.
		_ = s.clicks.use(func(db *tallies.DB) error {
			l.rankedAt = db.WatchRanks(string(query.FirstPage), query.After == nil)
			return nil
		})
	}
	l.walk = &walk{selection: l.selection, query: query, rankedAt: l.rankedAt, last: query.After, nextReview: firstReview}
	return l
}

func (l *list) bytes() int {
	const positionBytes = 64 + link.MaxStoredBytes
	return l.walk.pageBytes + 2*workers()*l.query.Limit*positionBytes
}

func (l *list) step(ctx context.Context, until time.Time) (wire.Page, wire.Progress, error) {
	if l.gathering == nil {
		outcome, err := l.walk.run(ctx, until)
		page := l.walk.page
		if err == nil && outcome == walkEnded && l.query.Count {
			page.Count, err = l.countQuickly(page)
			if page.Count == nil {
				outcome = gatherByScan
			}
		}
		switch {
		case err != nil, outcome == walkEnded:
			return page, wire.Progress{}, err
		case outcome == walkPaused:
			return wire.Page{}, wire.Progress{Unfinished: true}, ctx.Err()
		}
		l.gathering = l.newGathering(outcome == gatherByScan)
	}
	page, progress, err := l.gathering.step(ctx, until)
	if l.gathering.byScan && errors.Is(err, wire.ErrUnreadable) {
		// The indexes lead past a damaged block of the pack, and tell which links it has.
		l.gathering = l.newGathering(false)
		return wire.Page{}, wire.Progress{Unfinished: true}, nil
	}
	return page, progress, err
}
