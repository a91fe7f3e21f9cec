package transfer

import (
	"errors"
	"io"
	"strings"

	"shortring/internal/link"
)

// maxRowLines limits how many lines a record with quoted cells may span. Without a limit, one stray quote would swallow
// the rest of the file.
const maxRowLines = 64

// maxOwnNotesBytes is the most that the notes of a link take in a cell, where each quote is doubled. A record in
// shortring's own file may go on for that long after its first line, in any number of lines.
const maxOwnNotesBytes = 2 * link.MaxNotesBytes

// noSeparator is the separator for a plain list of URLs, in which commas belong to the URLs. It never matches, because
// decoded text contains no CR.
const noSeparator = '\r'

var (
	errOpenQuote = errors.New("has a quote that is not closed")
	separators   = []byte{noSeparator, ',', ';', '\t', '|'}
)

// readDelimited reads CSV. It tries each separator on the head of the file, and uses the one that gives the best
// header. Blanks separate the cells only if nothing else gives a column of URLs.
func (r *reading) readDelimited(text io.Reader, head string) error {
	headerWith := func(separator byte) header {
		// Errors are ignored, as the head may end in mid-record.
		top, _ := readTop(delimited(strings.NewReader(head), separator, 0))
		return findHeader(top, r.chosen)
	}
	var best header
	chosen := separators[0]
	for _, separator := range separators {
		h := headerWith(separator)
		if h.score() > best.score() {
			best = h
			chosen = separator
		}
	}
	switch {
	case !best.usable() && headerWith(' ').usable():
		chosen = ' '
	case r.linesAreURLs && best.usable() && best.layout.ambiguity != nil && best.layout.ambiguity.ofWholeLines:
		chosen = noSeparator
		r.chosen = chosenColumns{urlField: wholeLine}
		r.note("Each line was taken for one URL. If the lines are several columns, --column url=1 splits them.")
	}
	if best.usable() && best.layout.product == shortring {
		return r.readTable(delimited(text, chosen, maxOwnNotesBytes))
	}
	return r.readTable(delimited(text, chosen, 0))
}

// delimited returns the records of a CSV text. Unlike encoding/csv, it allows blanks around quotes, limits the size of
// a record, and resumes at the next line after a stray quote. A record may have more than maxRowLines lines while those
// after the first take no more than spareBytes.
func delimited(text io.Reader, separator byte, spareBytes int) records {
	from := newLines(text)
	return func() (record, error) {
		first, found := from.peek(0)
		if !found {
			return record{}, from.err()
		}
		next := record{line: from.taken + 1, raw: first}
		joined := first
		for taken := 1; ; taken++ {
			cells, open, stray := splitCells(joined, separator)
			if !open && (taken == 1 || !stray) {
				from.drop(taken)
				next.cells = cells
				next.raw = joined
				if len(cells) > maxRowItems {
					next.cells = nil
					next.err = errManyItems
				}
				return next, nil
			}
			var more string
			found := false
			hasRoom := taken < maxRowLines || len(joined)-len(first) <= spareBytes
			if open && hasRoom && len(joined) < maxRowBytes {
				more, found = from.peek(taken)
			}
			if !found {
				from.drop(1)
				next.err = errOpenQuote
				return next, nil
			}
			joined += "\n" + more
		}
	}
}

// splitCells splits one record into cells. open is true if the text ends inside quotes. stray is true if a cell has
// more text after its closing quote; such a cell is taken literally, with its quotes. Splitting stops once there are
// more than maxRowItems cells. If the separator is a blank, any run of blanks separates, and quotes mean nothing. A
// cell then loses a final colon or semicolon, as YAML and nginx write them.
func splitCells(text string, separator byte) (cells []string, open, stray bool) {
	cells = make([]string, 0, 8)
	if separator == ' ' {
		for cell := range strings.FieldsSeq(text) {
			if len(cells) <= maxRowItems {
				cells = append(cells, strings.TrimRight(cell, ":;"))
			}
		}
		return cells, false, false
	}
	for more := true; more && len(cells) <= maxRowItems; {
		if quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`); isQuoted {
			end := closingQuote(quoted)
			if end < 0 {
				return nil, true, stray
			}
			rest := strings.TrimLeft(quoted[end+1:], " ")
			if rest == "" || rest[0] == separator {
				cells = append(cells, strings.ReplaceAll(quoted[:end], `""`, `"`))
				text = rest[min(1, len(rest)):]
				more = rest != ""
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

// closingQuote returns the index of the first quote that is not doubled, or -1 if there is none.
func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			i++
			if i == len(text) || text[i] != '"' {
				return i - 1
			}
		}
	}
	return -1
}
