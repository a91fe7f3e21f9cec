package fsstore

import (
	"hash/maphash"
	"sync/atomic"
)

// filterWords gives each ring's filter 32,768 bits. In a store with 100,000 files, one bit in twenty is then set.
const filterWords = 512

var hashSeed = maphash.MakeSeed()

// fileFilter is a Bloom filter, with one hash function, of the keys of one ring that have a file. It can prove that a
// key has no file, which saves a system call on most reads and writes of a store that is mostly packed. A key's bit is
// set before its file is created. It is cleared only by a new listing of the ring that finds no file for the bit.
type fileFilter struct {
	// current is the filter in use, and is nil until the ring has been listed once. next is the filter that a listing
	// of the ring is building.
	current, next atomic.Pointer[filterBits]
}

type filterBits [filterWords]atomic.Uint64

// filterBit returns the index of the word that holds the key's bit, and the mask of that bit.
func filterBit(key string) (word, bit uint64) {
	hash := maphash.String(hashSeed, key)
	return hash / 64 % filterWords, 1 << (hash % 64)
}

// mayHave reports whether the key may have a file. If it returns false, the key certainly has none.
func (f *fileFilter) mayHave(key string) bool {
	current := f.current.Load()
	word, bit := filterBit(key)
	return current == nil || current[word].Load()&bit != 0
}

func (f *fileFilter) add(key string) {
	word, bit := filterBit(key)
	for _, bits := range []*filterBits{f.next.Load(), f.current.Load()} {
		if bits != nil {
			bits[word].Or(bit)
		}
	}
}

// beginListing starts an empty filter for a listing of the ring to fill. The caller must hold the ring's lock, so that
// no file is being created.
func (f *fileFilter) beginListing() {
	f.next.Store(new(filterBits))
}

// endListing puts the filter that the listing has filled into use. The caller must hold the ring's lock.
func (f *fileFilter) endListing() {
	f.current.Store(f.next.Load())
}
