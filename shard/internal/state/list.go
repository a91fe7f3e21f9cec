package state

import (
	"context"
	"errors"
	"strings"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

// List returns one page of links.
func (v View) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	if v.state.indexesLost.Load() {
		return wire.Page{}, errNoIndexes
	}
	if query.ByClicks && query.After == nil {
		v.state.settleForList(ctx)
	}
	l := &list{state: v.state, query: query, budget: v.state.newListBudget()}
	defer l.budget.end()
	visit := func(at link.Position) bool { return l.visit(ctx, at, false) }
	var err error
	switch {
	case query.ByClicks:
		err = l.scanByClicks(ctx)
	case query.Filter.KeyStart != "":
		err = l.scanByKeyStart(visit)
	default:
		err = v.state.indexes.Scan(query.Filter, query.After, visit)
	}
	return l.page, err
}

// list gathers one page.
type list struct {
	state  *State
	query  wire.Query
	budget *listBudget

	page      wire.Page
	pageBytes int
	// last is the position that was visited last.
	last *link.Position
}

// visit looks at the link at one position of an index, and reports whether the scan should go on.
// A link that was listed earlier is passed over, but still counts against the time budget.
func (l *list) visit(ctx context.Context, at link.Position, listedEarlier bool) bool {
	full := len(l.page.Records)+len(l.page.Unreadable) >= l.query.Limit || l.pageBytes >= wire.FullPageBytes
	if l.last != nil && (full || !l.budget.allowsMore(ctx)) {
		l.page.Next = l.last
		return false
	}
	l.last = &at
	if listedEarlier || strings.IndexByte(l.query.Prefixes, ring.Prefix(at.Key)) < 0 || !l.query.Filter.OnDomain(at.Key) {
		l.budget.misses++
		return true
	}
	record, err := l.state.readRecord(at.Key)
	listed := wire.Listed{Record: record, Rank: at.Clicks}
	switch {
	case at.Clicks > 0 && errors.Is(err, wire.ErrAbsent):
		// A router may bring clicks for a link that a restore has lost.
		l.budget.misses++
	case err != nil:
		l.page.Unreadable = append(l.page.Unreadable, at.Key)
	case listed.Position() == at && l.query.Filter.Matches(record):
		l.page.Records = append(l.page.Records, listed)
		l.pageBytes += record.TextBytes()
	default:
		l.budget.misses++
	}
	return true
}

// scanByClicks visits the links that have clicks, most first, and then the others, newest first.
func (l *list) scanByClicks(ctx context.Context) error {
	return l.state.clicks.read(func(clicks *tallies.Reader) error {
		after := l.query.After
		if after == nil || after.Clicks > 0 {
			more := true
			err := clicks.Ranked(after, func(at link.Position) bool {
				more = l.visit(ctx, at, false)
				return more
			})
			if err != nil || !more {
				return err
			}
			after = nil
		}
		var rankErr error
		err := l.state.indexes.Scan(l.query.Filter, after, func(at link.Position) bool {
			var rank int64
			rank, rankErr = clicks.Rank(at.Key)
			return rankErr == nil && l.visit(ctx, at, rank > 0)
		})
		return errors.Join(rankErr, err)
	})
}
