package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"shortring/internal/cluster"
)

// Messages that carry many records are runs of fields: a length as an unsigned
// varint, then that many bytes.

var errCutShort = errors.New("a message is cut short")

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
	if length > cluster.MaxMessageBytes {
		return 0, nil, errors.New("a message is too long")
	}
	field = make([]byte, length)
	_, err = io.ReadFull(stream, field)
	return kind, field, err
}

// Fields splits a message into rows of width fields each. They share its memory.
func Fields(message []byte, width int) ([][][]byte, error) {
	var fields [][]byte
	for len(message) > 0 {
		length, used := binary.Uvarint(message)
		if used <= 0 || length > uint64(len(message)-used) {
			return nil, errCutShort
		}
		end := used + int(length)
		fields, message = append(fields, message[used:end:end]), message[end:]
	}
	if len(fields)%width != 0 {
		return nil, errCutShort
	}
	rows := make([][][]byte, len(fields)/width)
	for i := range rows {
		rows[i] = fields[i*width : (i+1)*width]
	}
	return rows, nil
}
