package cache

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

const (
	// One slot for this many bytes of the cache, and only for short entries, keeps
	// what the front holds beyond ristretto to under half of the cache's size.
	bytesPerSlot      = 1024
	maxSlots          = 1 << 16
	maxFrontTextBytes = 320

	// countOneIn is the share of hits that go on to ristretto, so that it still knows which keys are hot.
	countOneIn = 16
)

// front is a table of recent hits, one to a slot. A hit there is one load, where
// ristretto's map, lock and counting are a tenth of a redirect's cost. Its entries
// are checked as any others, so a wrong or old one only costs a lookup.
type front []atomic.Pointer[Entry]

func newFront(cacheBytes int64) front {
	slots := uint64(min(maxSlots, max(1, cacheBytes/bytesPerSlot)))
	return make(front, 1<<(bits.Len64(slots)-1))
}

func (f front) get(hash uint64) *Entry {
	if rand.Uint32()%countOneIn == 0 {
		return nil
	}
	return f.slot(hash).Load()
}

// offer leaves out absent keys, whose time limit only ristretto keeps.
func (f front) offer(hash uint64, entry *Entry) {
	if slot := f.slot(hash); slot.Load() != entry && !entry.Absent() && len(entry.key)+len(entry.Location)+len(entry.Options.Others)*maxFrontTextBytes <= maxFrontTextBytes {
		slot.Store(entry)
	}
}

func (f front) slot(hash uint64) *atomic.Pointer[Entry] {
	return &f[hash>>32&uint64(len(f)-1)]
}
