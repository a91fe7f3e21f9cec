package transfer

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxColumns is MySQL's own limit.
const maxColumns = 4096

// dump reads the links in a MySQL dump of YOURLS. It runs nothing, and passes over all other tables and statements.
type dump struct {
	*reading
	sqlScanner
	// table and columns are those of the last CREATE TABLE.
	table   string
	columns []string
	// linkTables are the names of the first two.
	linkTables []string
}

func (r *reading) readDump(text *bufio.Reader) error {
	d := &dump{reading: r, sqlScanner: sqlScanner{from: text, line: 1}}
	for d.next(); d.token.kind != endToken; d.next() {
		switch {
		case d.accept("CREATE") && d.accept("TABLE"):
			d.table = d.tableName()
			d.columns = d.names()
			d.noteTable(d.table, d.columns)
		case d.accept("INSERT"), d.accept("REPLACE"):
			if err := d.insert(); err != nil {
				return err
			}
		}
		for !d.is(";") && d.token.kind != endToken {
			d.next()
		}
	}
	switch {
	case d.err != nil:
		return d.err
	case len(d.linkTables) == 0:
		return errors.New("the SQL has no table of YOURLS's links, with the columns keyword and url")
	case len(d.linkTables) > 1:
		r.notes = append(r.notes, fmt.Sprintf("The links of several tables were read, among them %q and %q.", d.linkTables[0], d.linkTables[1]))
	}
	return nil
}

// noteTable reports whether a table holds links.
func (d *dump) noteTable(name string, columns []string) bool {
	if !slices.Contains(columns, "keyword") || !slices.Contains(columns, "url") {
		return false
	}
	if len(d.linkTables) < 2 && !slices.Contains(d.linkTables, name) {
		d.linkTables = append(d.linkTables, name)
	}
	return true
}

func (d *dump) tableName() (name string) {
	for slices.ContainsFunc([]string{"LOW_PRIORITY", "DELAYED", "IGNORE", "INTO", "IF", "NOT", "EXISTS"}, d.accept) {
	}
	for more := true; more; more = d.accept(".") {
		name = d.token.text
		d.next()
	}
	return name
}

// names returns the first word of each item in brackets, less the keys and constraints of a table's definition.
func (d *dump) names() (names []string) {
	if !d.accept("(") {
		return nil
	}
	for depth, first := 1, true; depth > 0 && d.token.kind != endToken; d.next() {
		if first && len(names) < maxColumns && !slices.ContainsFunc([]string{"PRIMARY", "KEY", "UNIQUE", "INDEX", "FULLTEXT", "CONSTRAINT"}, d.is) {
			names = append(names, strings.ToLower(d.token.text[:min(len(d.token.text), 256)]))
		}
		if first = depth == 1 && d.is(","); d.is("(") {
			depth++
		} else if d.is(")") {
			depth--
		}
	}
	return names
}

func (d *dump) insert() error {
	table := d.tableName()
	columns := d.names()
	switch {
	case columns != nil:
	case table == d.table:
		columns = d.columns
	case strings.HasSuffix(strings.ToLower(table), "url"):
		columns = yourlsColumns
	}
	if !d.noteTable(table, columns) {
		return nil
	}
	l := newLayout(columns, d.chosen)
	if l.product = yourls; l.doubt != nil {
		return d.use(l, d.line)
	}
	if !d.accept("VALUES") && !d.accept("VALUE") {
		return d.unexpected("VALUES")
	}
	for more := true; more; more = d.accept(",") {
		one, err := d.tuple(l)
		if err == nil {
			err = d.each(one)
		}
		if err != nil {
			return err
		}
	}
	if !d.is(";") && !d.is("ON") {
		return d.unexpected(`"," or ";"`)
	}
	return nil
}

func (d *dump) tuple(l *layout) (*row, error) {
	line, size := d.line, 0
	if !d.accept("(") {
		return nil, d.unexpected(`"("`)
	}
	var cells []string
	for more := true; more; more = d.accept(",") {
		if d.token.kind == wordToken && strings.HasPrefix(d.token.text, "_") { // a character set, as in _binary 'text'
			d.next()
		}
		if d.token.kind == markToken || d.token.kind == endToken {
			return nil, d.unexpected("a value")
		}
		if size += len(d.token.text) + 1; size > maxRowBytes {
			return nil, tooLong(line)
		}
		if len(cells) >= maxRowItems {
			return nil, fmt.Errorf("line %d: a row %w", line, errManyItems)
		}
		cells = append(cells, d.value())
		d.next()
	}
	if !d.accept(")") {
		return nil, d.unexpected(`"," or ")"`)
	}
	raw := strings.Join(cells, ", ")
	switch {
	case !utf8.ValidString(raw):
		return &row{line: line, product: yourls, raw: raw, err: errors.New("has a value in hex that is not UTF-8")}, nil
	case len(cells) != len(l.names):
		return &row{line: line, product: yourls, raw: raw, err: fmt.Errorf("has %d values where the table has %d columns", len(cells), len(l.names))}, nil
	}
	return l.row(line, cells), nil
}

func (d *dump) value() string {
	if d.is("NULL") {
		return ""
	}
	if digits, isHex := strings.CutPrefix(d.token.text, "0x"); isHex && d.token.kind == wordToken {
		if decoded, err := hex.DecodeString(digits); err == nil {
			return string(decoded)
		}
	}
	return d.token.text
}

func (d *dump) unexpected(wanted string) error {
	switch {
	case d.err != nil:
		return d.err
	case d.token.kind == endToken:
		return fmt.Errorf("line %d: the file ends in the middle of a statement", d.line)
	}
	return fmt.Errorf("line %d: the SQL has %.40q where %s belongs", d.line, d.token.text, wanted)
}

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	markToken
)

// sqlScanner splits MySQL's dialect into tokens. It keeps only the first maxRowBytes of each.
type sqlScanner struct {
	from  *bufio.Reader
	line  int
	err   error
	token struct {
		kind tokenKind
		text string
	}
	text []byte
}

func (s *sqlScanner) is(word string) bool {
	return s.token.kind != quotedToken && strings.EqualFold(s.token.text, word)
}

func (s *sqlScanner) accept(word string) bool {
	found := s.is(word)
	if found {
		s.next()
	}
	return found
}

func (s *sqlScanner) read() (byte, bool) {
	b, err := s.from.ReadByte()
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	if b == '\n' {
		s.line++
	}
	return b, err == nil
}

// peek returns 0 at the end.
func (s *sqlScanner) peek() byte {
	if next, _ := s.from.Peek(1); len(next) > 0 { // an error comes again with the next read
		return next[0]
	}
	return 0
}

func (s *sqlScanner) keep(b byte) {
	if len(s.text) <= maxRowBytes {
		s.text = append(s.text, b)
	}
}

func (s *sqlScanner) next() {
	s.text = s.text[:0]
	s.token.kind = s.scan()
	s.token.text = string(s.text)
}

func (s *sqlScanner) scan() tokenKind {
	for {
		switch b, more := s.read(); {
		case !more:
			return endToken
		case b <= ' ':
		case b == '#', b == '-' && s.peek() == '-':
			for more && b != '\n' {
				b, more = s.read()
			}
		case b == '/' && s.peek() == '*':
			s.read()
			for b, more = s.read(); more && (b != '*' || s.peek() != '/'); {
				b, more = s.read()
			}
			s.read()
		case b == '\'', b == '"', b == '`':
			return s.scanQuoted(b)
		case inWord(b), b == '-':
			for s.keep(b); inWord(s.peek()); s.keep(b) {
				b, _ = s.read()
			}
			return wordToken
		default:
			s.keep(b)
			return markToken
		}
	}
}

func inWord(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b == '$' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func (s *sqlScanner) scanQuoted(quote byte) tokenKind {
	for began := s.line; ; {
		switch b, more := s.read(); {
		case !more:
			if s.err == nil {
				s.err = fmt.Errorf("line %d: the file ends inside the quotes that begin here", began)
			}
			return endToken
		case b == '\\' && quote != '`':
			b, _ = s.read()
			if i := strings.IndexByte("0bnrtZ", b); i >= 0 {
				b = "\x00\b\n\r\t\x1a"[i]
			} else if b == '%' || b == '_' {
				s.keep('\\')
			}
			s.keep(b)
		case b != quote:
			s.keep(b)
		case s.peek() == quote:
			s.read()
			s.keep(b)
		default:
			return quotedToken
		}
	}
}
