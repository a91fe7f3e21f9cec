// Package quickjson writes and reads the few JSON objects that every create handles, several times as fast as
// encoding/json does. It does no I/O.
//
// It takes only the easy cases, such as strings that need no escapes, and gives up on anything else. The caller then
// uses encoding/json, which alone decides what is valid. Whatever this package does not give up on, it writes and reads
// exactly as encoding/json does with HTML escaping off. Each user of the package has a test that compares the two.
package quickjson

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Writer appends the members of one object to a buffer. Their names must need no escapes.
type Writer struct {
	out []byte
	// members counts the members that have been written.
	members int
	gaveUp  bool
}

// NewWriter begins an object at the end of a buffer.
func NewWriter(buffer []byte) Writer {
	return Writer{out: append(buffer, '{')}
}

// End ends the object, and returns the buffer. If ok is false, some value was not easy, and the buffer is of no use.
func (w *Writer) End() (buffer []byte, ok bool) {
	return append(w.out, '}'), !w.gaveUp
}

func (w *Writer) name(name string) {
	if w.members > 0 {
		w.out = append(w.out, ',')
	}
	w.members++
	w.out = append(w.out, '"')
	w.out = append(w.out, name...)
	w.out = append(w.out, '"', ':')
}

func (w *Writer) quote(text string) {
	w.gaveUp = w.gaveUp || !needsNoEscapes(text)
	w.out = append(w.out, '"')
	w.out = append(w.out, text...)
	w.out = append(w.out, '"')
}

// String writes a member that is a string.
func (w *Writer) String(name, value string) {
	w.name(name)
	w.quote(value)
}

// Strings writes a member that is an array of strings, or null if the slice is nil.
func (w *Writer) Strings(name string, values []string) {
	if values == nil {
		w.Null(name)
		return
	}
	w.name(name)
	w.out = append(w.out, '[')
	for i, value := range values {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.quote(value)
	}
	w.out = append(w.out, ']')
}

// Uint writes a member that is a number with no sign.
func (w *Writer) Uint(name string, value uint64) {
	w.name(name)
	w.out = strconv.AppendUint(w.out, value, 10)
}

// Int writes a member that is a whole number.
func (w *Writer) Int(name string, value int64) {
	w.name(name)
	w.out = strconv.AppendInt(w.out, value, 10)
}

// Bool writes a member that is true or false.
func (w *Writer) Bool(name string, value bool) {
	w.name(name)
	w.out = strconv.AppendBool(w.out, value)
}

// Null writes a member that is null.
func (w *Writer) Null(name string) {
	w.name(name)
	w.out = append(w.out, "null"...)
}

// Time writes a member that is a time.
func (w *Writer) Time(name string, value time.Time) {
	w.name(name)
	out, err := value.AppendText(append(w.out, '"'))
	if err != nil {
		w.gaveUp = true
		return
	}
	w.out = out
	w.out = append(w.out, '"')
}

// needsNoEscapes reports whether text is the same inside a JSON string as outside it.
func needsNoEscapes[T string | []byte](text T) bool {
	var allBits byte
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c == '"' || c == '\\' {
			return false
		}
		allBits |= c
	}
	if allBits < utf8.RuneSelf {
		return true
	}
	// encoding/json replaces what is not UTF-8, and escapes the separators of lines and paragraphs.
	whole := string(text)
	return utf8.ValidString(whole) && !strings.ContainsAny(whole, "\u2028\u2029")
}
