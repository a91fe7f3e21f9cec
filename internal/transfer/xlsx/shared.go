package xlsx

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"

	"github.com/klauspost/compress/s2"
)

const (
	// blockBytes is the text past which a block takes no more strings.
	blockBytes = 8 << 10
	// blockOverhead is what a block takes besides its packed text.
	blockOverhead = 64

	// maxSharedBytes bounds all blocks. It is twice the largest workbook, whose own packing is tighter.
	maxSharedBytes = 64 << 20

	// openBlocks is how many blocks are kept unpacked.
	openBlocks = 4
)

var errManyStrings = fmt.Errorf("the workbook's text needs more than %d MiB of memory; save it as CSV, which has no limit", maxSharedBytes>>20)

// sharedStrings is the table to which cells refer by number. It is kept in packed
// blocks, so its memory follows the size of the file and not that of the text.
type sharedStrings struct {
	reserve func(bytes int) error
	count   int
	blocks  []block
	bytes   int

	// filling is the last block while strings are added, and it has those from fillingFrom on.
	filling     []byte
	fillingFrom int

	// open has the block that was used last first.
	open [openBlocks]openBlock
}

// block holds strings, each after its length.
type block struct {
	first  int
	packed []byte
}

type openBlock struct {
	of   *block
	text []byte
}

func (t *sharedStrings) add(text string) error {
	// A long string gets a block of its own, so that its neighbours stay quick to find.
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

// seal packs the strings that are in no block yet.
func (t *sharedStrings) seal() error {
	if len(t.filling) == 0 {
		return nil
	}
	packed := bytes.Clone(s2.EncodeBetter(nil, t.filling))
	size := cap(packed) + blockOverhead
	t.bytes += size
	if t.bytes > maxSharedBytes {
		return errManyStrings
	}
	if err := t.reserve(size); err != nil {
		return err
	}
	t.blocks = append(t.blocks, block{first: t.fillingFrom, packed: packed})
	t.filling, t.fillingFrom = t.filling[:0], t.count
	return nil
}

// get takes an index below count.
func (t *sharedStrings) get(index int) (string, error) {
	after := sort.Search(len(t.blocks), func(i int) bool { return t.blocks[i].first > index })
	in := &t.blocks[after-1]
	text, err := t.unpack(in)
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

func (t *sharedStrings) unpack(wanted *block) (text []byte, err error) {
	place := 0
	for place < openBlocks-1 && t.open[place].of != wanted {
		place++
	}
	found := t.open[place]
	if found.of != wanted {
		found.of = wanted
		found.text, err = s2.Decode(found.text[:cap(found.text)], wanted.packed)
	}
	copy(t.open[1:], t.open[:place])
	t.open[0] = found
	return found.text, err
}
