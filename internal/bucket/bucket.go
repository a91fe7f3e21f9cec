// Package bucket holds any number of token buckets in a fixed amount of memory.
//
// A bucket is stored as just the time at which it will be full again, so a full bucket need not be stored at all. When
// there is no free slot, the bucket that will be full soonest is forgotten.
package bucket

import (
	"sync"
	"time"
)

const (
	// ways is the number of slots in a set. A bucket's name picks one set, and the bucket may be in any of its slots.
	ways = 8
	// stripes is the number of locks among which the sets are divided.
	stripes = 64
	// maxDebt limits how far in the future a bucket may be full, so that the time cannot overflow a time.Duration.
	maxDebt = 10 * 365 * 24 * time.Hour
)

// Rate says how many tokens a bucket gains each second, and how many it can hold.
type Rate struct {
	PerSecond float64 `json:"per_second"`
	Burst     float64 `json:"burst"`
}

// Wait returns how long a bucket takes to gain the given number of tokens.
func (r Rate) Wait(tokens float64) time.Duration {
	return time.Duration(min(tokens/r.PerSecond*float64(time.Second), float64(maxDebt)))
}

// Filled returns how many tokens a bucket holds after the time passed, if it started with the given number.
func (r Rate) Filled(tokens float64, passed time.Duration) float64 {
	return min(r.Burst, tokens+r.PerSecond*max(0, passed.Seconds()))
}

type slot struct {
	name   uint64
	fullAt time.Duration
}

// Table holds token buckets by name. It is safe for concurrent use, and its methods do not allocate.
type Table struct {
	sets  [][ways]slot
	locks [stripes]sync.Mutex
	// Times are stored as durations since epoch, which uses the monotonic clock. So setting the wall clock back does
	// not empty any bucket.
	epoch time.Time
}

// NewTable returns a table with room for about the given number of buckets, at 16 bytes each.
func NewTable(buckets int) *Table {
	return &Table{sets: make([][ways]slot, max(1, buckets/ways)), epoch: time.Now().Add(-maxDebt)}
}

// Update calls change with the number of tokens in a bucket, and stores the number that it returns. That number may be
// negative, which is a debt. name must be a keyed hash, so that clients cannot choose which buckets share a set.
func (t *Table) Update(name uint64, rate Rate, now time.Time, change func(tokens float64) float64) {
	index := name % uint64(len(t.sets))
	t.locks[index%stripes].Lock()
	defer t.locks[index%stripes].Unlock()
	set := &t.sets[index]
	at := now.Sub(t.epoch)
	chosen := &set[0]
	tokens := rate.Burst
	for i := range set {
		if set[i].name == name {
			chosen = &set[i]
			tokens -= rate.PerSecond * max(0, chosen.fullAt-at).Seconds()
			break
		}
		if set[i].fullAt < chosen.fullAt {
			chosen = &set[i]
		}
	}
	next := min(rate.Burst, change(tokens))
	if next != tokens {
		*chosen = slot{name: name, fullAt: at + rate.Wait(rate.Burst-next)}
	}
}

// Lend first takes owed tokens from a bucket, even if that leaves a debt. It then takes up to wanted more from what
// remains. It returns how many of the wanted tokens it took, and how many tokens the bucket has left.
func (t *Table) Lend(name uint64, rate Rate, now time.Time, owed, wanted float64) (lent, left float64) {
	t.Update(name, rate, now, func(tokens float64) float64 {
		tokens = min(rate.Burst, tokens-owed)
		lent = max(0, min(tokens, wanted))
		left = tokens - lent
		return left
	})
	return lent, left
}

// Level returns the number of tokens in a bucket.
func (t *Table) Level(name uint64, rate Rate, now time.Time) (level float64) {
	t.Update(name, rate, now, func(tokens float64) float64 {
		level = tokens
		return tokens
	})
	return level
}
