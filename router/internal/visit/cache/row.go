package cache

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// These are the offsets in a row. Its first two bytes hold its size.
const (
	hitsAt = 2 + iota
	plainAt
	keyBytesAt
	keyAt
)

const (
	maxRowBytes    = math.MaxUint16
	maxRowKeyBytes = math.MaxUint8
)

// row is an item as bytes: a header, the key, the generation, the stream's id and the value. The two numbers are
// varints. They are usually one byte each, and yet no bit is cut off, so an old stamp never looks like a new one.
type row []byte

// rowIn returns the row with which these bytes begin.
func rowIn(bytes []byte) row {
	return bytes[:binary.LittleEndian.Uint16(bytes)]
}

// rowBytes returns the size of an item's row.
func rowBytes(it item) int {
	return keyAt + len(it.key) + varintBytes(uint64(it.generation)) + varintBytes(it.streamID) + len(it.value)
}

func varintBytes(number uint64) int {
	return (bits.Len64(number|1) + 6) / 7
}

// write fills the row, which must have the size that rowBytes gives.
func (r row) write(it item, hits byte) {
	binary.LittleEndian.PutUint16(r, uint16(len(r)))
	r[hitsAt] = hits
	r[plainAt] = 0
	if it.plain {
		r[plainAt] = 1
	}
	r[keyBytesAt] = byte(len(it.key))
	at := keyAt + copy(r[keyAt:], it.key)
	at += binary.PutUvarint(r[at:], uint64(it.generation))
	at += binary.PutUvarint(r[at:], it.streamID)
	copy(r[at:], it.value)
}

func (r row) key() []byte {
	return r[keyAt:][:r[keyBytesAt]]
}

// item returns the row's item. Its key and its value share one copy of the row's bytes.
func (r row) item() item {
	body := r[keyAt:]
	keyBytes := int(r[keyBytesAt])
	generation, generationBytes := binary.Uvarint(body[keyBytes:])
	streamID, streamIDBytes := binary.Uvarint(body[keyBytes+generationBytes:])
	text := string(body)
	return item{
		key: text[:keyBytes], value: text[keyBytes+generationBytes+streamIDBytes:],
		stamp: stamp{generation: uint32(generation), streamID: streamID}, plain: r[plainAt] == 1,
	}
}
