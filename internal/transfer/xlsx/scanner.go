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

// maxTextBytes limits one XML tag, one cell and one row. Spreadsheets allow at most 32,767 characters in a cell.
const maxTextBytes = 1 << 20

var (
	errLongText = fmt.Errorf("a row, a cell or a tag of the workbook is longer than %d MiB", maxTextBytes>>20)
	errCutShort = errors.New("a part ends too early")
)

// scanner reads the XML of one part of a workbook. It keeps no stack of open elements, so deep nesting uses no memory.
type scanner struct {
	source  *tokenSource
	decoder *xml.Decoder
	// depth is how many elements are open.
	depth int
}

// tokenSource feeds the XML decoder, and fails once a single token has taken more than maxTextBytes. The decoder holds
// all of a token in memory.
type tokenSource struct {
	from  io.Reader
	pause func() error
	taken int
	// stopped is set if reading was stopped by that limit or by pause, rather than by an error in the file's syntax.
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
	content, err := part.Open() // The reader holds only memory, so it need not be closed.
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

// token returns the next XML token. It returns io.EOF only if the part ends with all of its elements closed.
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

// attribute returns the value of an attribute, or "" if there is none. It ignores namespace prefixes.
func (e element) attribute(name string) string {
	for _, one := range e.Attr {
		if one.Name.Local == name {
			return one.Value
		}
	}
	return ""
}

// nextElement returns the next element that starts inside the element which is open at the given depth. It returns
// io.EOF when that enclosing element ends.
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

// text reads to the end of the element that has just begun, and returns the joined text of the elements inside it that
// have the given name. It leaves out phonetic hints.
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

// escapes matches the form in which a workbook writes characters that XML cannot hold: _xHHHH_ for each UTF-16 unit.
var escapes = regexp.MustCompile(`(?:_x[0-9A-Fa-f]{4}_)+`)

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_xHHHH_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // The pattern has checked the digits.
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
