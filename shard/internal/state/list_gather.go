package state

import (
	"context"
	"slices"
	"strings"
	"time"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// A gathering takes links in batches of these sizes, and looks at the time after each.
const (
	scannedPerBatch = 8192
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

	// scanFrom and lastEntry say where the scan or the indexes go on. seen counts the links that they have given.
	scanFrom  string
	lastEntry *link.Position
	seen      int64
	ended     bool

	// found holds the matches of the present batch. best holds those of earlier batches that may be on the page, and at
	// least one more if there is one.
	found, best []link.Position
	matches     int64
	unreadable  []string
}

func (g *gathering) step(ctx context.Context, until time.Time) (wire.Page, wire.Progress, error) {
	for !g.ended {
		findSome := g.readSome
		if g.byScan {
			findSome = g.scanSome
		}
		err := findSome()
		if err == nil {
			err = g.keepBest()
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil || !g.ended && time.Now().After(until) {
			return wire.Page{}, progressOf(g.seen, g.state.totals().Records), err
		}
	}
	return g.page(), wire.Progress{}, nil
}

func (g *gathering) add(record *link.Record) {
	g.found = append(g.found, record.Position())
}

func (g *gathering) read(keys []string) {
	g.unreadable = append(g.unreadable, g.selection.read(keys, g.add)...)
	g.unreadable = g.unreadable[:min(len(g.unreadable), g.query.Limit)]
}

func (g *gathering) readSome() error {
	some, err := g.candidates(g.lastEntry, readPerBatch)
	g.lastEntry = some.last
	g.ended = some.last == nil
	g.seen += int64(len(some.keys))
	slices.Sort(some.keys)
	g.read(some.keys)
	return err
}

func (g *gathering) scanSome() error {
	var (
		pacer pace.Pacer
		// doubtful holds the keys whose values in the pack do not tell.
		doubtful []string
	)
	left := scannedPerBatch
	g.ended = true
	err := g.state.records.Scan(g.scanFrom, "", func(key, data []byte) bool {
		if left == 0 {
			g.scanFrom = string(key)
			g.ended = false
			return false
		}
		left--
		pacer.SmallStep()
		isKnown := len(data) > 0 && !isLost(data)
		if isKnown && !g.matcher.MayMatch(key, data) || !g.mayHave(string(key)) || link.System(string(key)) {
			return true
		}
		record, err := link.Decode(string(key), data)
		switch {
		case !isKnown || err != nil:
			doubtful = append(doubtful, string(key))
		case g.matcher.Matches(&record):
			g.add(&record)
		}
		return true
	})
	g.seen += int64(scannedPerBatch - left)
	g.read(doubtful)
	return g.state.damage.classifyPackError(err)
}

// keepBest moves the matches of a batch that may be on the page to best.
func (g *gathering) keepBest() (err error) {
	if g.query.ByClicks && len(g.found) > 0 {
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
func (g *gathering) rankFound(clicks *tallies.Reader) error {
	var pacer pace.Pacer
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

// page reads the best matches again, since they may have changed, and returns those that still match.
func (g *gathering) page() wire.Page {
	page := wire.Page{Unreadable: slices.Clone(g.unreadable)}
	if g.query.Count {
		page.Count = &wire.Count{Links: g.matches}
	}
	pageBytes := 0
	for i, at := range g.best {
		if i == g.query.Limit || pageBytes >= wire.FullPageBytes {
			page.Next = new(g.best[i-1])
			break
		}
		unreadable := g.selection.read([]string{at.Key}, func(record *link.Record) {
			page.Records = append(page.Records, wire.Listed{Record: *record, Rank: at.Clicks})
			pageBytes += record.TextBytes()
		})
		page.Unreadable = append(page.Unreadable, unreadable...)
	}
	return page
}
