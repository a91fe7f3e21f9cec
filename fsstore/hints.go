package fsstore

import (
	"hash/maphash"
	"sync/atomic"
)

// hintWords gives each ring's hints 32,768 bits. In a store with 100,000 files, one bit in twenty is then set.
const hintWords = 512

var hashSeed = maphash.MakeSeed()

// fileHints is a Bloom filter, with one hash function, of the keys of one ring that have a file or a mark. A key's bit
// is set before its file is created. It is cleared only by a new listing of the ring that finds no file for the bit.
//
// Anyone may add a file while the store is closed. So the hints can prove that a key has no file, which saves a system
// call, only once the ring has been listed since the store was opened.
type fileHints struct {
	// current is the filter in use. next is the filter that a listing of the ring is building.
	current, next atomic.Pointer[hintBits]
	listed        atomic.Bool
}

type hintBits [hintWords]atomic.Uint64

// hintBit returns the index of the word that holds the key's bit, and the mask of that bit.
func hintBit(key string) (word, bit uint64) {
	hash := maphash.String(hashSeed, key)
	return hash / 64 % hintWords, 1 << (hash % 64)
}

// mayHaveFile reports whether the key may have a file. If it returns false, the key certainly has none.
func (h *fileHints) mayHaveFile(key string) bool {
	return !h.listed.Load() || h.mayHaveMark(key)
}

// mayHaveMark is like mayHaveFile for the key's mark, and needs no listing.
func (h *fileHints) mayHaveMark(key string) bool {
	word, bit := hintBit(key)
	return h.current.Load()[word].Load()&bit != 0
}

func (h *fileHints) add(key string) {
	word, bit := hintBit(key)
	for _, bits := range []*hintBits{h.next.Load(), h.current.Load()} {
		if bits != nil {
			bits[word].Or(bit)
		}
	}
}

// beginListing starts an empty filter for a listing of the ring to fill. The caller must hold the ring's lock, so that
// no file is being created.
func (h *fileHints) beginListing() {
	h.next.Store(new(hintBits))
}

// endListing puts the filter that the listing has filled into use. The caller must hold the ring's lock.
func (h *fileHints) endListing() {
	h.current.Store(h.next.Load())
	h.listed.Store(true)
}
