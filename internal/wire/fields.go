package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"shortring/internal/peers"
)

// Messages that carry many records are runs of fields: a length as an unsigned
// varint, then that many bytes.

const (
	// maxFields is far above any batch. It bounds what splitting a message takes, which is 24 bytes a field.
	maxFields = 1 << 20

	// trustedBytes is the longest field for which room is made before its bytes have come.
	trustedBytes = 1 << 20
)

var (
	errCutShort = errors.New("a message is cut short")
	errTooLong  = errors.New("a message is too long")
)

// AppendField appends one field to a message.
func AppendField[T string | []byte](message []byte, field T) []byte {
	return append(binary.AppendUvarint(message, uint64(len(field))), field...)
}

// readFrame reads a byte and a field from a stream, into memory of its own.
func readFrame(stream *bufio.Reader) (kind byte, field []byte, err error) {
	if kind, err = stream.ReadByte(); err != nil {
		return 0, nil, err
	}
	length, err := binary.ReadUvarint(stream)
	if err != nil {
		return 0, nil, err
	}
	if length > peers.MaxMessageBytes {
		return 0, nil, errTooLong
	}
	for read := 0; uint64(read) < length && err == nil; read = len(field) {
		field = append(field, make([]byte, min(int(length)-read, max(trustedBytes, read)))...)
		_, err = io.ReadFull(stream, field[read:])
	}
	return kind, field, err
}

// Fields splits a message into rows of width fields each. They share its memory.
func Fields(message []byte, width int) ([][][]byte, error) {
	count := 0
	for rest, whole := message, false; len(rest) > 0; count++ {
		if _, rest, whole = cutField(rest); !whole {
			return nil, errCutShort
		}
	}
	switch {
	case count > maxFields:
		return nil, errTooLong
	case count%width != 0:
		return nil, errCutShort
	}
	fields, rows := make([][]byte, count), make([][][]byte, count/width)
	for i := range fields {
		fields[i], message, _ = cutField(message)
	}
	for i := range rows {
		rows[i] = fields[i*width : (i+1)*width]
	}
	return rows, nil
}

func cutField(message []byte) (field, rest []byte, whole bool) {
	length, used := binary.Uvarint(message)
	if used <= 0 || length > uint64(len(message)-used) {
		return nil, nil, false
	}
	end := used + int(length)
	return message[used:end:end], message[end:], true
}
