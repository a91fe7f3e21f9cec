package clicks

import "encoding/binary"

func appendNumber(data []byte, number int64) []byte {
	return binary.AppendUvarint(data, uint64(number))
}

func appendText[T string | []byte](data []byte, text T) []byte {
	return append(appendNumber(data, int64(len(text))), text...)
}

// reader decodes numbers and strings from the start of data. After an error it returns zero values, so a caller can
// check err once at the end.
type reader struct {
	data []byte
	err  error
}

func (r *reader) number() int64 {
	if len(r.data) > 0 && r.data[0] < 0x80 && r.err == nil { // Most numbers fit in one byte.
		number := r.data[0]
		r.data = r.data[1:]
		return int64(number)
	}
	number, used := binary.Uvarint(r.data)
	if used <= 0 || int64(number) < 0 || r.err != nil {
		r.err = ErrDamaged
		return 0
	}
	r.data = r.data[used:]
	return int64(number)
}

func (r *reader) text() (text []byte) {
	length := r.number()
	if length > int64(len(r.data)) {
		r.err = ErrDamaged
		return nil
	}
	text, r.data = r.data[:length], r.data[length:]
	return text
}
