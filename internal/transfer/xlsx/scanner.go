package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/net/html/charset"
)

// maxTextBytes bounds one tag, one cell and one row. A spreadsheet allows a cell 32,767 characters.
const maxTextBytes = 1 << 20

var (
	errLongText = fmt.Errorf("a row, a cell or a tag of the workbook is longer than %d MiB", maxTextBytes>>20)
	errCutShort = errors.New("a part ends too early")
)

// scanner reads the XML of one part. It keeps no stack of elements, so deep nesting costs nothing.
type scanner struct {
	source  *tokenSource
	decoder *xml.Decoder
	// depth is how many elements are open.
	depth int
}

// tokenSource fails once a single token has taken too many bytes, since the decoder holds each one whole.
type tokenSource struct {
	from  io.Reader
	pause func() error
	taken int
	// stopped is a failure that is not the file's syntax.
	stopped error
}

func (s *tokenSource) Read(into []byte) (int, error) {
	s.stopped = s.pause()
	if s.stopped == nil && s.taken > maxTextBytes {
		s.stopped = errLongText
	}
	if s.stopped != nil {
		return 0, s.stopped
	}
	n, err := s.from.Read(into)
	s.taken += n
	return n, err
}

func newScanner(part *zip.File, pause func() error) (*scanner, error) {
	content, err := part.Open() // it holds only memory, so it needs no Close
	if err != nil {
		return nil, unreadable(err)
	}
	source := &tokenSource{from: content, pause: pause}
	decoder := xml.NewDecoder(source)
	decoder.CharsetReader = func(label string, from io.Reader) (io.Reader, error) {
		decoder.CharsetReader = nil // each further declaration would add another reader
		return charset.NewReaderLabel(label, from)
	}
	return &scanner{source: source, decoder: decoder}, nil
}

// token returns io.EOF only at the proper end of the part.
func (s *scanner) token() (xml.Token, error) {
	s.source.taken = 0
	token, err := s.decoder.RawToken()
	switch {
	case s.source.stopped != nil:
		return nil, s.source.stopped
	case errors.Is(err, io.EOF) && s.depth == 0:
		return nil, io.EOF
	case errors.Is(err, io.EOF):
		return nil, unreadable(errCutShort)
	case err != nil:
		return nil, unreadable(err)
	}
	switch token.(type) {
	case xml.StartElement:
		s.depth++
	case xml.EndElement:
		s.depth--
	}
	return token, nil
}

type element xml.StartElement

// attribute ignores the prefix of a name.
func (e element) attribute(name string) string {
	for _, one := range e.Attr {
		if one.Name.Local == name {
			return one.Value
		}
	}
	return ""
}

// nextElement returns the next element inside the one that is open at that depth, or io.EOF at that one's end.
func (s *scanner) nextElement(depth int) (element, error) {
	for s.depth >= depth {
		token, err := s.token()
		if err != nil {
			return element{}, err
		}
		if start, isStart := token.(xml.StartElement); isStart {
			return element(start), nil
		}
	}
	return element{}, io.EOF
}

// text reads to the end of the element that has just begun, and joins the
// text of the elements in it that have that name. It leaves out phonetic hints.
func (s *scanner) text(name string) (string, error) {
	var (
		text           strings.Builder
		wanted, inHint bool
	)
	for depth := s.depth; s.depth >= depth; {
		token, err := s.token()
		if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			wanted = token.Name.Local == name
			inHint = inHint || token.Name.Local == "rPh"
		case xml.EndElement:
			wanted = false
			inHint = inHint && token.Name.Local != "rPh"
		case xml.CharData:
			if wanted && !inHint {
				text.Write(token)
			}
		}
		if text.Len() > maxTextBytes {
			return "", errLongText
		}
	}
	return unescape(text.String()), nil
}

// escapes is how a workbook spells what XML cannot hold: each UTF-16 unit as _xHHHH_.
var escapes = regexp.MustCompile(`(?:_x[0-9A-Fa-f]{4}_)+`)

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_xHHHH_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // the pattern has checked the digits
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
