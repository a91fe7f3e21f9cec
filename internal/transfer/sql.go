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

// maxColumns limits the columns of a table. It is MySQL's own limit.
const maxColumns = 4096

// dump reads the links in a MySQL dump of a YOURLS database. It executes nothing, and skips all other tables and
// statements.
type dump struct {
	*reading
	sqlScanner
	// table and columns are the name and the columns from the last CREATE TABLE statement.
	table   string
	columns []string
	// linkTables holds the names of the first two tables that were found to hold links.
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
		r.notes = append(r.notes,
			fmt.Sprintf("The links of several tables were read, among them %q and %q.", d.linkTables[0], d.linkTables[1]))
	}
	return nil
}

// noteTable reports whether a table holds links, and if so adds it to linkTables.
func (d *dump) noteTable(name string, columns []string) bool {
	if !slices.Contains(columns, "keyword") || !slices.Contains(columns, "url") {
		return false
	}
	if len(d.linkTables) < 2 && !slices.Contains(d.linkTables, name) {
		d.linkTables = append(d.linkTables, name)
	}
	return true
}

// tableName skips the modifiers before a table's name, and returns the name without its database.
func (d *dump) tableName() (name string) {
	for slices.ContainsFunc([]string{"LOW_PRIORITY", "DELAYED", "IGNORE", "INTO", "IF", "NOT", "EXISTS"}, d.accept) {
	}
	for more := true; more; more = d.accept(".") {
		name = d.token.text
		d.next()
	}
	return name
}

// names reads a list in parentheses, and returns the column names in it. These are the first word of each item, except
// for the keys and constraints of a table's definition.
func (d *dump) names() (names []string) {
	if !d.accept("(") {
		return nil
	}
	notColumns := []string{"PRIMARY", "KEY", "UNIQUE", "INDEX", "FULLTEXT", "CONSTRAINT"}
	first := true
	for depth := 1; depth > 0 && d.token.kind != endToken; d.next() {
		if first && len(names) < maxColumns && !slices.ContainsFunc(notColumns, d.is) {
			names = append(names, strings.ToLower(d.token.text[:min(len(d.token.text), 256)]))
		}
		first = depth == 1 && d.is(",")
		if d.is("(") {
			depth++
		} else if d.is(")") {
			depth--
		}
	}
	return names
}

// insert reads an INSERT or REPLACE statement, and passes on its rows if the table holds links.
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
	l.product = yourls
	if l.ambiguity != nil {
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

// tuple reads one list of values in parentheses as a row.
func (d *dump) tuple(l *layout) (*row, error) {
	line := d.line
	size := 0
	if !d.accept("(") {
		return nil, d.unexpected(`"("`)
	}
	var cells []string
	for more := true; more; more = d.accept(",") {
		if d.token.kind == wordToken && strings.HasPrefix(d.token.text, "_") {
			// Skip the name of a character set, as in _binary 'text'.
			d.next()
		}
		if d.token.kind == punctuationToken || d.token.kind == endToken {
			return nil, d.unexpected("a value")
		}
		size += len(d.token.text) + 1
		if size > maxRowBytes {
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
		err := fmt.Errorf("has %d values where the table has %d columns", len(cells), len(l.names))
		return &row{line: line, product: yourls, raw: raw, err: err}, nil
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
	punctuationToken
)

// sqlScanner splits MySQL's dialect of SQL into tokens. A token that is longer than maxRowBytes is cut short.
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

// is reports whether the current token is the given keyword or punctuation, in any letter case.
func (s *sqlScanner) is(word string) bool {
	return s.token.kind != quotedToken && strings.EqualFold(s.token.text, word)
}

// accept consumes the current token if it is the given keyword or punctuation, and reports whether it was.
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

// peek returns the next byte without consuming it, or 0 at the end of the text.
func (s *sqlScanner) peek() byte {
	next, _ := s.from.Peek(1) // If this fails, the next read reports the error again.
	if len(next) > 0 {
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
		b, more := s.read()
		switch {
		case !more:
			return endToken
		case b <= ' ':
		case b == '#', b == '-' && s.peek() == '-':
			for more && b != '\n' {
				b, more = s.read()
			}
		case b == '/' && s.peek() == '*':
			s.read()
			b, more = s.read()
			for more && (b != '*' || s.peek() != '/') {
				b, more = s.read()
			}
			s.read()
		case b == '\'', b == '"', b == '`':
			return s.scanQuoted(b)
		case inWord(b), b == '-':
			s.keep(b)
			for inWord(s.peek()) {
				b, _ = s.read()
				s.keep(b)
			}
			return wordToken
		default:
			s.keep(b)
			return punctuationToken
		}
	}
}

func inWord(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b == '$' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func (s *sqlScanner) scanQuoted(quote byte) tokenKind {
	began := s.line
	for {
		b, more := s.read()
		switch {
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
