package transfer

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxColumns limits the columns of a table. It is MySQL's own limit.
const maxColumns = 4096

// dump reads the links in a dump of the database of YOURLS, Polr or Chhoto URL. It executes nothing, and skips all
// other tables and statements.
type dump struct {
	*reading
	sqlScanner
	// table and columns are the name and the columns from the last CREATE TABLE statement.
	table   string
	columns []string
	// linkTables holds the names of the first two tables that were found to hold links.
	linkTables []string
	// layout is that of the last INSERT of links. A dump may have one for each row.
	layout *layout
}

func (r *reading) readDump(text *bufio.Reader) error {
	const sqliteStart = "PRAGMA "
	start, _ := text.Peek(len(sqliteStart)) // If this fails, the next read reports the error again.
	d := &dump{reading: r, sqlScanner: sqlScanner{from: text, line: 1, backslashIsText: string(start) == sqliteStart}}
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
		return errors.New("the SQL has no table of YOURLS's links, with the columns keyword and url, nor one of Polr's or Chhoto URL's")
	case len(d.linkTables) > 1:
		r.note("The links of several tables were read, among them %q and %q.", d.linkTables[0], d.linkTables[1])
	}
	return nil
}

// noteTable reports whether a table holds links, and if so adds it to linkTables.
func (d *dump) noteTable(name string, columns []string) bool {
	if !isYOURLSTable(columns) && !slices.Contains([]string{"polr", "chhoto"}, newLayout(columns, nil, nil).product.name) {
		return false
	}
	if len(d.linkTables) < 2 && !slices.Contains(d.linkTables, name) {
		d.linkTables = append(d.linkTables, name)
	}
	return true
}

func isYOURLSTable(columns []string) bool {
	return slices.Contains(columns, "keyword") && slices.Contains(columns, "url")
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
		columns = strings.Fields(yourlsColumns)
	}
	if !d.noteTable(table, columns) {
		return nil
	}
	if d.layout == nil || !slices.Equal(d.layout.names, columns) {
		d.layout = newLayout(columns, d.chosen, nil)
		if isYOURLSTable(columns) {
			d.layout.product = yourls
		}
	}
	if err := d.use(d.layout, d.line); err != nil {
		return err
	}
	if !d.accept("VALUES") && !d.accept("VALUE") {
		return d.unexpected("VALUES")
	}
	for more := true; more; more = d.accept(",") {
		one, err := d.tuple(d.layout)
		if err == nil {
			err = d.pass(one)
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
	for _, i := range []int{l.indexes[titleField], l.indexes[notesField]} {
		if i >= 0 && i < len(cells) {
			cells[i] = strings.ToValidUTF8(cells[i], "\ufffd")
		}
	}
	raw := strings.Join(cells, ", ")
	switch {
	case !utf8.ValidString(raw):
		return &row{line: line, product: l.product, raw: raw, err: errors.New("has a value in hex that is not UTF-8")}, nil
	case len(cells) != len(l.names):
		err := fmt.Errorf("has %d values where the table has %d columns", len(cells), len(l.names))
		return &row{line: line, product: l.product, raw: raw, err: err}, nil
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
