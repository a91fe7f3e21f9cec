package state

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

// A gathering takes links in batches of these sizes, and looks at the time after each.
const (
	scannedPerBatch = 4096
	readPerBatch    = 512
)

// canScan reports whether a scan of the pack finds every record. A folder of format 1 has no entries for its files
// there at first, and a scan cannot pass a damaged block.
func (s *State) canScan() bool {
	return s.Saved().Covered && !s.damage.inPack.Load()
}

// gathering makes a page by finding every link that matches, and keeping those that come first.
type gathering struct {
	*selection
	query wire.Query
	// byScan says that the links come from a scan of the pack, and not from the indexes.
	byScan bool
	// parts go through different links side by side.
	parts []*gatherer
}

func (l *list) newGathering(byScan bool) *gathering {
	g := &gathering{selection: l.selection, query: l.query, byScan: byScan}
	edges := []string{"", ""}
	if byScan {
		edges = scanEdges(l.state.prefix, workers())
	}
	for i := range len(edges) - 1 {
		own := l.state.newSelection(l.query.Filter, l.query.Prefixes)
		g.parts = append(g.parts, &gatherer{selection: own, query: l.query, rankedAt: l.rankedAt, scanFrom: edges[i], scanTo: edges[i+1]})
	}
	return g
}

// scanEdges divides all keys into ranges that hold about as many of a prefix's generated keys each. The first and the
// last edge are empty, which leaves those ends open.
func scanEdges(prefix byte, ranges int) []string {
	letters := slices.Sorted(slices.Values([]byte(ring.Alphabet)))
	edges := make([]string, ranges+1)
	for i := 1; i < ranges; i++ {
		edges[i] = string([]byte{prefix, letters[i*len(letters)/ranges]})
	}
	return edges
}

func (g *gathering) step(ctx context.Context, until time.Time) (wire.Page, wire.Progress, error) {
	var running errgroup.Group
	for _, part := range g.parts {
		running.Go(func() error { return part.run(ctx, g.byScan, until) })
	}
	err := running.Wait()
	var seen int64
	ended := true
	for _, part := range g.parts {
		seen += part.seen
		ended = ended && part.ended
	}
	if err != nil || !ended {
		return wire.Page{}, progressOf(seen, g.state.totals().Records), err
	}
	return g.page(), wire.Progress{}, nil
}

// page reads the best matches again, since they may have changed, and returns those that still match.
func (g *gathering) page() (page wire.Page) {
	var (
		best  []link.Position
		count wire.Count
	)
	for _, part := range g.parts {
		best = append(best, part.best...)
		count.Links += part.matches
		page.Unreadable = append(page.Unreadable, part.unreadable...)
	}
	if g.query.Count {
		page.Count = &count
	}
	slices.SortFunc(best, g.query.Compare)
	pageBytes := 0
	for i, at := range best {
		if i == g.query.Limit || pageBytes >= wire.FullPageBytes {
			page.Next = new(best[i-1])
			break
		}
		unreadable := g.read([]string{at.Key}, func(record *link.Record) {
			page.Records = append(page.Records, wire.Listed{Record: *record, Rank: at.Clicks})
			pageBytes += record.TextBytes()
		})
		page.Unreadable = append(page.Unreadable, unreadable...)
	}
	return page
}

// gatherer finds the best matches among the links of the indexes, or in one range of the pack.
type gatherer struct {
	*selection
	query    wire.Query
	rankedAt time.Time

	// scanFrom and lastEntry say where the scan or the indexes go on. seen counts the links that they have given.
	scanFrom, scanTo string
	lastEntry        *link.Position
	seen             int64
	ended            bool

	// found holds the matches of the present batch. best holds those of earlier batches that may be on the page, and at
	// least one more if there is one.
	found, best []link.Position
	matches     int64
	unreadable  []string
}

// run takes one batch, and then more until a time or until there are none.
func (g *gatherer) run(ctx context.Context, byScan bool, until time.Time) error {
	isLate := func() bool { return time.Now().After(until) || ctx.Err() != nil }
	if byScan && !g.ended {
		return errors.Join(g.scan(isLate), ctx.Err())
	}
	for !g.ended {
		err := errors.Join(g.readSome(), g.keepBest(), ctx.Err())
		if err != nil || isLate() {
			return err
		}
	}
	return nil
}

func (g *gatherer) add(record *link.Record) {
	g.found = append(g.found, record.Position())
}

func (g *gatherer) read(keys []string) {
	g.unreadable = append(g.unreadable, g.selection.read(keys, g.add)...)
	g.unreadable = g.unreadable[:min(len(g.unreadable), g.query.Limit)]
}

func (g *gatherer) readSome() error {
	some, err := g.candidates(g.lastEntry, readPerBatch)
	g.lastEntry = some.last
	g.ended = some.last == nil
	g.seen += int64(len(some.keys))
	slices.Sort(some.keys)
	g.read(some.keys)
	return err
}

// scan goes on with the scan until it ends, or until it is late after a batch.
func (g *gatherer) scan(isLate func() bool) error {
	var (
		pacer   pace.Pacer
		keepErr error
	)
	left := scannedPerBatch
	g.ended = true
	err := g.state.records.Scan(g.scanFrom, g.scanTo, func(key, data []byte) bool {
		if left == 0 {
			left = scannedPerBatch
			keepErr = g.keepBest()
			g.scanFrom = string(key)
			if keepErr != nil || isLate() {
				g.ended = false
				return false
			}
		}
		left--
		g.seen++
		g.look(key, data)
		pacer.SmallStep()
		return true
	})
	return errors.Join(g.state.damage.classifyPackError(err), keepErr, g.keepBest())
}

// look takes a link that the scan has come to, if it matches.
func (g *gatherer) look(key, data []byte) {
	isKnown := len(data) > 0 && !isLost(data)
	if isKnown && !g.matcher.MayMatch(key, data) || !g.mayHave(key) || link.System(string(key)) {
		return
	}
	record, err := link.Decode(string(key), data)
	switch {
	case !isKnown || err != nil:
		g.read([]string{string(key)})
	case g.matcher.Matches(&record):
		g.add(&record)
	}
}

// keepBest moves the matches of a batch that may be on the page to best.
func (g *gatherer) keepBest() (err error) {
	if len(g.found) == 0 {
		return nil
	}
	if g.query.ByClicks {
		err = g.state.clicks.read(g.rankFound)
	}
	g.matches += int64(len(g.found))
	kept := g.query.Limit + 1
	var worst *link.Position
	if len(g.best) == kept {
		worst = new(g.best[kept-1])
	}
	for _, at := range g.found {
		isPastStart := g.query.After == nil || g.query.Compare(at, *g.query.After) > 0
		if isPastStart && (worst == nil || g.query.Compare(at, *worst) < 0) {
			g.best = append(g.best, at)
		}
	}
	g.found = nil
	slices.SortFunc(g.best, g.query.Compare)
	g.best = slices.Clone(g.best[:min(len(g.best), kept)])
	return err
}

// rankFound gives the matches that have clicks their positions in a list by clicks.
func (g *gatherer) rankFound(clicks *tallies.Reader) error {
	var pacer pace.Pacer
	clicks.SeeRanksAt(g.rankedAt)
	slices.SortFunc(g.found, func(a, b link.Position) int { return strings.Compare(a.Key, b.Key) })
	for i, at := range g.found {
		rank, err := clicks.Rank(at.Key)
		if err != nil {
			return err
		}
		if rank > 0 {
			g.found[i] = link.Position{Clicks: rank, Key: at.Key}
		}
		pacer.SmallStep()
	}
	return nil
}
