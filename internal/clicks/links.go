package clicks

import (
	"encoding/binary"
	"slices"
)

// headBytes is how much of a key its head holds.
const headBytes = 8

// Links holds the keys of some links in order, so that tallies which come in the same order are quickly matched with
// them. Its zero value is empty.
type Links struct {
	keys []string
	// heads holds the start of each key as a number. That is all of a generated key, so few keys are ever compared.
	heads []uint64
}

// LinksOf returns the links of some sorted keys.
func LinksOf(keys ...string) *Links {
	links := new(Links)
	for _, key := range keys {
		links.Add(key)
	}
	return links
}

func headOf[T string | []byte](key T) uint64 {
	if len(key) == headBytes-1 {
		// This is the length of a generated key, which is worth sparing the copy.
		return uint64(key[0])<<56 | uint64(key[1])<<48 | uint64(key[2])<<40 | uint64(key[3])<<32 |
			uint64(key[4])<<24 | uint64(key[5])<<16 | uint64(key[6])<<8
	}
	var head [headBytes]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

// Add adds a key that comes after all the others.
func (l *Links) Add(key string) {
	l.keys = append(l.keys, key)
	l.heads = append(l.heads, headOf(key))
}

// Keys returns the keys. A link is known by the place of its key in them.
func (l *Links) Keys() []string {
	return l.keys
}

// Reset removes all links, and keeps the memory for reuse.
func (l *Links) Reset() {
	clear(l.keys)
	l.keys = l.keys[:0]
	l.heads = l.heads[:0]
}

// Seek returns the place of the first link, from some place on, whose key is not before the wanted one. It also reports
// whether that link has the wanted key.
func (l *Links) Seek(from int, wanted []byte) (at int, found bool) {
	const stride = 64
	head := headOf(wanted)
	heads := l.heads
	at = from
	for at+stride < len(heads) && heads[at+stride] < head {
		at += stride
	}
	for at < len(heads) && heads[at] < head {
		at++
	}
	if at == len(heads) || heads[at] > head {
		return at, false
	}
	// No key holds a zero byte, so a short key's head stands for that key alone.
	if len(wanted) < headBytes || l.keys[at] == string(wanted) {
		return at, true
	}
	skipped, found := slices.BinarySearch(l.keys[at:], string(wanted))
	return at + skipped, found
}
