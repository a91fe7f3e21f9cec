package transfer

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// maxTopRows is how many non-empty records at the top of a table are searched for its header.
const maxTopRows = 30

// maxTopBytes limits the total size of those top records, which are all held in memory at once.
const maxTopBytes = 2 * maxRowBytes

var (
	looksLikeURL  = regexp.MustCompile(`^\s*(?:[A-Za-z][\w+.-]*://|www\.|[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}/)`)
	yourlsColumns = []string{"keyword", "url", "title", "timestamp", "ip", "clicks"}
)

// record is one row of a CSV file or of a spreadsheet, split into cells.
type record struct {
	line  int
	cells []string
	raw   string
	err   error
}

// records is a function that returns the next record of a table. After the last, it returns a record whose line is 0.
type records func() (record, error)

// width returns the number of cells in a record, not counting the blank cells at its end.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// bytes returns the approximate amount of memory that the record uses.
func (r record) bytes() int {
	const cellBytes = 16
	size := len(r.raw)
	for _, cell := range r.cells {
		size += cellBytes + len(cell)
	}
	return size
}

func (r record) empty() bool {
	return r.err == nil && r.width() == 0
}

func (r record) hasURL() bool {
	return slices.ContainsFunc(r.cells, looksLikeURL.MatchString)
}

// readTop reads the first non-empty records of a table, among which its header is sought.
func readTop(next records) (top []record, err error) {
	for size := 0; len(top) < maxTopRows && size < maxTopBytes; {
		one, err := next()
		if err != nil || one.line == 0 {
			return top, err
		}
		if !one.empty() {
			top = append(top, one)
			size += one.bytes()
		}
	}
	return top, nil
}

// header is the best guess at a table's columns. Its layout is nil if no guess could be made, and its line is 0 if the
// table has no header row.
type header struct {
	layout *layout
	line   int
	// above is the number of top records that come before the first link.
	above int
}

// usable reports whether the header has a column for the destination URL.
func (h header) usable() bool {
	return h.layout != nil && h.layout.has(urlField)
}

// score ranks the ways to read a table. Best is a header with a column of URLs. Next come a header with several names,
// then a plain list of URLs, and then anything else.
func (h header) score() int {
	if h.layout == nil {
		return 0
	}
	// Among otherwise equal readings the wider wins. That prefers a real header to a title such as "Links", and reads
	// "url," as two columns rather than one.
	width := min(len(h.layout.names), 100)
	switch {
	case h.usable() && width == 1 && h.line == 0:
		return 200
	case h.usable():
		return 1000*(h.layout.known+1) + width
	case h.line > 0 && width > 1:
		return 200 + width
	default:
		return width
	}
}

// findHeader picks the top record with the most known column names. If there is no usable header, the table may still
// be readable: it may have the columns of YOURLS, be a plain list of URLs, or have columns that the user chose by
// number.
func findHeader(top []record, chosen chosenColumns) (best header) {
	first := slices.IndexFunc(top, record.hasURL)
	for i, one := range top {
		// Once a header has a link under it, keep that header. A later one belongs to a file that was appended.
		if best.usable() && looksLikeURL.MatchString(best.layout.row(one.line, one.cells).cells[urlField]) {
			break
		}
		if one.err != nil || one.hasURL() {
			continue
		}
		// If two candidates score the same, prefer the one that is closer above the first link.
		h := header{newLayout(one.cells, chosen), one.line, i + 1}
		if h.layout.known > 0 && (h.score() > best.score() || h.score() == best.score() && i < first) {
			best = h
		}
	}
	if best.usable() || first < 0 {
		return best
	}
	cells := top[first].cells
	bare := header{layout: newLayout(make([]string, len(cells)), chosen), above: first}
	switch {
	case bare.usable():
	case len(cells) == len(yourlsColumns) && looksLikeURL.MatchString(cells[1]) && isIPAddress(cells[4]):
		bare.layout = newLayout(yourlsColumns, chosen)
	case len(cells) == 1 && best.layout == nil && isListOfURLs(top[first:]):
		bare.layout = newLayout([]string{"url"}, chosen)
	case first > 0 && len(top[first-1].cells) == len(cells):
		return header{newLayout(top[first-1].cells, chosen), top[first-1].line, first}
	}
	// Of the rows above the first URL, only the very first is certain not to be a link. The others are read as links,
	// and rejected if they are invalid.
	bare.above = min(first, 1)
	return bare
}

func isIPAddress(text string) bool {
	_, err := netip.ParseAddr(strings.TrimSpace(text))
	return err == nil
}

// isListOfURLs reports whether records of one cell each are a plain list of URLs, some of which may contain a
// separator. If every record contains the same separator, they are more likely rows of several columns.
func isListOfURLs(top []record) bool {
	return !slices.ContainsFunc(separators, func(separator byte) bool {
		return !slices.ContainsFunc(top, func(one record) bool {
			return !strings.Contains(strings.Join(one.cells, ""), string(rune(separator)))
		})
	})
}

// readTable finds a table's header, and passes on each record below it as a row.
func (r *reading) readTable(next records) error {
	top, err := readTop(next)
	if err != nil {
		return err
	}
	h := findHeader(top, r.chosen)
	if !h.usable() && (h.layout == nil || h.layout.ambiguity == nil) {
		return noURLColumn(h, top)
	}
	if err := r.use(h.layout, h.line); err != nil {
		return err
	}
	if h.line == 0 && h.above > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Line %d was taken for a heading.", top[0].line))
	} else if i := slices.IndexFunc(top[:h.above], record.hasURL); i >= 0 {
		r.notes = append(r.notes,
			fmt.Sprintf("Line %d has a URL, but is above the header on line %d. Nothing above it was read.", top[i].line, h.line))
	}
	if h.layout.product.name == "shlink" && !h.layout.has(queryField) {
		r.notes = append(r.notes,
			"Shlink's CSV lacks expiry, limits and query forwarding, so its links arrive without them. Its API's pages have them.")
	}
	r.noteNameless(h.layout, top[h.above:])
	top = top[h.above:]
	for {
		var one record
		if len(top) > 0 {
			one, top = top[0], top[1:]
		} else {
			one, err = next()
			if err != nil || one.line == 0 {
				return err
			}
		}
		// When files have been concatenated, the same header or a different one can appear again.
		if one.empty() || h.line > 0 && slices.Equal(one.cells, h.layout.names) {
			continue
		}
		if other := laterHeader(one, r.chosen); other != nil {
			h.layout = other
			if r.use(other, one.line) != nil {
				return other.ambiguity
			}
			continue
		}
		if err := r.each(h.layout.rowOf(one)); err != nil {
			return err
		}
	}
}

// laterHeader returns a new layout if a record in the middle of a table looks like a header, and otherwise nil. Such a
// record has no URL itself, and most of its cells are known column names, including the URL column and at least one
// other.
func laterHeader(one record, chosen chosenColumns) *layout {
	if slices.ContainsFunc(one.cells, func(cell string) bool { return strings.ContainsAny(cell, ".:") }) {
		return nil
	}
	l := newLayout(one.cells, chosen)
	if l.has(urlField) && l.known > 1 && l.known*2 > one.width() {
		return l
	}
	return nil
}

// noteNameless reports, by their numbers, the unread columns that have data but no name. One of them may hold the keys.
func (r *reading) noteNameless(l *layout, top []record) {
	for i, name := range l.names {
		filled := func(one record) bool { return i < len(one.cells) && strings.TrimSpace(one.cells[i]) != "" }
		if strings.TrimSpace(name) == "" && !slices.Contains(l.indexes[:], i) && slices.ContainsFunc(top, filled) {
			r.leaveOut(fmt.Sprintf("number %d", i+1))
		}
	}
}

// rowOf turns a record into a row. It gives the row an error if the number of cells suggests that the record was split
// wrongly.
func (l *layout) rowOf(one record) *row {
	switch {
	case one.err != nil, one.raw == "": // A spreadsheet's record has no raw text, and cannot have been split wrongly.
	case one.width() > len(l.names):
		one.err = fmt.Errorf("has %d cells where the table has %d; put quotes around a cell that holds the separator",
			one.width(), len(l.names))
	case l.product != unknown && len(one.cells) < len(l.names) && len(one.cells) == l.indexes[urlField]+1:
		one.err = fmt.Errorf("has %d cells where the table has %d, so its URL may be cut short", len(one.cells), len(l.names))
	}
	if one.err != nil {
		return &row{line: one.line, product: l.product, err: one.err, raw: one.raw}
	}
	return l.row(one.line, one.cells)
}

// noURLColumn returns the error for a table with no known column of URLs. Its example suggests the first column that
// holds a URL.
func noURLColumn(h header, top []record) *Ambiguity {
	ambiguity := &Ambiguity{Line: h.line, Cause: "no column is named as that of the destinations", Flag: "column", Example: "url=NAME"}
	if h.line > 0 {
		ambiguity.Cause = fmt.Sprintf("none of the columns %s is known as that of the destinations",
			quotedList(h.layout.names[:min(maxUnread, len(h.layout.names))], 40))
	}
	for _, one := range top {
		if i := slices.IndexFunc(one.cells, looksLikeURL.MatchString); i >= 0 {
			ambiguity.Example = fmt.Sprintf("url=%d", i+1)
			if ambiguity.Line == 0 {
				ambiguity.Line = one.line
			}
			break
		}
	}
	return ambiguity
}
