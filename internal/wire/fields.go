package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"shortring/internal/peers"
	"shortring/internal/varint"
)

// A message that carries many records is a sequence of fields. Each field is a text of the package varint.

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
	return varint.AppendText(message, field)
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
		_, rest = varint.CutText(rest)
		if rest == nil {
			return nil, errCutShort
		}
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
		field, rest := varint.CutText(message)
		fields[i] = slices.Clip(field)
		message = rest
	}
	for i := range rows {
		rows[i] = fields[i*width : (i+1)*width]
	}
	return rows, nil
}
