package clicks

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// headBytes is how much of a key its head holds.
const headBytes = 8

// Links holds the keys of some links in order, so that tallies which come in the same order are quickly matched with
// them. A link is known by its place among them. The zero value is empty.
type Links struct {
	// keys holds all keys one after the other, and ends says where each ends.
	keys []byte
	ends []int32
	// heads holds the start of each key as a number. That is all of a generated key, so few keys are ever compared.
	heads []uint64
}

// LinksOf returns the links of some sorted keys.
func LinksOf(keys ...string) *Links {
	links := new(Links)
	for _, key := range keys {
		links.Add([]byte(key))
	}
	return links
}

func headOf(key []byte) uint64 {
	// Most keys are part of a block, which spares the copy.
	if cap(key) >= headBytes {
		return binary.BigEndian.Uint64(key[:headBytes]) &^ (^uint64(0) >> (8 * len(key)))
	}
	var head [headBytes]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

// Add adds a key that comes after all the others.
func (l *Links) Add(key []byte) {
	l.keys = append(l.keys, key...)
	l.ends = append(l.ends, int32(len(l.keys)))
	l.heads = append(l.heads, headOf(key))
}

// Len returns the number of links.
func (l *Links) Len() int {
	return len(l.heads)
}

// Key returns a link's key, which is valid until the next Reset.
func (l *Links) Key(link int) []byte {
	if link == 0 {
		return l.keys[:l.ends[0]]
	}
	return l.keys[l.ends[link-1]:l.ends[link]]
}

// Reset removes all links, and keeps the memory for reuse.
func (l *Links) Reset() {
	l.keys = l.keys[:0]
	l.ends = l.ends[:0]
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
	if len(wanted) < headBytes || bytes.Equal(l.Key(at), wanted) {
		return at, true
	}
	skipped, found := sort.Find(len(heads)-at, func(i int) int { return bytes.Compare(wanted, l.Key(at+i)) })
	return at + skipped, found
}
