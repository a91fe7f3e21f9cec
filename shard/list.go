package shard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// A list that needs longer than its budget returns what it has, and a cursor. One that
	// is no search should be whole on a busy machine too, yet come before the router gives up.
	searchBudget = 100 * time.Millisecond
	pageBudget   = time.Second

	// freeMisses is how many links a list may pass over before it counts as a search.
	freeMisses = 200

	// A search rests for a moment after each slice, so that requests get the core.
	searchSlice = 2 * time.Millisecond
	searchRest  = 500 * time.Microsecond

	// backgroundRest keeps work that nobody waits for to a tenth of a core.
	backgroundRest = 9 * searchSlice
)

// breather cuts long work into slices.
type breather struct{ rested time.Time }

func (b *breather) breathe(rest time.Duration) {
	if b.rested.IsZero() {
		b.rested = time.Now()
	} else if time.Since(b.rested) > searchSlice {
		time.Sleep(rest)
		b.rested = time.Now()
	}
}

// pace keeps lists that pass over many links from crowding out redirects: one
// runs at a time, in slices, within its budget.
type pace struct {
	slot      chan struct{}
	began     time.Time
	rests     breather
	misses    int
	searching bool
}

// goOn reports whether the list may read another link.
func (p *pace) goOn(ctx context.Context) bool {
	if p.misses >= freeMisses && !p.searching {
		select {
		case p.slot <- struct{}{}:
			p.searching = true
		case <-time.After(searchBudget - time.Since(p.began)):
			return false
		}
	}
	budget := pageBudget
	if p.searching {
		budget = searchBudget
		p.rests.breathe(searchRest)
	}
	return time.Since(p.began) < budget && ctx.Err() == nil
}

func (p *pace) end() {
	if p.searching {
		<-p.slot
	}
}

// List implements wire.Shard.
func (s *replica) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	var (
		page   wire.Page
		bytes  int
		last   *link.Position
		before = s.catalog.Current()
		pace   = pace{slot: s.searching, began: time.Now()}
	)
	defer pace.end()
	if !s.holds(before, s.prefix) {
		return page, wire.ErrMoved
	}
	release, err := s.use()
	if err != nil {
		return page, err
	}
	defer release()
	if s.metaLost.Load() {
		return page, fmt.Errorf("%w: its indexes are being rebuilt", wire.ErrUnavailable)
	}
	visit := func(at link.Position, passed bool) bool {
		full := len(page.Records)+len(page.Unreadable) >= query.Limit || bytes >= wire.FullPageBytes
		if last != nil && (full || !pace.goOn(ctx)) {
			page.Next = last
			return false
		}
		last = &at
		if passed || strings.IndexByte(query.Prefixes, ring.Prefix(at.Key)) < 0 || !query.Filter.OnDomain(at.Key) {
			pace.misses++
			return true
		}
		data, err := s.read(at.Key)
		record := wire.Listed{Rank: at.Clicks}
		if err == nil {
			record.Record, err = link.Decode(at.Key, data)
		}
		switch {
		case at.Clicks > 0 && errors.Is(err, wire.ErrAbsent): // a router may bring clicks for a link that a restore has lost
			pace.misses++
		case err != nil:
			page.Unreadable = append(page.Unreadable, at.Key)
		case record.Position() == at && query.Filter.Matches(record.Record):
			page.Records = append(page.Records, record)
			bytes += record.TextBytes()
		default:
			pace.misses++
		}
		return true
	}
	switch {
	case query.ByClicks:
		err = s.scanByClicks(query, visit)
	case query.Filter.KeyStart != "":
		err = s.scanByKeyStart(query, func(at link.Position) bool { return visit(at, false) })
	default:
		err = s.meta.Scan(query.Filter, query.After, func(at link.Position) bool { return visit(at, false) })
	}
	for _, prefix := range []byte(query.Prefixes) {
		if !s.heldSince(before, prefix) {
			return wire.Page{}, wire.ErrMoved
		}
	}
	return page, err
}
