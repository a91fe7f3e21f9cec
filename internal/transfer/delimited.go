package transfer

import (
	"errors"
	"io"
	"strings"

	"shortring/internal/api"
)

// maxRowLines is how far a quoted cell may run. With no bound, one stray quote would swallow the rest of a file.
const maxRowLines = 64

// noSeparator reads a list of URLs, whose commas are their own. Decoded text has no CR.
const noSeparator = '\r'

var (
	errOpenQuote = errors.New("has a quote that is not closed")
	separators   = []byte{noSeparator, ',', ';', '\t', '|'}
)

// readDelimited reads CSV with the separator that makes most sense of its header.
func (r *reading) readDelimited(text io.Reader, head string) error {
	best, bestScore := separators[0], -1
	for _, separator := range separators {
		top, _ := topOf(delimited(strings.NewReader(head), separator)) // the head may end anywhere
		if score := findHeader(top, r.chosen).score(); score > bestScore {
			best, bestScore = separator, score
		}
	}
	return r.readTable(delimited(text, best))
}

// delimited returns the records of CSV. Unlike encoding/csv it takes blanks around
// quotes, bounds a record, and goes on at the next line after a stray quote.
func delimited(text io.Reader, separator byte) records {
	from := newLines(text)
	return func() (record, error) {
		first, found := from.peek(0)
		if !found {
			return record{}, from.err()
		}
		next := record{line: from.taken + 1, raw: first}
		for taken, whole := 1, first; ; taken++ {
			cells, open, stray := splitCells(whole, separator)
			if !open && (taken == 1 || !stray) {
				from.drop(taken)
				next.cells, next.raw = cells, whole
				if len(cells) > maxRowItems {
					next.cells, next.err = nil, errManyItems
				}
				return next, nil
			}
			more, found := "", false
			if open && taken < maxRowLines && len(whole) < maxRowBytes {
				more, found = from.peek(taken)
			}
			if !found {
				from.drop(1)
				next.err = errOpenQuote
				return next, nil
			}
			whole += "\n" + more
		}
	}
}

// splitCells says whether the text ends inside quotes, and whether a cell went on after its closing quote. Such a cell is taken as it stands.
// It stops at the first cell past maxRowItems.
func splitCells(text string, separator byte) (cells []string, open, stray bool) {
	cells = make([]string, 0, 8)
	for more := true; more && len(cells) <= maxRowItems; {
		if quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`); isQuoted {
			end := closingQuote(quoted)
			if end < 0 {
				return nil, true, stray
			}
			if rest := strings.TrimLeft(quoted[end+1:], " "); rest == "" || rest[0] == separator {
				cells = append(cells, strings.ReplaceAll(quoted[:end], `""`, `"`))
				text, more = rest[min(1, len(rest)):], rest != ""
				continue
			}
			stray = true
		}
		var cell string
		cell, text, more = strings.Cut(text, string(rune(separator)))
		cells = append(cells, cell)
	}
	return cells, false, stray
}

// quoteCell also quotes a semicolon or a tab, as encoding/csv does not: a spreadsheet may split there, and run what follows.
func quoteCell(text string) string {
	if !strings.ContainsAny(text, ",;\t\"\r\n") && !strings.HasPrefix(text, " ") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

// writeCells writes a row of CSV in which no cell is a formula.
func writeCells(to io.Writer, cells []string) error {
	guarded := make([]string, len(cells))
	for i, cell := range cells {
		guarded[i] = quoteCell(api.TextCell(cell))
	}
	_, err := io.WriteString(to, strings.Join(guarded, ",")+"\n")
	return err
}

func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			if i++; i == len(text) || text[i] != '"' {
				return i - 1
			}
		}
	}
	return -1
}
