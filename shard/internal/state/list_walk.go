package state

import (
	"context"
	"errors"
	"time"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// firstReview is the cost of the links that a walk passes over before it first asks if gathering would be quicker. It
// asks again each time that cost has doubled. From then on it also lets requests go first.
const firstReview = 200 * readCost

// walkOutcome says why a walk has stopped.
type walkOutcome int

const (
	// walkEnded means that the page is full, or that the list has no more links.
	walkEnded walkOutcome = iota
	// walkPaused means that the time is up. The page says where the walk stands.
	walkPaused
	// The other two mean that the walk has been given up, and say where the matches are best gathered from.
	gatherByIndex
	gatherByScan
)

// walk fills a page by going through the links in the list's order.
type walk struct {
	*selection
	query    wire.Query
	rankedAt time.Time

	page      wire.Page
	pageBytes int
	// last is the position that was visited last.
	last *link.Position
	// wasted is the cost of the links that were passed over.
	wasted, nextReview int64
	// metMismatch says that a link which was read did not match, as when two tags have the same hash.
	metMismatch bool

	// These fields belong to one run.
	isLate  func() bool
	visited bool
	outcome walkOutcome
	err     error
}

// run goes on with the walk until it has an outcome, or until a time.
func (w *walk) run(ctx context.Context, until time.Time) (walkOutcome, error) {
	w.isLate = func() bool { return time.Now().After(until) || ctx.Err() != nil }
	w.visited = false
	w.outcome = walkEnded
	w.page.Next = nil
	var err error
	switch {
	case w.query.ByClicks:
		err = w.state.clicks.read(w.byClicks)
	case w.filter.KeyStart != "":
		err = w.byKeyStart()
	default:
		err = w.state.indexes.Scan(w.filter, w.last, w.query.Backward, w.visit)
	}
	return w.outcome, errors.Join(err, w.err)
}

// visit looks at the link at one position of an index, and reports whether the walk goes on. A link that is no
// candidate is passed over unread.
func (w *walk) visit(at link.Position, isCandidate bool) bool {
	if w.mustStop() {
		w.page.Next = w.last
		return false
	}
	w.last = &at
	w.visited = true
	if !isCandidate || !w.mayHave([]byte(at.Key)) {
		w.wasted += entryCost
		return true
	}
	record, err := w.state.readRecord(at.Key)
	listed := wire.Listed{Record: record, Rank: at.Clicks}
	switch {
	case at.Clicks > 0 && errors.Is(err, wire.ErrAbsent):
		// A router may bring clicks for a link that a restore has lost.
		w.wasted += readCost
	case err != nil:
		w.page.Unreadable = append(w.page.Unreadable, at.Key)
	case listed.Position() == at && w.matcher.Matches(&record):
		w.page.Records = append(w.page.Records, listed)
		w.pageBytes += record.TextBytes()
	default:
		w.wasted += readCost
		w.metMismatch = true
	}
	return true
}

// mustStop reports whether the walk must stop before the next link, and sets its outcome.
func (w *walk) mustStop() bool {
	if len(w.page.Records)+len(w.page.Unreadable) >= w.query.Limit || w.pageBytes >= wire.FullPageBytes {
		return true
	}
	if w.wasted >= firstReview {
		pace.Yield()
	}
	if w.wasted >= w.nextReview && w.query.Job != "" {
		w.nextReview *= 2
		w.outcome, w.err = w.review()
	}
	if w.outcome == walkEnded && w.visited && w.isLate() {
		w.outcome = walkPaused
	}
	return w.outcome != walkEnded || w.err != nil
}

// review returns the quicker way to finish the page, judging by the share of links that have matched so far. It returns
// walkEnded if that is to walk on.
func (w *walk) review() (walkOutcome, error) {
	found := int64(len(w.page.Records))
	walkCost := w.wasted * (int64(w.query.Limit) - found) / (found + 1)
	scanCost := w.state.totals().Records
	few, err := w.hasAtMost(min(walkCost, scanCost) / readCost)
	switch {
	case few:
		return gatherByIndex, err
	case scanCost < walkCost && w.state.canScan():
		return gatherByScan, err
	}
	return walkEnded, err
}

// byClicks visits the links that have clicks, most first, and then the others, newest first. Or it does so backward.
func (w *walk) byClicks(clicks *tallies.Reader) error {
	clicks.SeeRanksAt(w.rankedAt)
	backward := w.query.Backward
	goesOn := true
	ranked := func(after *link.Position) error {
		return clicks.Ranked(after, backward, func(at link.Position) bool {
			goesOn = w.visit(at, true)
			return goesOn
		})
	}
	unranked := func(after *link.Position) (rankErr error) {
		err := w.state.indexes.Scan(w.filter, after, backward, func(at link.Position, isCandidate bool) bool {
			var rank int64
			if isCandidate {
				rank, rankErr = clicks.Rank(at.Key)
			}
			if rank > 0 {
				w.wasted += readCost
			}
			goesOn = rankErr == nil && w.visit(at, isCandidate && rank == 0)
			return goesOn
		})
		return errors.Join(rankErr, err)
	}
	first, second := ranked, unranked
	if backward {
		first, second = unranked, ranked
	}
	if w.last != nil && (w.last.Clicks > 0) == backward {
		return second(w.last)
	}
	if err := first(w.last); err != nil || !goesOn {
		return err
	}
	return second(nil)
}
