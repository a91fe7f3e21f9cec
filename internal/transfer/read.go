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
	// maxRowBytes limits the text of one row. It is many times what the largest link needs.
	maxRowBytes = 1 << 20
	// maxRowItems limits the cells, members and list items of one row, each of which takes far more memory than its
	// text.
	maxRowItems = 16_384
	// headBytes is how much of the start of a file is examined to detect its format.
	headBytes = 64 << 10
	// maxUnread limits how many columns a note or an error lists.
	maxUnread = 20
)

var (
	looksLikeJSON = regexp.MustCompile("^\\s*(?:(?://|```).*\\n\\s*)*(?:\\{\\s*[\"}]|\\[\\s*[{\\]])")
	looksLikeHTML = regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html[\s>])`)
	looksLikeSQL  = regexp.MustCompile("(?im)^\\s*(?:-- (?:MySQL|MariaDB|phpMyAdmin SQL) dump|" +
		"(?:INSERT|REPLACE)(?: IGNORE)? INTO [\\w`\".]+\\s*(?:\\(|VALUES)|CREATE TABLE (?:IF NOT EXISTS )?[\\w`\".]+\\s*\\()")
)

var errManyItems = fmt.Errorf("has more than %d cells, members or items", maxRowItems)

// row holds what a file says about one link, before the text is parsed.
type row struct {
	line    int
	product *product
	cells   [fieldCount]string
	// tags holds the tags if the file gave them as a JSON array rather than as one cell.
	tags []string
	// exported is the decoded link if the row comes from shortring's JSON Lines export. cells is then unused.
	exported *api.LinkData
	// err is set if the row could not be split into cells. raw then holds the row's text.
	err error
	raw string
}

// reading is one pass over a file.
type reading struct {
	chosen chosenColumns
	each   func(*row) error
	// workbook opens the file as an xlsx workbook.
	workbook func() (*xlsx.Workbook, error)

	kind   string
	unread []string
	notes  []string
}

// read detects the format of a file, and calls r.each for every row in it.
func (r *reading) read(file io.Reader, encoding string) error {
	raw := bufio.NewReaderSize(file, headBytes)
	head, _ := raw.Peek(headBytes) // If this fails, the next read reports the error again.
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
	head, err = text.Peek(headBytes)
	switch {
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

// isDump reports whether a file is an SQL dump, as opposed to a table that has some SQL in one of its cells.
func isDump(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return looksLikeSQL.Match(first) || looksLikeSQL.Match(head) && !slices.ContainsFunc(separators, func(separator byte) bool {
		cells, _, _ := splitCells(string(first), separator)
		return newLayout(cells, nil).has(urlField)
	})
}

// use records the columns that a layout does not read, for a note. If the layout is ambiguous, it returns that error
// with the given line.
func (r *reading) use(l *layout, line int) error {
	if l.ambiguity != nil {
		l.ambiguity.Line = line
		return l.ambiguity
	}
	if !l.noted {
		l.noted = true
		for _, name := range l.unread() {
			r.leaveOut(fmt.Sprintf("%.40q", name))
		}
	}
	return nil
}

// leaveOut adds a column to the list of those that were not read.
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

// quotedList formats names from a file for a message. It cuts each to the given length, and quotes it.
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
	// taken is the number of lines that have been consumed by drop.
	taken int
}

func newLines(text io.Reader) *lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxRowBytes)
	return &lines{scanner: scanner}
}

// peek returns the line that is n lines ahead, without consuming it. It reports false at the end of the text, or after
// an error.
func (l *lines) peek(n int) (string, bool) {
	for len(l.ahead) <= n {
		if l.scanner.Err() != nil || !l.scanner.Scan() {
			return "", false
		}
		l.ahead = append(l.ahead, l.scanner.Text())
	}
	return l.ahead[n], true
}

// drop consumes the next n lines, which must have been peeked at.
func (l *lines) drop(n int) {
	l.ahead = slices.Delete(l.ahead, 0, n)
	l.taken += n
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
