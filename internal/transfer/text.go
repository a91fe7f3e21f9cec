package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns a file as valid UTF-8 whose lines end in LF.
func decode(file io.Reader, encoding string) (io.Reader, error) {
	named, err := htmlindex.Get(cmp.Or(encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("%q is no encoding that is known; some are windows-1252, shift_jis, gbk and utf-16le", encoding)
	}
	decoder, check := transform.Transformer(transform.Nop), &textCheck{line: 1}
	if named != unicode.UTF8 {
		decoder, check.legacy = named.NewDecoder(), encoding
	}
	return transform.NewReader(transform.NewReader(file, unicode.BOMOverride(decoder)), check), nil
}

// textCheck stops at garbled text, and makes every line end an LF.
type textCheck struct {
	transform.NopResetter
	// legacy names an encoding whose decoder gives U+FFFD for bytes that it does not have.
	legacy  string
	line    int
	afterCR bool
}

func (t *textCheck) Transform(to, from []byte, atEnd bool) (written, read int, err error) {
	for read < len(from) {
		if len(to)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		b, size := from[read], 1
		switch {
		case b >= utf8.RuneSelf:
			if !atEnd && !utf8.FullRune(from[read:]) {
				return written, read, transform.ErrShortSrc
			}
			var r rune
			if r, size = utf8.DecodeRune(from[read:]); r == utf8.RuneError && (size == 1 || t.legacy != "") {
				return written, read, &Ambiguity{Line: t.line, Cause: "the text is not " + cmp.Or(t.legacy, "UTF-8"), Flag: "encoding", Example: "windows-1252"}
			}
			written += copy(to[written:], from[read:read+size])
		case b == '\n' && t.afterCR:
		case b == '\n', b == '\r':
			to[written], written, t.line = '\n', written+1, t.line+1
		default:
			to[written], written = b, written+1
		}
		read, t.afterCR = read+size, b == '\r'
	}
	return written, read, nil
}

// refuseNeedlessEncoding keeps an encoding from garbling a file that is UTF-8 after all.
// Text in another encoding is almost never valid UTF-8 throughout, unless it is ASCII.
func refuseNeedlessEncoding(file io.Reader, encoding string) error {
	if named, _ := htmlindex.Get(encoding); named == nil || named == unicode.UTF8 {
		return nil
	}
	var doubt error
	for text, line := bufio.NewReader(file), 1; ; {
		switch r, size, err := text.ReadRune(); {
		case errors.Is(err, io.EOF):
			return doubt
		case err != nil, r == utf8.RuneError && size == 1, r == 0, r == '\ufeff':
			return err
		case r == '\n':
			line++
		case size > 1 && doubt == nil:
			doubt = &Ambiguity{Line: line, Cause: fmt.Sprintf("the text is UTF-8, and %s would garble %q", encoding, r), Flag: "encoding", Example: "utf-8"}
		}
	}
}
