package clicks

import "shortring/internal/varint"

// reader decodes numbers and texts from the start of data. After an error it returns zero values, so a caller can
// check err once at the end.
type reader struct {
	data []byte
	err  error
}

func (r *reader) number() int64 {
	number, rest := varint.CutNumber(r.data)
	if number < 0 || r.err != nil {
		r.err = ErrDamaged
		return 0
	}
	r.data = rest
	return number
}

func (r *reader) text() []byte {
	text, rest := varint.CutText(r.data)
	if text == nil || r.err != nil {
		r.err = ErrDamaged
		return nil
	}
	r.data = rest
	return text
}
