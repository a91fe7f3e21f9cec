// Package bucket holds any number of token buckets in a fixed amount of memory.
//
// A bucket is only the time at which it will be full, so a full one needs no
// place. When places run out, the bucket that is nearest to full is forgotten.
package bucket

import (
	"sync"
	"time"
)

const (
	ways    = 8
	stripes = 64
	// maxDebt keeps a time within its 64 bits.
	maxDebt = 10 * 365 * 24 * time.Hour
)

// Rate is how a bucket fills.
type Rate struct {
	PerSecond float64 `json:"per_second"`
	Burst     float64 `json:"burst"`
}

// Wait returns how long the bucket takes to gain so many tokens.
func (r Rate) Wait(tokens float64) time.Duration {
	return time.Duration(min(tokens/r.PerSecond*float64(time.Second), float64(maxDebt)))
}

// Filled returns what a bucket that held so many tokens holds after a while.
func (r Rate) Filled(tokens float64, passed time.Duration) float64 {
	return min(r.Burst, tokens+r.PerSecond*max(0, passed.Seconds()))
}

type slot struct {
	name   uint64
	fullAt time.Duration
}

// Table is safe for concurrent use, and allocates nothing.
type Table struct {
	sets  [][ways]slot
	locks [stripes]sync.Mutex
	// Times count from epoch, and so by the monotonic clock: a wall clock that is set back empties no bucket.
	epoch time.Time
}

// NewTable returns one that tells about so many buckets apart, at 16 bytes each.
func NewTable(buckets int) *Table {
	return &Table{sets: make([][ways]slot, max(1, buckets/ways)), epoch: time.Now().Add(-maxDebt)}
}

// Update gives change the tokens in a bucket, and keeps what it returns, which may be a debt. The name must be a keyed hash.
func (t *Table) Update(name uint64, rate Rate, now time.Time, change func(tokens float64) float64) {
	index := name % uint64(len(t.sets))
	t.locks[index%stripes].Lock()
	defer t.locks[index%stripes].Unlock()
	set, at := &t.sets[index], now.Sub(t.epoch)
	place, tokens := &set[0], rate.Burst
	for i := range set {
		if set[i].name == name {
			place = &set[i]
			tokens -= rate.PerSecond * max(0, place.fullAt-at).Seconds()
			break
		}
		if set[i].fullAt < place.fullAt {
			place = &set[i]
		}
	}
	if next := min(rate.Burst, change(tokens)); next != tokens {
		*place = slot{name: name, fullAt: at + rate.Wait(rate.Burst-next)}
	}
}

// Lend takes what is owed from a bucket, and then as much of what is wanted as it still holds.
func (t *Table) Lend(name uint64, rate Rate, now time.Time, owed, wanted float64) (lent, left float64) {
	t.Update(name, rate, now, func(tokens float64) float64 {
		tokens = min(rate.Burst, tokens-owed)
		lent = max(0, min(tokens, wanted))
		left = tokens - lent
		return left
	})
	return lent, left
}

// Level returns the tokens in a bucket.
func (t *Table) Level(name uint64, rate Rate, now time.Time) (level float64) {
	t.Update(name, rate, now, func(tokens float64) float64 { level = tokens; return tokens })
	return level
}
