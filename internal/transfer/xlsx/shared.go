package xlsx

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"

	"github.com/klauspost/compress/s2"
)

const (
	// blockBytes is the amount of text at which a block takes no more strings.
	blockBytes = 8 << 10
	// blockOverhead is the memory that a block uses in addition to its compressed text.
	blockOverhead = 64

	// maxSharedBytes limits the total size of the blocks. It is twice the size of the largest workbook allowed, because
	// zip compresses better than the blocks do.
	maxSharedBytes = 64 << 20

	// openBlocks is how many blocks are cached in decompressed form.
	openBlocks = 4
)

var errManyStrings = fmt.Errorf("the workbook's text needs more than %d MiB of memory; save it as CSV, which has no limit",
	maxSharedBytes>>20)

// sharedStrings is the workbook's table of strings, to which cells refer by index. It is kept in compressed blocks, so
// its memory use depends on the size of the file and not on the size of the text.
type sharedStrings struct {
	reserve func(bytes int) error
	count   int
	blocks  []block
	bytes   int

	// filling holds the strings that are not yet in a block. fillingFrom is the index of the first of them.
	filling     []byte
	fillingFrom int

	// open caches decompressed blocks, with the most recently used first.
	open [openBlocks]openBlock
}

// block holds compressed strings, each preceded by its length. first is the index of its first string.
type block struct {
	first      int
	compressed []byte
}

type openBlock struct {
	of   *block
	text []byte
}

func (t *sharedStrings) add(text string) error {
	// Start a new block if the string does not fit. A long string thus gets its own block, and does not slow the lookup
	// of its neighbours.
	if len(t.filling)+len(text) > blockBytes {
		if err := t.seal(); err != nil {
			return err
		}
	}
	t.filling = binary.AppendUvarint(t.filling, uint64(len(text)))
	t.filling = append(t.filling, text...)
	t.count++
	return nil
}

// seal compresses the strings in filling into a new block.
func (t *sharedStrings) seal() error {
	if len(t.filling) == 0 {
		return nil
	}
	compressed := bytes.Clone(s2.EncodeBetter(nil, t.filling))
	size := cap(compressed) + blockOverhead
	t.bytes += size
	if t.bytes > maxSharedBytes {
		return errManyStrings
	}
	if err := t.reserve(size); err != nil {
		return err
	}
	t.blocks = append(t.blocks, block{first: t.fillingFrom, compressed: compressed})
	t.filling = t.filling[:0]
	t.fillingFrom = t.count
	return nil
}

// get returns the string at an index, which must be less than count.
func (t *sharedStrings) get(index int) (string, error) {
	after := sort.Search(len(t.blocks), func(i int) bool { return t.blocks[i].first > index })
	in := &t.blocks[after-1]
	text, err := t.decompress(in)
	if err != nil {
		return "", err
	}
	for at := in.first; ; at++ {
		length, width := binary.Uvarint(text)
		text = text[width:]
		if at == index {
			return string(text[:length]), nil
		}
		text = text[length:]
	}
}

// decompress returns the text of a block, and moves that block to the front of the cache.
func (t *sharedStrings) decompress(wanted *block) (text []byte, err error) {
	slot := 0
	for slot < openBlocks-1 && t.open[slot].of != wanted {
		slot++
	}
	found := t.open[slot]
	if found.of != wanted {
		found.of = wanted
		found.text, err = s2.Decode(found.text[:cap(found.text)], wanted.compressed)
	}
	copy(t.open[1:], t.open[:slot])
	t.open[0] = found
	return found.text, err
}
