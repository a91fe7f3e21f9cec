package quickjson

import (
	"bytes"
	"strconv"
	"time"
)

// Reader reads a document that is one object. The caller asks for each member's name with Next, and then reads its
// value with the method for the type that it expects. Once the reader has given up, its methods return values of no
// meaning, and Next returns false. No string that it returns shares the document's memory.
type Reader struct {
	rest []byte
	// members counts the names that have been read.
	members int
	gaveUp  bool
}

// NewReader begins to read a document.
func NewReader(document []byte) Reader {
	r := Reader{rest: document}
	r.expect('{')
	return r
}

// Next returns the name of the next member, or false if there are no more.
func (r *Reader) Next() (name []byte, ok bool) {
	if r.gaveUp || r.skip('}') {
		return nil, false
	}
	if r.members > 0 {
		r.expect(',')
	}
	r.members++
	name = r.Text()
	r.expect(':')
	return name, !r.gaveUp
}

// End reports whether the whole document has been read, with no giving up. It is called once Next has returned false.
func (r *Reader) End() bool {
	r.skipBlanks()
	return !r.gaveUp && len(r.rest) == 0
}

// Text reads a string, and returns the part of the document that holds it.
func (r *Reader) Text() []byte {
	r.expect('"')
	text, rest, closed := bytes.Cut(r.rest, []byte{'"'})
	r.rest = rest
	r.gaveUp = r.gaveUp || !closed || !needsNoEscapes(text)
	return text
}

// String reads a string.
func (r *Reader) String() string {
	return string(r.Text())
}

// Strings reads an array of strings. The result is never nil.
func (r *Reader) Strings() []string {
	values := []string{}
	r.expect('[')
	for !r.gaveUp && !r.skip(']') {
		if len(values) > 0 {
			r.expect(',')
		}
		values = append(values, r.String())
	}
	return values
}

// Uint reads a number from 0 to the largest int64.
func (r *Reader) Uint() uint64 {
	r.skipBlanks()
	digits := 0
	for digits < len(r.rest) && r.rest[digits] >= '0' && r.rest[digits] <= '9' {
		digits++
	}
	number, err := strconv.ParseUint(string(r.rest[:digits]), 10, 63)
	// JSON allows no zero before a number. A fraction or an exponent is noticed when the next member is asked for.
	r.gaveUp = r.gaveUp || err != nil || digits > 1 && r.rest[0] == '0'
	r.rest = r.rest[digits:]
	return number
}

// Time reads a time.
func (r *Reader) Time() (value time.Time) {
	if err := value.UnmarshalText(r.Text()); err != nil {
		r.gaveUp = true
	}
	return value
}

// skip reads a character of JSON's punctuation if that comes next, and reports whether it did.
func (r *Reader) skip(mark byte) bool {
	r.skipBlanks()
	if len(r.rest) == 0 || r.rest[0] != mark {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *Reader) expect(mark byte) {
	if !r.skip(mark) {
		r.gaveUp = true
	}
}

func (r *Reader) skipBlanks() {
	for len(r.rest) > 0 && (r.rest[0] == ' ' || r.rest[0] == '\n' || r.rest[0] == '\t' || r.rest[0] == '\r') {
		r.rest = r.rest[1:]
	}
}
