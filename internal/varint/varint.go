// Package varint writes and reads the two pieces of which compact rows and messages are made. A number is an unsigned
// varint. A text is its length as a number, and then its bytes. The package does no I/O.
package varint

import "encoding/binary"

// oneByte is the first number that does not fit in one byte. Nearly all are smaller, so the readers try that case first.
const oneByte = 0x80

// AppendNumber appends a number that is not negative.
func AppendNumber[T int | int64](data []byte, number T) []byte {
	return binary.AppendUvarint(data, uint64(number))
}

// AppendText appends a text.
func AppendText[T string | []byte](data []byte, text T) []byte {
	return append(AppendNumber(data, len(text)), text...)
}

// CutNumber returns the number at the start of data and the bytes after it. It returns -1 and nil if the number is
// malformed.
func CutNumber(data []byte) (number int64, rest []byte) {
	if len(data) > 0 && data[0] < oneByte {
		return int64(data[0]), data[1:]
	}
	long, size := binary.Uvarint(data)
	if size <= 0 || int64(long) < 0 {
		return -1, nil
	}
	return int64(long), data[size:]
}

// CutText returns the text at the start of data and the bytes after it, without copying them. Both are nil if the text
// is malformed, and only then.
func CutText(data []byte) (text, rest []byte) {
	if len(data) > 0 && int(data[0]) < min(len(data), oneByte) {
		end := 1 + int(data[0])
		return data[1:end], data[end:]
	}
	length, rest := CutNumber(data)
	if length < 0 || length > int64(len(rest)) {
		return nil, nil
	}
	return rest[:length], rest[length:]
}
