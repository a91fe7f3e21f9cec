package transfer

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// maxTopRows is how far down a header may be, not counting empty rows.
const maxTopRows = 30

// maxTopBytes bounds those rows, which are held all at once.
const maxTopBytes = 2 * maxRowBytes

var (
	looksLikeURL  = regexp.MustCompile(`^\s*(?:[A-Za-z][\w+.-]*://|www\.|[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}/)`)
	yourlsColumns = []string{"keyword", "url", "title", "timestamp", "ip", "clicks"}
)

// record is a row of CSV or of a sheet.
type record struct {
	line  int
	cells []string
	raw   string
	err   error
}

// records returns the next record, which has line 0 after the last.
type records func() (record, error)

// width leaves out the empty cells at a record's end.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// bytes returns about the memory that the record takes.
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

func topOf(next records) (top []record, err error) {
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

// header is the best guess at a table's columns. It has no layout if there is none.
type header struct {
	layout *layout
	line   int
	// above is how many of the top records are no links.
	above int
}

func (h header) usable() bool {
	return h.layout != nil && h.layout.has(urlField)
}

// score ranks the readings of a table: a column of URLs, then a header of several names, then a bare list, then anything.
func (h header) score() int {
	if h.layout == nil {
		return 0
	}
	// The width tells a header from a title such as "Links", and "url," from "url".
	switch width := min(len(h.layout.names), 100); {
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

// findHeader picks the record with the most known names. A table with none may be YOURLS's, a list of URLs, or have its columns numbered.
func findHeader(top []record, chosen chosenColumns) (best header) {
	first := slices.IndexFunc(top, record.hasURL)
	for i, one := range top {
		// A header that has a link under it stands, whatever a file that was joined to it has.
		if best.usable() && looksLikeURL.MatchString(best.layout.row(one.line, one.cells).cells[urlField]) {
			break
		}
		if one.err != nil || one.hasURL() {
			continue
		}
		// Of two that are as good, the one nearer to the links is their header.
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
	case len(cells) == len(yourlsColumns) && looksLikeURL.MatchString(cells[1]) && isAddress(cells[4]):
		bare.layout = newLayout(yourlsColumns, chosen)
	case len(cells) == 1 && best.layout == nil && isListOfURLs(top[first:]):
		bare.layout = newLayout([]string{"url"}, chosen)
	case first > 0 && len(top[first-1].cells) == len(cells):
		return header{newLayout(top[first-1].cells, chosen), top[first-1].line, first}
	}
	// Above the first URL only the first row is surely no link, and the rest are judged as rows.
	bare.above = min(first, 1)
	return bare
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(strings.TrimSpace(text))
	return err == nil
}

// isListOfURLs tells URLs that hold a separator from rows of several columns, all of which have it.
func isListOfURLs(top []record) bool {
	return !slices.ContainsFunc(separators, func(separator byte) bool {
		return !slices.ContainsFunc(top, func(one record) bool { return !strings.Contains(strings.Join(one.cells, ""), string(rune(separator))) })
	})
}

func (r *reading) readTable(next records) error {
	top, err := topOf(next)
	if err != nil {
		return err
	}
	h := findHeader(top, r.chosen)
	if !h.usable() && (h.layout == nil || h.layout.doubt == nil) {
		return noURLColumn(h, top)
	}
	if err := r.use(h.layout, h.line); err != nil {
		return err
	}
	if h.line == 0 && h.above > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Line %d was taken for a heading.", top[0].line))
	} else if i := slices.IndexFunc(top[:h.above], record.hasURL); i >= 0 {
		r.notes = append(r.notes, fmt.Sprintf("Line %d has a URL, but is above the header on line %d. Nothing above it was read.", top[i].line, h.line))
	}
	if h.layout.product.name == "shlink" && !h.layout.has(queryField) {
		r.notes = append(r.notes, "Shlink's CSV lacks expiry, limits and query forwarding, so its links arrive without them. Its API's pages have them.")
	}
	r.noteNameless(h.layout, top[h.above:])
	for top = top[h.above:]; ; {
		var one record
		if len(top) > 0 {
			one, top = top[0], top[1:]
		} else if one, err = next(); err != nil || one.line == 0 {
			return err
		}
		// Files that were joined have their header again, or another.
		if one.empty() || h.line > 0 && slices.Equal(one.cells, h.layout.names) {
			continue
		}
		if other := laterHeader(one, r.chosen); other != nil {
			if h.layout = other; r.use(other, one.line) != nil {
				return other.doubt
			}
			continue
		}
		if err := r.each(h.layout.rowOf(one)); err != nil {
			return err
		}
	}
}

// laterHeader returns the layout of a record that names a column of URLs and another, and has no URL itself.
func laterHeader(one record, chosen chosenColumns) *layout {
	if slices.ContainsFunc(one.cells, func(cell string) bool { return strings.ContainsAny(cell, ".:") }) {
		return nil
	}
	if l := newLayout(one.cells, chosen); l.has(urlField) && l.known > 1 && l.known*2 > one.width() {
		return l
	}
	return nil
}

// noteNameless names by their numbers the columns that have cells, no name and no field. One of them may hold the keys.
func (r *reading) noteNameless(l *layout, top []record) {
	for i, name := range l.names {
		filled := func(one record) bool { return i < len(one.cells) && strings.TrimSpace(one.cells[i]) != "" }
		if strings.TrimSpace(name) == "" && !slices.Contains(l.places[:], i) && slices.ContainsFunc(top, filled) {
			r.leaveOut(fmt.Sprintf("number %d", i+1))
		}
	}
}

func (l *layout) rowOf(one record) *row {
	switch {
	case one.err != nil, one.raw == "": // a sheet's cells cannot slip
	case one.width() > len(l.names):
		one.err = fmt.Errorf("has %d cells where the table has %d; put quotes around a cell that holds the separator", one.width(), len(l.names))
	case l.product != unknown && len(one.cells) < len(l.names) && len(one.cells) == l.places[urlField]+1:
		one.err = fmt.Errorf("has %d cells where the table has %d, so its URL may be cut short", len(one.cells), len(l.names))
	}
	if one.err != nil {
		return &row{line: one.line, product: l.product, err: one.err, raw: one.raw}
	}
	return l.row(one.line, one.cells)
}

func noURLColumn(h header, top []record) *Ambiguity {
	doubt := &Ambiguity{Line: h.line, Cause: "no column is named as that of the destinations", Flag: "column", Example: "url=NAME"}
	if h.line > 0 {
		doubt.Cause = fmt.Sprintf("none of the columns %s is known as that of the destinations", quotedList(h.layout.names[:min(maxUnread, len(h.layout.names))], 40))
	}
	for _, one := range top {
		if i := slices.IndexFunc(one.cells, looksLikeURL.MatchString); i >= 0 {
			if doubt.Example = fmt.Sprintf("url=%d", i+1); doubt.Line == 0 {
				doubt.Line = one.line
			}
			break
		}
	}
	return doubt
}
