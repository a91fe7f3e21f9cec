package tallies

import (
	"slices"
	"sync"
	"time"

	"shortring/internal/link"
)

// A link whose rank rose between two pages of a list would be on neither. So while lists by clicks are being read, the
// store remembers where each rank row stood before it moved, and later pages see the ranks as the first did.

const (
	// ranksWatchedFor is how long after a page the moves are still noted.
	ranksWatchedFor = 15 * time.Minute

	// maxRankMoves bounds the moves that are remembered. Past it, the older half is forgotten.
	maxRankMoves = 50_000

	// maxOrders bounds the lists whose first pages are remembered. Past it, the older half is forgotten.
	maxOrders = 4096
)

// rankMove says that a link's rank was some number, which may be 0, until a time.
type rankMove struct {
	key   string
	rank  int64
	until time.Time
}

// rankHistory holds recent moves, with the oldest first. Its zero value notes none.
type rankHistory struct {
	mu           sync.Mutex
	watchedUntil time.Time
	moves        []rankMove
	orders       []order
}

// order says when the first page of a list was made.
type order struct {
	name string
	at   time.Time
}

// note must be called before the write that moves the rank.
func (h *rankHistory) note(key []byte, rank int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchedUntil.IsZero() {
		return
	}
	now := time.Now()
	if now.After(h.watchedUntil) {
		h.watchedUntil = time.Time{}
		h.moves = nil
		h.orders = nil
		return
	}
	if len(h.moves) == maxRankMoves {
		h.moves = slices.Delete(h.moves, 0, maxRankMoves/2)
	}
	h.moves = append(h.moves, rankMove{key: string(key), rank: rank, until: now})
}

// WatchRanks has the moves of ranks noted for a while, and returns the time whose ranks a page of a named list is to
// follow. That is the present for a first page, and for a list that the store does not know.
func (db *DB) WatchRanks(list string, isFirstPage bool) time.Time {
	// No move is half done meanwhile, so every reader that is made from now on sees all moves before that time.
	db.writing.Lock()
	defer db.writing.Unlock()
	h := &db.history
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.watchedUntil = now.Add(ranksWatchedFor)
	for _, known := range slices.Backward(h.orders) {
		if known.name == list && !isFirstPage {
			return known.at
		}
	}
	if len(h.orders) == maxOrders {
		h.orders = slices.Delete(h.orders, 0, maxOrders/2)
	}
	h.orders = append(h.orders, order{name: list, at: now})
	return now
}

// SeeRanksAt makes Rank and Ranked give the ranks of an earlier time, as far as the store remembers them.
func (r *Reader) SeeRanksAt(at time.Time) {
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	r.earlierRanks = map[string]int64{}
	for _, move := range slices.Backward(r.history.moves) {
		if move.until.Before(at) {
			break
		}
		r.earlierRanks[move.key] = move.rank
	}
}

// earlierPositions returns where the links that have moved stood in the ranking, past some position and in some order.
func (r *Reader) earlierPositions(after *link.Position, compare func(a, b link.Position) int) (positions []link.Position) {
	for key, rank := range r.earlierRanks {
		at := link.Position{Clicks: rank, Key: key}
		if rank > 0 && (after == nil || compare(at, *after) > 0) {
			positions = append(positions, at)
		}
	}
	slices.SortFunc(positions, compare)
	return positions
}
