package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A table begins with its data blocks, which hold the rows. After them come an index of those blocks, some other
// blocks and a footer. Each block ends with a trailer: one byte that names its compression, and a checksum. Pebble's own
// reader needs the footer and the index, and stops at a damaged block, so a salvage reads the data blocks itself.

const (
	// A search for the end of a block first reads firstSearchBytes, and gives up after maxBlockBytes. A block has about
	// 4 KiB unless a single row is larger.
	firstSearchBytes = 8 << 10
	maxBlockBytes    = 4 << 20

	// A data block begins with dataHeaderOffset bytes of its own, and then the header that all kinds of block share.
	// That tells it from the others by its dataColumns columns, of which two hold the key.
	dataHeaderOffset = 4
	dataColumns      = 7

	// Pebble rotates a block's CRC to the right by checksumRotation bits, and adds checksumOffset.
	checksumRotation = 15
	checksumOffset   = 0xa282ead8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	keySchema  = colblk.DefaultKeySchema(pebble.DefaultComparer, 16)
)

// keyedVersion is one row of a data block.
type keyedVersion struct {
	key     []byte
	version Version
}

// survivingEntries is an entrySource that passes over damage.
type survivingEntries struct {
	file vfs.File
	// indexed says that the table's index is intact, and then blocks holds the places of the data blocks that are still
	// to be read. Otherwise offset is where the next block begins.
	indexed bool
	blocks  []block.HandleWithProperties
	offset  uint64
	// rows is what is left of the current block.
	rows []keyedVersion
}

// openSurviving returns the opener of survivingEntries for a store whose merger has the given name.
func openSurviving(merger string) entryOpener {
	return func(on vfs.FS, path string) (entrySource, error) {
		entries := &survivingEntries{}
		err := readIfIntact(on, path, merger, func(reader *sstable.Reader) error {
			layout, err := reader.Layout()
			if err == nil {
				entries.indexed = true
				entries.blocks = layout.Data
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		entries.file, err = on.Open(path)
		return entries, err
	}
}

// readIfIntact gives Pebble's reader of a table to a function. It returns no error if either meets damage.
func readIfIntact(on vfs.FS, path, merger string, read func(*sstable.Reader) error) error {
	reader, err := openReader(on, path, merger)
	if err == nil {
		err = errors.Join(read(reader), reader.Close())
	}
	if errors.Is(err, errIncomplete) || errors.Is(err, syscall.EIO) || pebble.IsCorruptionError(err) {
		return nil
	}
	return err
}

func (e *survivingEntries) next() (key []byte, version Version, err error) {
	for len(e.rows) == 0 {
		stored, more, err := e.nextBlock()
		if err != nil || !more {
			return nil, version, err
		}
		e.rows = rowsIn(stored)
	}
	row := e.rows[0]
	e.rows = e.rows[1:]
	return row.key, row.version, nil
}

func (e *survivingEntries) close() error {
	return e.file.Close()
}

// nextBlock returns the next block with its trailer, or nil for a damaged block. more is false at the end.
func (e *survivingEntries) nextBlock() (stored []byte, more bool, err error) {
	if !e.indexed {
		stored, err = e.findBlock()
		e.offset += uint64(len(stored))
		return stored, stored != nil, err
	}
	if len(e.blocks) == 0 {
		return nil, false, nil
	}
	place := e.blocks[0]
	e.blocks = e.blocks[1:]
	stored, err = e.read(place.Offset, place.Length+block.TrailerLen)
	checked := len(stored) - block.TrailerLen + 1
	if checked < 1 || !isChecksum(stored[checked:], crc32.Checksum(stored[:checked], castagnoli)) {
		return nil, true, err
	}
	return stored, true, err
}

// findBlock returns the block that begins at the offset. It finds the block's end by looking for a trailer whose
// checksum fits all bytes before it. It returns nil if there is none, and the rest of the table is then lost.
func (e *survivingEntries) findBlock() ([]byte, error) {
	var (
		sum    uint32
		summed int
	)
	for size := firstSearchBytes; size <= maxBlockBytes; size *= 2 {
		stored, err := e.read(e.offset, uint64(size))
		for at := summed; at+block.TrailerLen <= len(stored); at++ {
			if block.CompressionIndicator(stored[at]) > block.MinLZCompressionIndicator {
				continue
			}
			sum = crc32.Update(sum, castagnoli, stored[summed:at+1])
			summed = at + 1
			if isChecksum(stored[summed:], sum) {
				return stored[:at+block.TrailerLen], nil
			}
		}
		if len(stored) < size {
			return nil, err
		}
	}
	return nil, nil
}

// read returns up to length bytes. It returns fewer at the end of the file, and at a sector that the disk cannot read.
func (e *survivingEntries) read(offset, length uint64) ([]byte, error) {
	content := make([]byte, length)
	read, err := e.file.ReadAt(content, int64(offset))
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO) {
		err = nil
	}
	return content[:read], err
}

// isChecksum reports whether stored begins with the checksum that Pebble derives from a CRC.
func isChecksum(stored []byte, crc uint32) bool {
	return binary.LittleEndian.Uint32(stored) == bits.RotateLeft32(crc, -checksumRotation)+checksumOffset
}

// rowsIn decodes a block whose checksum is right. It returns nothing for a block that is not a data block.
func rowsIn(stored []byte) (rows []keyedVersion) {
	// Pebble's decoders panic at bytes that they do not expect.
	defer func() {
		if recover() != nil {
			rows = nil
		}
	}()
	content := decompress(stored)
	if content == nil || colblk.DecodeHeader(content[dataHeaderOffset:]).Columns != dataColumns {
		return nil
	}
	var (
		decoder colblk.DataBlockDecoder
		entries colblk.DataBlockIter
	)
	decoder.Init(&keySchema, content)
	entries.InitOnce(&keySchema, pebble.DefaultComparer, nil)
	if entries.Init(&decoder, sstable.NoTransforms) != nil {
		return nil
	}
	for entry := entries.First(); entry != nil; entry = entries.Next() {
		rows = append(rows, keyedVersion{key: bytes.Clone(entry.K.UserKey), version: versionOf(entry.K, entry.InPlaceValue())})
	}
	return rows
}

// decompress returns the content of a block, or nil if it has none that can be read.
func decompress(stored []byte) []byte {
	if len(stored) <= block.TrailerLen {
		return nil
	}
	packed := stored[:len(stored)-block.TrailerLen]
	compression := block.CompressionIndicator(stored[len(packed)])
	if compression == block.NoCompressionIndicator {
		return packed
	}
	size, err := block.DecompressedLen(compression, packed)
	if err != nil || size > maxBlockBytes {
		return nil
	}
	content := make([]byte, size)
	if block.DecompressInto(compression, packed, content) != nil {
		return nil
	}
	return content
}
