package transfer

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

// This file gives each row with no key the row_id by which the server keeps it apart from rows with the same content,
// and finds its link again when the file is imported again. The id must not depend on where the row stands, because
// people sort their sheets and insert rows.
//
// Stored links depend on these rules. If a change gives a row another id, importing its file again makes a second link.

var (
	// aboutProgress names the columns that people and programs update while a row stays the same row.
	aboutProgress = vocabularyOf("note notes comment remark status sent done mailed opened opens clicks clicked visits views " +
		"leads conversions revenue updated modified")
	// aboutNumbering makes up the name of a column that only numbers the rows.
	aboutNumbering = vocabularyOf("row line index no nr")
	// looksLikeContact matches an address of mail or a telephone number.
	looksLikeContact = regexp.MustCompile(`^\S+@\S+$|^\+?(?:[ ().-]*\d){7,}$`)
)

// idColumn is an unread column, whose cells may say which row a row is.
type idColumn struct {
	index int
	// changes is true if the column's name suggests that its values change while the row stays the same row.
	changes bool
}

// idColumns returns the unread columns and that of the notes, by which the server does not tell rows apart. In a table
// with a header, a column with no name only numbers the rows.
func (l *layout) idColumns() []idColumn {
	if l.identifying == nil {
		l.identifying = []idColumn{}
		hasHeader := slices.ContainsFunc(l.normalized, func(name string) bool { return name != "" })
		columns := l.unread()
		if l.has(notesField) && !l.product.ignores(l.normalized[l.indexes[notesField]]) {
			columns = append(columns, l.indexes[notesField])
		}
		for _, i := range columns {
			name := l.names[i]
			changes := hasHeader && l.normalized[i] == "" || aboutProgress.isIn(name) || aboutNumbering.makesUp(name)
			l.identifying = append(l.identifying, idColumn{i, changes})
		}
	}
	return l.identifying
}

// unreadID returns a hash of the row's identifying cells, or "" if it has none. Their order, letter case and
// punctuation make no difference. Flags and dates never count, because they record progress. Text in a column that
// changes counts only if nothing else does, since a second link does less harm than the link of another row.
func (r *row) unreadID() string {
	if r.layout == nil {
		return ""
	}
	var lasting, changing []string
	for _, column := range r.layout.idColumns() {
		cell := strings.TrimSpace(r.cell(column.index))
		value := normalizeName(cell)
		_, notFlag := parseFlag(cell)
		switch {
		case value == "", notFlag == nil, isWrittenTime(cell):
		case !column.changes, looksLikeContact.MatchString(cell):
			lasting = append(lasting, value)
		case !looksLikeNumber.MatchString(cell):
			changing = append(changing, value)
		}
	}
	if len(lasting) == 0 {
		lasting = changing
	}
	if len(lasting) == 0 {
		return ""
	}
	slices.Sort(lasting)
	hash := sha256.Sum256([]byte(strings.Join(lasting, " ")))
	return hex.EncodeToString(hash[:12])
}

// isWrittenTime reports whether a cell holds a date or a time. A plain number, which may be an id, does not count.
func isWrittenTime(cell string) bool {
	mayBeTime := strings.ContainsAny(cell, digits) && strings.ContainsAny(cell, "-./ 年") && !strings.Contains(cell, "@")
	if !mayBeTime || len(cell) > maxValueBytes {
		return false
	}
	_, err := new(timeParser).parse(occurrence{1, cell}, true, false)
	return err == nil
}

// setRowID sets the row_id of a link with no key. Rows that agree in every identifying cell are numbered in the order
// of the file, with the help of a table that counts the earlier ones.
func (o *Outcome) setRowID(r *row, counts *hashTable[uint32]) error {
	id := r.unreadID()
	if id != "" {
		o.rememberEarlier()
		o.Link.RowID = id
	}
	hash := counts.hash(contentOf(o.Link))
	count, seen := counts.values[hash]
	switch {
	case seen:
		counts.values[hash]++
		o.Link.RowID += "#" + strconv.FormatUint(uint64(count), 10)
		o.Link.Earlier = nil // If an earlier import made a link, it belongs to the first of these rows.
	case !counts.add(hash, 1):
		// Nothing will show whether a later row repeats this one, so its line keeps it apart.
		o.rememberEarlier()
		o.Link.RowID += "@" + strconv.Itoa(o.Line)
	}
	return counts.refusal
}

// contentOf returns a text that is equal for two rows if the server would give them one link. It leaves out the state,
// because a disabled row finds the link that it had while it was active.
func contentOf(l api.LinkData) string {
	if destination, err := link.ParseURL(l.LongURL); err == nil {
		l.LongURL = destination.URL
	}
	tags, _ := link.ParseTags(l.Tags) // The tags have been repaired.
	l.Tags = link.Settings{Tags: tags}.Fingerprint().Rest
	l.RedirectCode, _ = link.ParseRedirectCode(l.RedirectCode) // The server rejects an invalid code.
	l.Clicks = 0
	l.Notes = ""
	l.State = ""
	l.Earlier = nil
	text, _ := json.Marshal(l) // It fails only for a time that the server would reject.
	return string(text)
}
