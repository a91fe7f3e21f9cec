package cache

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// flat is the tier behind ristretto. It keeps links as bytes, in one block of memory outside Go's heap, so they cost
// the garbage collector nothing. The block is cut into segments, and a key's hash chooses one.
//
// Unlike ristretto, it does at once what it is told. So what it has for a key is from the fetch that ended last.
type flat struct {
	memory   []byte
	segments []segment
}

// item is what the flat tier keeps for one key.
type item struct {
	key string
	stamp
	// plain says that the link is active, and has no options and no expiry.
	plain bool
	// value is the Location of a plain link, and the stored record of any other.
	value string
}

// newFlat returns a tier that takes at most maxBytes. The operating system supplies each page when it is first used.
// hash must be the function that gives the hashes which are passed to the tier's methods.
func newFlat(maxBytes int, hash func(key []byte) uint64) (*flat, error) {
	count := max(1, (maxBytes+maxSegmentBytes-1)/maxSegmentBytes)
	each := max(leastSegmentBytes, maxBytes/count/bucketBytes*bucketBytes)
	memory, err := unix.Mmap(-1, 0, count*each, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of memory: %w", count*each, err)
	}
	f := &flat{memory: memory, segments: make([]segment, count)}
	for i := range f.segments {
		f.segments[i].use(memory[i*each:][:each], hash)
	}
	return f, nil
}

// segment returns the segment for a hash. It uses the high half of the hash, and leaves the low half to the segment.
func (f *flat) segment(hash uint64) *segment {
	return &f.segments[hash>>32*uint64(len(f.segments))>>32]
}

// close gives the memory back. A later call to a segment finds nothing and stores nothing.
func (f *flat) close() {
	for i := range f.segments {
		f.segments[i].use(nil, nil)
	}
	_ = unix.Munmap(f.memory) // This fails only if the tier is closed already.
	f.memory = nil
}
