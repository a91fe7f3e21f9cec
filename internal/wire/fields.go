package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"shortring/internal/peers"
)

// A message that carries many records is a sequence of fields. Each field is a length as an unsigned varint, and then
// that many bytes.

const (
	// maxFields is the most fields that a message may have. It bounds the memory that splitting a message takes, which
	// is 24 bytes a field. No batch has nearly so many fields.
	maxFields = 1 << 20

	// trustedBytes is the most memory that is allocated for a field before its bytes have arrived, since its length may
	// be false.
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

// readFrame reads a frame, which is one byte for its kind and then a field. The caller may keep the field.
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

// Fields splits a message into rows of width fields each. The fields share the message's memory.
func Fields(message []byte, width int) ([][][]byte, error) {
	count := 0
	for rest := message; len(rest) > 0; count++ {
		_, after, complete := cutField(rest)
		if !complete {
			return nil, errCutShort
		}
		rest = after
	}
	switch {
	case count > maxFields:
		return nil, errTooLong
	case count%width != 0:
		return nil, errCutShort
	}
	fields := make([][]byte, count)
	rows := make([][][]byte, count/width)
	for i := range fields {
		fields[i], message, _ = cutField(message)
	}
	for i := range rows {
		rows[i] = fields[i*width : (i+1)*width]
	}
	return rows, nil
}

func cutField(message []byte) (field, rest []byte, complete bool) {
	length, used := binary.Uvarint(message)
	if used <= 0 || length > uint64(len(message)-used) {
		return nil, nil, false
	}
	end := used + int(length)
	return message[used:end:end], message[end:], true
}
