package cache

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

const (
	// The table has one slot for each bytesPerSlot of the cache's size, and takes only entries with short text. So the
	// entries that it keeps alive after ristretto has dropped them take less than half of the cache's size.
	bytesPerSlot     = 1024
	maxSlots         = 1 << 16
	maxSlotTextBytes = 320

	// One hit in countOneIn is passed on to ristretto, so that ristretto still knows which keys are hot.
	countOneIn = 16
)

// recentHits is a table of recently hit entries, one in each slot, that is tried before ristretto. A hit in it is one
// load, whereas ristretto's map, lock and counting are a tenth of a redirect's cost. Its entries are validated like any
// others, so a wrong or old entry only costs a lookup.
type recentHits []atomic.Pointer[Entry]

func newRecentHits(cacheBytes int64) recentHits {
	slots := uint64(min(maxSlots, max(1, cacheBytes/bytesPerSlot)))
	return make(recentHits, 1<<(bits.Len64(slots)-1))
}

// get returns the entry in the hash's slot, which may be another key's. For one call in countOneIn it returns nil.
func (r recentHits) get(hash uint64) *Entry {
	if rand.Uint32()%countOneIn == 0 {
		return nil
	}
	return r.slot(hash).Load()
}

// offer puts a short entry in its slot. It leaves out absent keys, because only ristretto enforces their absentTTL.
func (r recentHits) offer(hash uint64, entry *Entry) {
	slot := r.slot(hash)
	if slot.Load() == entry || entry.Absent() {
		return
	}
	if len(entry.key)+len(entry.Location)+len(entry.Options.Others)*maxSlotTextBytes <= maxSlotTextBytes {
		slot.Store(entry)
	}
}

func (r recentHits) slot(hash uint64) *atomic.Pointer[Entry] {
	return &r[hash>>32&uint64(len(r)-1)]
}
