package fsstore

import (
	"hash/maphash"
	"sync/atomic"
)

// hintWords gives each ring 32,768 bits, of which 100,000 files set one in twenty.
const hintWords = 512

var hintSeed = maphash.MakeSeed()

// hints says which keys of one ring surely have no file, and so spares most reads
// and writes of a packed store a system call. A bit is set before its file is made,
// and goes only when the ring has been listed again without it.
type hints struct {
	// known is nil until the ring has been listed once. next is set while it is being listed.
	known, next atomic.Pointer[hintBits]
}

type hintBits [hintWords]atomic.Uint64

func hintOf(key string) (word, bit uint64) {
	hash := maphash.String(hintSeed, key)
	return hash / 64 % hintWords, 1 << (hash % 64)
}

func (h *hints) mayHave(key string) bool {
	known := h.known.Load()
	word, bit := hintOf(key)
	return known == nil || known[word].Load()&bit != 0
}

func (h *hints) add(key string) {
	word, bit := hintOf(key)
	for _, bits := range []*hintBits{h.next.Load(), h.known.Load()} {
		if bits != nil {
			bits[word].Or(bit)
		}
	}
}

// beginListing and endListing must be called with the ring's lock held, so that no file is being made.
func (h *hints) beginListing() {
	h.next.Store(new(hintBits))
}

func (h *hints) endListing() {
	h.known.Store(h.next.Load())
}
