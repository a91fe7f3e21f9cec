package mirror

import (
	"iter"
	"strings"

	"shortring/internal/table"
)

// ByTerm yields the rows of a table that have a term (an extra lookup name, from Table.Terms) which begins with start,
// in the order of those terms. If after is not empty, ByTerm begins with the first term that sorts later than after. So
// a table's terms can serve as an index by which a list is read one page at a time.
func (s *Snapshot) ByTerm(t *table.Table, start, after string) iter.Seq[table.Row] {
	return func(yield func(table.Row) bool) {
		wanted := t.Key(start)
		first := term{name: max(wanted, t.Key(after)+"\x00")}
		s.terms.AscendGreaterOrEqual(first, func(found term) bool {
			return strings.HasPrefix(found.name, wanted) && yield(s.Get(found.key))
		})
	}
}
