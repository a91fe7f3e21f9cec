package link

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// RequestID identifies one write, and stays the same when the write is retried. It is stored in hexadecimal, because
// many JSON readers round a number of 64 bits.
type RequestID uint64

// MarshalText implements encoding.TextMarshaler.
func (id RequestID) MarshalText() ([]byte, error) {
	return id.appendTo(nil), nil
}

func (id RequestID) appendTo(text []byte) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(id))
	return hex.AppendEncode(text, raw[:])
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *RequestID) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(string(text), 16, 64)
	*id = RequestID(number)
	return err
}
