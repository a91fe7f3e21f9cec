package fsstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync/atomic"
)

const (
	wordBytes = 8

	// keyBitsVersion begins the saved form. A change to that form or to the hashing needs a new number.
	keyBitsVersion = 1

	// savedHeadWords counts the words that begin the saved form: the version, and the numbers of keys, tables and words.
	savedHeadWords = 4
)

var errBadKeyBits = errors.New("the saved filter is damaged, or of another version")

// keyBits is a Bloom filter of hashes. Each hash sets four bits of one word, so that a lookup costs one access to
// memory. With a byte for each key it mistakes 3% of the other keys for its own, and with two bytes 0.5%.
type keyBits struct {
	words []atomic.Uint64
	// keys counts the hashes that set a new bit, which is nearly the number of different keys.
	keys atomic.Int64
	// complete is set once the filter has every key of the pack. Only then does it prove anything.
	complete atomic.Bool
}

func newKeyBits(bytes int64) *keyBits {
	return &keyBits{words: make([]atomic.Uint64, bytes/wordBytes)}
}

func (b *keyBits) bytes() int64 {
	return int64(len(b.words)) * wordBytes
}

// crowded reports whether the filter has less than a byte for each key.
func (b *keyBits) crowded() bool {
	return b.keys.Load() > b.bytes()
}

func (b *keyBits) place(hash uint64) (word *atomic.Uint64, mask uint64) {
	mask = 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
	return &b.words[hash>>32*uint64(len(b.words))>>32], mask
}

func (b *keyBits) add(hash uint64) {
	word, mask := b.place(hash)
	if word.Or(mask)&mask != mask {
		b.keys.Add(1)
	}
}

func (b *keyBits) mayHave(hash uint64) bool {
	word, mask := b.place(hash)
	return word.Load()&mask == mask
}

// write saves the filter with the IDs of the tables whose keys it has. The saved form is little-endian words: the head,
// the IDs, the filter's own words, and the CRC-32C of all those. Keys may be added meanwhile.
func (b *keyBits) write(to io.Writer, tables map[uint64]bool) (err error) {
	var sum uint32
	encoded := make([]byte, wordBytes)
	put := func(word uint64) {
		binary.LittleEndian.PutUint64(encoded, word)
		sum = crc32.Update(sum, castagnoli, encoded)
		if err == nil {
			_, err = to.Write(encoded)
		}
	}
	for _, word := range [savedHeadWords]uint64{keyBitsVersion, uint64(b.keys.Load()), uint64(len(tables)), uint64(len(b.words))} {
		put(word)
	}
	for id := range tables {
		put(id)
	}
	for i := range b.words {
		put(b.words[i].Load())
	}
	put(uint64(sum))
	return err
}

// readKeyBits reads what write has saved, which has the given size. It refuses a filter of more than maxBytes.
func readKeyBits(from io.Reader, size, maxBytes int64) (b *keyBits, tables map[uint64]bool, err error) {
	var sum uint32
	encoded := make([]byte, wordBytes)
	next := func() uint64 {
		if err == nil {
			_, err = io.ReadFull(from, encoded)
		}
		sum = crc32.Update(sum, castagnoli, encoded)
		return binary.LittleEndian.Uint64(encoded)
	}
	version, keys, tableCount, wordCount := next(), next(), next(), next()
	sizeInWords := uint64(size / wordBytes)
	if version != keyBitsVersion || wordCount > uint64(maxBytes/wordBytes) || tableCount > sizeInWords ||
		savedHeadWords+tableCount+wordCount+1 != sizeInWords {
		return nil, nil, errors.Join(errBadKeyBits, err)
	}
	tables = map[uint64]bool{}
	for range tableCount {
		tables[next()] = true
	}
	b = newKeyBits(int64(wordCount) * wordBytes)
	b.keys.Store(int64(keys))
	for i := range b.words {
		b.words[i].Store(next())
	}
	wantedSum := uint64(sum)
	if next() != wantedSum || err != nil {
		return nil, nil, errors.Join(errBadKeyBits, err)
	}
	return b, tables, nil
}
