package cache

import (
	"encoding/binary"
	"sync"
)

const (
	// A slot of the index is 0 if it is free. Otherwise its low offsetBits hold a row's offset plus one, and its other
	// bits hold a tag, which is a part of the key's hash. The tag spares a look at nearly all rows of other keys.
	slotBytes  = 4
	offsetBits = 20
	tagBits    = 8*slotBytes - offsetBits
	// A key's slot is in one bucket, which is one line of the CPU's cache.
	bucketBytes = 16 * slotBytes

	// The index takes one byte in indexShare of a segment. That is a slot for each 60 bytes of rows, so the index is
	// about half full with URLs of 100 bytes, and full with URLs of 45.
	indexShare        = 16
	leastSegmentBytes = indexShare * bucketBytes
	maxSegmentBytes   = 1 << offsetBits

	// hitsToBeHot is how many hits make a link worth offering to ristretto.
	hitsToBeHot = 16
	// maxSpared bounds the work of one put: after sparing this many rows, it evicts the next ones whatever their hits.
	maxSpared = 64
)

// segment is one part of the flat tier: a ring of rows, and an index of them by hash. It is safe for concurrent use.
//
// A hand goes round the ring to make room for new rows. It evicts each row that has no hits. It spares a row that has
// some, halves its hits, and moves it back to close the gap. So links that are visited only once, as in a scan, evict
// each other before they evict links that are visited again and again.
type segment struct {
	mu          sync.Mutex
	index, ring []byte
	hash        func(key []byte) uint64
	// ring[:next] holds the rows of the hand's present lap, and ring[hand:end] the rows that it has yet to reach. A row
	// to which no slot points is dead.
	next, hand, end int
}

// use makes the segment an empty one in this memory, which must be all zeros.
func (s *segment) use(memory []byte, hash func(key []byte) uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	indexBytes := len(memory) / leastSegmentBytes * bucketBytes
	s.index = memory[:indexBytes]
	s.ring = memory[indexBytes:]
	s.hash = hash
	s.next, s.hand, s.end = 0, 0, 0
}

// get returns a copy of the key's item, and counts a hit. For one hit in hitsToBeHot, it reports that the key is hot.
func (s *segment) get(hash uint64, key []byte) (held item, hot, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := s.find(hash, key)
	if place == nil {
		return item{}, false, false
	}
	r := s.rowAt(place)
	r[hitsAt] = r[hitsAt]%hitsToBeHot + 1
	return r.item(), r[hitsAt] == hitsToBeHot, true
}

// put replaces what the segment has for the item's key. If the item is too large, the segment is left with nothing for
// that key.
func (s *segment) put(hash uint64, it item) {
	size := rowBytes(it)
	s.mu.Lock()
	defer s.mu.Unlock()
	if place := s.find(hash, []byte(it.key)); place != nil {
		// While a prefix has no change stream, every visit fetches its link again. Those copies must not push out the
		// other links, which may soon be all that the router can serve.
		if old := s.rowAt(place); len(old) == size {
			old.write(it, old[hitsAt])
			return
		}
		clear(place)
	}
	if size > min(maxRowBytes, len(s.ring)) || len(it.key) > maxRowKeyBytes {
		return
	}
	s.makeRoom(size)
	row(s.ring[s.next:][:size]).write(it, 0)
	s.slotToFill(hash).set(hash, s.next)
	s.next += size
}

// remove forgets a key.
func (s *segment) remove(hash uint64, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.find(hash, key))
}

// makeRoom moves the hand until size bytes are free at s.next. The ring must be at least that large.
func (s *segment) makeRoom(size int) {
	for spared := 0; s.hand-s.next < size; {
		if s.hand == s.end {
			if len(s.ring)-s.next >= size {
				return
			}
			s.end = s.next
			s.next, s.hand = 0, 0
			continue
		}
		r := rowIn(s.ring[s.hand:])
		hash := s.hash(r.key())
		place := s.find(hash, r.key())
		switch {
		case place == nil || place.offset() != s.hand: // The row is dead.
		case r[hitsAt] == 0 || spared == maxSpared:
			clear(place)
		default:
			spared++
			r[hitsAt] /= 2
			place.set(hash, s.next)
			s.next += copy(s.ring[s.next:], r)
		}
		s.hand += len(r)
	}
}

// find returns the key's slot, or nil. It compares the whole key, so keys with one hash are never confused.
func (s *segment) find(hash uint64, key []byte) slot {
	for bucket := s.bucket(hash); len(bucket) >= slotBytes; bucket = bucket[slotBytes:] {
		place := slot(bucket[:slotBytes])
		if place.hasTagOf(hash) && !place.free() && string(s.rowAt(place).key()) == string(key) {
			return place
		}
	}
	return nil
}

// slotToFill returns a free slot in the hash's bucket, or else the slot of the row that has the fewest hits.
func (s *segment) slotToFill(hash uint64) slot {
	bucket := s.bucket(hash)
	for at := 0; at < bucketBytes; at += slotBytes {
		if place := slot(bucket[at:][:slotBytes]); place.free() {
			return place
		}
	}
	coldest := slot(bucket[:slotBytes])
	for at := slotBytes; at < bucketBytes; at += slotBytes {
		if place := slot(bucket[at:][:slotBytes]); s.rowAt(place)[hitsAt] < s.rowAt(coldest)[hitsAt] {
			coldest = place
		}
	}
	return coldest
}

// bucket returns the hash's bucket, which is chosen by the bits above the tag. A closed segment has none.
func (s *segment) bucket(hash uint64) []byte {
	if len(s.index) == 0 {
		return nil
	}
	number := int(uint32(hash)>>tagBits) * (len(s.index) / bucketBytes) >> (32 - tagBits)
	return s.index[number*bucketBytes:][:bucketBytes]
}

func (s *segment) rowAt(place slot) row {
	return rowIn(s.ring[place.offset():])
}

// slot is the bytes of one slot in a segment's index.
type slot []byte

func (p slot) free() bool {
	return binary.LittleEndian.Uint32(p) == 0
}

func (p slot) hasTagOf(hash uint64) bool {
	return binary.LittleEndian.Uint32(p)>>offsetBits == uint32(hash)%(1<<tagBits)
}

func (p slot) offset() int {
	return int(binary.LittleEndian.Uint32(p)%(1<<offsetBits)) - 1
}

func (p slot) set(hash uint64, offset int) {
	binary.LittleEndian.PutUint32(p, uint32(hash)<<offsetBits|uint32(offset+1))
}
