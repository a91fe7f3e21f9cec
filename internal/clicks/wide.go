package clicks

import (
	"hash/maphash"
	"slices"
)

// firstWideSlots is the size of a table that has its first name.
const firstWideSlots = 16

// nameSeed is secret, so that no visitor can choose names whose hashes are the same.
var nameSeed = maphash.MakeSeed()

// wideCounts holds the clicks of many names in one dimension. Its zero value is empty.
//
// A long report adds to names millions of times, and spends that time waiting for memory. With Go's map, each addition
// would read three places. Here it reads one, because a name is known by its 64-bit hash alone. The chance that two of
// a tally's names have the same hash is below one in a hundred billion.
type wideCounts struct {
	// slots is a hash table with linear probing. Its length is a power of two, and at most half of it is used.
	slots []wideSlot
	// names is in the order in which they came. If the order of the slots decided which names are dropped, those that
	// are kept would crowd into one end of the table.
	names []string
}

// wideSlot is free while its hash is 0.
type wideSlot struct {
	hash   uint64
	clicks int64
}

func hashOfName(name []byte) uint64 {
	return max(1, maphash.Bytes(nameSeed, name))
}

func (w *wideCounts) add(name []byte, clicks int64) {
	if 2*len(w.names) >= len(w.slots) {
		w.grow()
	}
	hash := hashOfName(name)
	slot := w.find(hash)
	if slot.hash == 0 {
		slot.hash = hash
		w.names = append(w.names, string(name))
	}
	slot.clicks += clicks
}

// find returns the slot that has a hash, or else the free slot in which it belongs.
func (w *wideCounts) find(hash uint64) *wideSlot {
	mask := uint64(len(w.slots) - 1)
	at := hash & mask
	for w.slots[at].hash != hash && w.slots[at].hash != 0 {
		at = (at + 1) & mask
	}
	return &w.slots[at]
}

func (w *wideCounts) grow() {
	old := w.slots
	w.slots = make([]wideSlot, max(firstWideSlots, 2*len(old)))
	for _, slot := range old {
		if slot.hash != 0 {
			*w.find(slot.hash) = slot
		}
	}
}

// all returns a copy of the counts.
func (w *wideCounts) all() []Count {
	counts := make([]Count, len(w.names))
	for i, name := range w.names {
		counts[i] = Count{Name: name, Clicks: w.find(hashOfName([]byte(name))).clicks}
	}
	return counts
}

// keepLargest drops all but so many names, and counts the clicks of the others under Other.
func (w *wideCounts) keepLargest(limit int) {
	kept := largestUnsorted(w.all(), limit)
	clear(w.slots)
	w.names = w.names[:0]
	for _, count := range kept {
		w.add([]byte(count.Name), count.Clicks)
	}
}

// toSend returns the counts as an encoded tally has them: sorted by name, and cut back if they are many.
func (w *wideCounts) toSend() []Count {
	counts := w.all()
	if len(counts) > 2*sentNames {
		counts = largestUnsorted(counts, sentNames)
	}
	slices.SortFunc(counts, byName)
	return counts
}

// largestUnsorted is like largest, but does not sort the result. That sort would take a third of the time of a long
// sum.
func largestUnsorted(counts []Count, limit int) []Count {
	sizes := make([]int64, len(counts))
	for i, count := range counts {
		sizes[i] = count.Clicks
	}
	slices.Sort(sizes)
	sizes = sizes[len(sizes)-limit:]
	least := sizes[0]
	other := Count{Name: Other}
	// ties is how many of the names that have exactly the least number of clicks can be kept.
	ties, _ := slices.BinarySearch(sizes, least+1)
	kept := counts[:0]
	for _, count := range counts {
		if count.Clicks == least {
			ties--
		}
		if count.Name == Other || count.Clicks < least || count.Clicks == least && ties < 0 {
			other.Clicks += count.Clicks
		} else {
			kept = append(kept, count)
		}
	}
	return append(kept, other)
}
