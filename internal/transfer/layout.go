package transfer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// layout says which column of a table holds which field.
type layout struct {
	product *product
	chosen  chosenColumns
	// names holds the name of each column as the file has it, and normalized holds it as names are compared. The names
	// are empty if the table has no header.
	names, normalized []string
	// byName is true if hints must give a column by its name, because it is a member of a JSON object.
	byName bool

	// indexes holds the index of each field's column, or -1 if the field has none.
	indexes [fieldCount]int
	// alsoDisabled holds the indexes of any further columns that can each mark a link as disabled.
	alsoDisabled []int
	// late is true for each field whose column the first release would not have read. See fields.
	late [fieldCount]bool
	// known is the number of column names that were recognized.
	known int
	// guessed is true if no name showed the column of destinations. The names, if there are any, are then probably in a
	// language that is not known here.
	guessed bool

	// missing is set if the table lacks a column that the user chose. ambiguity is set if the columns cannot be told
	// apart without help from the user.
	missing, ambiguity *Ambiguity
	// assumed holds sentences that tell the user which columns were read by their values alone.
	assumed []string

	// profiles describes each column's values in the whole file. The first pass fills it.
	profiles []profile
	// line is the line on which the layout was first used, or 0 until then.
	line int
	// identifying caches the result of idColumns.
	identifying []idColumn
}

// newLayout recognizes the product from the column names, and assigns the columns to fields. The user's choices come
// first, then the product's own, then the clear names, and then the vague ones. Unless the file is a product's, a name
// counts only if the column's values in the sample rows fit it.
func newLayout(names []string, chosen chosenColumns, sample []record) *layout {
	return buildLayout(&layout{chosen: chosen}, names, sample)
}

// newObjectLayout is newLayout for the members of a JSON object.
func newObjectLayout(names []string, chosen chosenColumns, sample []record) *layout {
	l := buildLayout(&layout{chosen: chosen, byName: true}, names, sample)
	// A single object may lack a member that the user chose, so long as some object of the file has it.
	l.missing = nil
	return l
}

func buildLayout(l *layout, names []string, sample []record) *layout {
	chosen := l.chosen
	l.setNames(names)
	l.product = productOf(l.normalized)
	if l.product == redirection {
		l.setNames(correctRedirectionHeader(l.names, l.normalized))
	}
	for f := range l.indexes {
		l.indexes[f] = -1
	}
	l.takeChosen()
	for _, f := range slices.Sorted(maps.Keys(l.product.columns)) {
		if i := slices.Index(l.normalized, l.product.columns[f]); l.product.columns[f] != "" && l.isFree(i) && !chosen.has(f) {
			l.assign(f, i, true)
			l.known++
		}
	}
	values := newEvidence(l, sample)
	for f := range fieldCount {
		if f < ownerField || l.product == shortring {
			l.take(f, fields[f][1:], values)
		}
	}
	l.take(urlField, vagueLinks, values)
	for f := range ownerField {
		l.take(f, moreNames[f], values)
	}
	if !l.has(keyField) {
		l.take(shortField, vagueLinks, values)
	}
	if !l.has(shortField) {
		l.take(keyField, l.keyNames(), values)
	}
	l.takeFurtherDisabled()
	values.takeByValues()
	if values.showsDub() {
		l.product = dubCSV("", "")
	}
	l.takeNotes()
	return l
}

// takeNotes gives the notes the first free column that is named like them. Any table may have such a column, so it is
// no sign of a header, and it is no reason to ask if there are two.
func (l *layout) takeNotes() {
	if l.chosen.has(notesField) {
		return
	}
	for _, name := range moreNames[notesField] {
		i := l.findColumn(func(i int) bool { return l.normalized[i] == name && l.isFree(i) })
		if i >= 0 {
			l.assign(notesField, i, true)
			return
		}
	}
}

func (l *layout) setNames(names []string) {
	l.names = names
	l.normalized = make([]string, len(names))
	for i, name := range names {
		l.normalized[i] = normalizeName(name)
	}
}

// take gives a field the first free column that has one of the wanted names, and whose values fit the field.
func (l *layout) take(f field, wanted []string, values *evidence) {
	own, productDecides := l.product.columns[f]
	if l.chosen.has(f) || l.has(f) || productDecides && own == "" {
		return
	}
	isCandidate := func(i int) bool { return l.isFree(i) && values.fits(f, i) }
	for _, name := range wanted {
		i := l.findColumn(func(i int) bool { return l.normalized[i] == name && isCandidate(i) })
		if i < 0 {
			continue
		}
		l.assign(f, i, slices.Contains(moreNames[f], name))
		l.known++
		// Beside a column named "url", one named "link" is not a rival, because it may hold the short links.
		rival := l.findColumn(func(other int) bool {
			isRival := l.normalized[other] == name ||
				f == urlField && !slices.Contains(vagueLinks, name) && slices.Contains(wanted, l.normalized[other])
			return isRival && isCandidate(other)
		})
		if rival >= 0 {
			l.ambiguity = l.hint(fmt.Sprintf("%s and %s could both be the %s", l.describe(i), l.describe(rival), f), choice{f, i})
		}
		return
	}
}

// findColumn returns the index of the first column that matches, or -1.
func (l *layout) findColumn(matches func(index int) bool) int {
	for i := range l.names {
		if matches(i) {
			return i
		}
	}
	return -1
}

func (l *layout) assign(f field, index int, late bool) {
	l.indexes[f] = index
	l.late[f] = late && !f.isAddress()
}

// keyNames returns the vague column names that may mean the key. A name such as "source" means the key only beside a
// clearly named destination, such as "target". Beside a column named "url", it more likely says where the link was
// posted, as it does beside a campaign's "medium".
func (l *layout) keyNames() []string {
	if l.isVagueLink(urlField) || slices.Contains(l.normalized, "medium") {
		return []string{"code", "path"}
	}
	return vagueKeys
}

// isVagueLink reports whether a field's column has a name, such as "link", that suits both a short link and its
// destination.
func (l *layout) isVagueLink(f field) bool {
	return l.has(f) && slices.Contains(vagueLinks, l.normalized[l.indexes[f]])
}

// takeFurtherDisabled takes every other column that is named as a mark of disabled links. A table may have several,
// such as "banned" and "deleted".
func (l *layout) takeFurtherDisabled() {
	if !l.has(disabledField) {
		return
	}
	for i, name := range l.normalized {
		if (slices.Contains(fields[disabledField], name) || slices.Contains(moreNames[disabledField], name)) && l.isFree(i) {
			l.alsoDisabled = append(l.alsoDisabled, i)
		}
	}
}

// takeChosen assigns the columns that the user chose by name or by number.
func (l *layout) takeChosen() {
	for _, f := range slices.Sorted(maps.Keys(l.chosen)) {
		column := l.chosen[f]
		i := l.findColumn(func(i int) bool {
			return strings.TrimSpace(l.names[i]) == column || l.normalized[i] != "" && l.normalized[i] == normalizeName(column)
		})
		number, err := strconv.Atoi(column)
		switch {
		case column == "":
		case i >= 0:
			l.indexes[f] = i
			l.known++
		case err == nil && number >= 1 && number <= len(l.names):
			l.indexes[f] = number - 1
		case f == urlField && column == wholeLine && len(l.names) == 1:
			l.indexes[f] = 0
		default:
			among := quotedList(l.names[:min(maxUnread, len(l.names))], 40)
			if strings.Join(l.names, "") == "" {
				among = fmt.Sprintf("the %d unnamed ones", len(l.names))
			}
			l.missing = &Ambiguity{
				Cause: fmt.Sprintf("there is no column %q among %s", column, among), Flag: "column", Values: []string{f.String() + "=NAME"},
			}
		}
	}
}

func (l *layout) has(f field) bool {
	return l.indexes[f] >= 0
}

// isFree reports whether a column exists and holds no field.
func (l *layout) isFree(index int) bool {
	return index >= 0 && !slices.Contains(l.indexes[:], index) && !slices.Contains(l.alsoDisabled, index)
}

// unread returns the indexes of the columns that hold no field, apart from the product's ignored columns.
func (l *layout) unread() (indexes []int) {
	for i, name := range l.normalized {
		if l.isFree(i) && !l.product.ignores(name) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// row returns a row in which each cell is stored under its field.
func (l *layout) row(line int, cells []string) *row {
	r := &row{line: line, product: l.product, layout: l, all: cells}
	for f, i := range l.indexes {
		r.cells[f] = r.cell(i)
	}
	for _, i := range l.alsoDisabled {
		if disabled, err := parseFlag(strings.TrimSpace(r.cells[disabledField])); !disabled && err == nil {
			r.cells[disabledField] = r.cell(i)
		}
	}
	return r
}

// choice is a value of --column: a field, and the index of its column, or leftOut.
type choice struct {
	field field
	index int
}

const (
	leftOut = -1
	// wholeLine is the number by which the user says that each line of a file is one URL, whatever separators it holds.
	wholeLine = "0"
)

// hint returns an Ambiguity that these choices resolve.
func (l *layout) hint(cause string, choices ...choice) *Ambiguity {
	ambiguity := &Ambiguity{Cause: cause, Flag: "column"}
	for _, c := range choices {
		ambiguity.Values = append(ambiguity.Values, c.field.String()+"="+l.nameForHint(c.index))
	}
	return ambiguity
}

// nameForHint returns the text by which --column names a column, or "" for leftOut.
func (l *layout) nameForHint(index int) string {
	switch {
	case index == leftOut:
		return ""
	case l.byName && l.normalized[index] != "":
		return l.normalized[index] // The normalized name needs no quotes in a shell.
	}
	return strconv.Itoa(index + 1)
}

// describe names a column for a message.
func (l *layout) describe(index int) string {
	name := strings.TrimSpace(l.names[index])
	switch {
	case name == "":
		return fmt.Sprintf("column %d", index+1)
	case l.byName:
		return fmt.Sprintf("the member %.40q", name)
	}
	return fmt.Sprintf("column %d (%.40q)", index+1, name)
}
