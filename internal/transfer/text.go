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

// decode returns a reader that converts a file to valid UTF-8, with LF line endings.
func decode(file io.Reader, encoding string) (io.Reader, error) {
	named, err := htmlindex.Get(cmp.Or(encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("%q is no encoding that is known; some are windows-1252, shift_jis, gbk and utf-16le", encoding)
	}
	var decoder transform.Transformer = transform.Nop
	check := &textCheck{line: 1}
	if named != unicode.UTF8 {
		decoder = named.NewDecoder()
		check.legacy = encoding
	}
	return transform.NewReader(transform.NewReader(file, unicode.BOMOverride(decoder)), check), nil
}

// textCheck is a transformer that fails at the first wrongly encoded character, and converts every line ending to LF.
type textCheck struct {
	transform.NopResetter
	// legacy is the name of the file's encoding, if that is not UTF-8. Its decoder turns invalid bytes into U+FFFD, so
	// that character then counts as an error.
	legacy  string
	line    int
	afterCR bool
}

func (t *textCheck) Transform(to, from []byte, atEnd bool) (written, read int, err error) {
	for read < len(from) {
		if len(to)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		b := from[read]
		size := 1
		switch {
		case b >= utf8.RuneSelf:
			if !atEnd && !utf8.FullRune(from[read:]) {
				return written, read, transform.ErrShortSrc
			}
			var r rune
			r, size = utf8.DecodeRune(from[read:])
			if r == utf8.RuneError && (size == 1 || t.legacy != "") {
				return written, read, &Ambiguity{
					Line: t.line, Cause: "the text is not " + cmp.Or(t.legacy, "UTF-8"), Flag: "encoding", Example: "windows-1252",
				}
			}
			written += copy(to[written:], from[read:read+size])
		case b == '\n' && t.afterCR:
		case b == '\n', b == '\r':
			to[written] = '\n'
			written++
			t.line++
		default:
			to[written] = b
			written++
		}
		read += size
		t.afterCR = b == '\r'
	}
	return written, read, nil
}

// refuseNeedlessEncoding returns an Ambiguity if the user has named another encoding for a file that is really UTF-8,
// because decoding would garble it. The test is reliable: text in another encoding is almost never valid UTF-8
// throughout, unless it is plain ASCII, which passes.
func refuseNeedlessEncoding(file io.Reader, encoding string) error {
	if named, _ := htmlindex.Get(encoding); named == nil || named == unicode.UTF8 {
		return nil
	}
	var ambiguity error
	text := bufio.NewReader(file)
	line := 1
	for {
		r, size, err := text.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return ambiguity
		case err != nil, r == utf8.RuneError && size == 1, r == 0, r == '\ufeff':
			return err
		case r == '\n':
			line++
		case size > 1 && ambiguity == nil:
			ambiguity = &Ambiguity{
				Line: line, Cause: fmt.Sprintf("the text is UTF-8, and %s would garble %q", encoding, r),
				Flag: "encoding", Example: "utf-8",
			}
		}
	}
}
