package fsstore

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// birthsPerSecond limits how many new files are made once the tree is full. Each then pushes another file into the
	// pack, and the two together cost many times what a write to the pack does.
	birthsPerSecond = 20

	// birthBurst is how many files may be made at once after a quiet spell.
	birthBurst = 100
)

// births decides whether a key that has no file gets one.
type births struct {
	limit int64
	// full is set when the files reach the limit, and stays set until they are a tenth below it. The packer takes a
	// whole ring at a time, and the room that this leaves must not be filled at any speed.
	full      atomic.Bool
	allowance *rate.Limiter
	now       func() time.Time
}

// newBirths returns the rule for a store that has just been opened with the given number of files.
func newBirths(limit, files int64) *births {
	b := &births{limit: limit, allowance: rate.NewLimiter(birthsPerSecond, birthBurst), now: time.Now}
	b.full.Store(!b.hasRoom(files))
	return b
}

func (b *births) hasRoom(files int64) bool {
	return files < b.limit-b.limit/10
}

// allow reports whether a store with the given number of files may make another now.
func (b *births) allow(files int64) bool {
	switch {
	case files >= b.limit:
		b.full.Store(true)
	case b.hasRoom(files):
		b.full.Store(false)
	}
	// Twice the limit is reached only if the limit is tiny, or if the packer is held up.
	// Damaged marks can take the count below zero, and a limit of 0 must hold even then.
	return max(files, 0)/2 < b.limit && (!b.full.Load() || b.allowance.AllowN(b.now(), 1))
}
