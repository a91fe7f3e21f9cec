package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/transfer/xlsx"
)

const (
	// maxRowBytes is many times what the largest link takes.
	maxRowBytes = 1 << 20
	// maxRowItems bounds the cells, members and items of a row, each of which takes far more memory than its text.
	maxRowItems = 16_384
	// headBytes is how much of a file tells its kind.
	headBytes = 64 << 10
	// maxUnread is how many columns a note names.
	maxUnread = 20
)

var (
	looksLikeJSON = regexp.MustCompile("^\\s*(?:(?://|```).*\\n\\s*)*(?:\\{\\s*[\"}]|\\[\\s*[{\\]])")
	looksLikeHTML = regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html[\s>])`)
	looksLikeSQL  = regexp.MustCompile("(?im)^\\s*(?:-- (?:MySQL|MariaDB|phpMyAdmin SQL) dump|" +
		"(?:INSERT|REPLACE)(?: IGNORE)? INTO [\\w`\".]+\\s*(?:\\(|VALUES)|CREATE TABLE (?:IF NOT EXISTS )?[\\w`\".]+\\s*\\()")
)

var errManyItems = fmt.Errorf("has more than %d cells, members or items", maxRowItems)

// row is what a file says of one link, still as text.
type row struct {
	line    int
	product *product
	cells   [fieldCount]string
	// tags are those that came as a list.
	tags []string
	// whole is a row of our own JSON Lines, which needs no cells.
	whole *api.LinkData
	// err says why the row has no cells, and raw is then its text.
	err error
	raw string
}

// reading is one pass over a file.
type reading struct {
	chosen chosenColumns
	each   func(*row) error
	// workbook opens the file as one.
	workbook func() (*xlsx.Workbook, error)

	kind   string
	unread []string
	notes  []string
}

// read gives every row of a file to each, whatever the kind of file.
func (r *reading) read(file io.Reader, encoding string) error {
	raw := bufio.NewReaderSize(file, headBytes)
	head, _ := raw.Peek(headBytes) // an error comes again with the next read
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		r.kind = "xlsx"
		return r.readWorkbook()
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("the file is an old .xls workbook, or one with a password; save it as xlsx or CSV")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return errors.New("the file is compressed with gzip; unpack it first")
	}
	decoded, err := decode(raw, encoding)
	if err != nil {
		return err
	}
	text := bufio.NewReaderSize(decoded, headBytes)
	switch head, err := text.Peek(headBytes); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case err != nil && len(bytes.TrimSpace(head)) == 0:
		return errors.New("the file is empty")
	case bytes.Count(head, []byte{0}) > len(head)/4:
		return &Ambiguity{Line: 1, Cause: "the text is not UTF-8", Flag: "encoding", Example: "utf-16le"}
	case looksLikeHTML.Match(head):
		return errors.New("the file is a web page, perhaps one that asks you to sign in; fetch the export again, or save the table as CSV")
	case looksLikeJSON.Match(head):
		r.kind = "json"
		return r.readJSON(text, head)
	case isDump(head):
		r.kind = "sql"
		return r.readDump(text)
	default:
		r.kind = "csv"
		return r.readDelimited(text, string(head))
	}
}

// isDump tells SQL from a table that has some in a cell.
func isDump(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return looksLikeSQL.Match(first) || looksLikeSQL.Match(head) && !slices.ContainsFunc(separators, func(separator byte) bool {
		cells, _, _ := splitCells(string(first), separator)
		return newLayout(cells, nil).has(urlField)
	})
}

// use notes the columns that a layout leaves out, and returns its doubt.
func (r *reading) use(l *layout, line int) error {
	if l.doubt != nil {
		l.doubt.Line = line
		return l.doubt
	}
	if !l.noted {
		l.noted = true
		for _, name := range l.unread() {
			r.leaveOut(fmt.Sprintf("%.40q", name))
		}
	}
	return nil
}

func (r *reading) leaveOut(column string) {
	if len(r.unread) < maxUnread && !slices.Contains(r.unread, column) {
		r.unread = append(r.unread, column)
	}
}

func (r *reading) allNotes() []string {
	if len(r.unread) == 0 {
		return r.notes
	}
	return append(r.notes, "These columns were not read: "+strings.Join(r.unread, ", ")+". --column gives one a meaning.")
}

// quotedList shows names from a file, each cut to a length.
func quotedList(names []string, length int) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = fmt.Sprintf("%.*q", length, name)
	}
	return strings.Join(shown, ", ")
}

// lines reads text a line at a time, and can look ahead.
type lines struct {
	scanner *bufio.Scanner
	ahead   []string
	// taken is how many lines have been dropped.
	taken int
}

func newLines(text io.Reader) *lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxRowBytes)
	return &lines{scanner: scanner}
}

func (l *lines) peek(n int) (string, bool) {
	for len(l.ahead) <= n {
		if l.scanner.Err() != nil || !l.scanner.Scan() {
			return "", false
		}
		l.ahead = append(l.ahead, l.scanner.Text())
	}
	return l.ahead[n], true
}

func (l *lines) drop(n int) {
	l.ahead, l.taken = slices.Delete(l.ahead, 0, n), l.taken+n
}

func (l *lines) err() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return tooLong(l.taken + len(l.ahead) + 1)
	}
	return l.scanner.Err()
}

func tooLong(line int) error {
	return fmt.Errorf("line %d: a row is longer than 1 MiB", line)
}
