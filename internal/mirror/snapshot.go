package mirror

import (
	"iter"
	"strings"

	"github.com/google/btree"

	"shortring/internal/table"
)

// treeDegree is the degree of a snapshot's B-trees. It is low to keep the tree nodes small, since each write copies the
// nodes on its path.
const treeDegree = 16

// Snapshot is the mirrored tables at one version. It never changes, and its values must not be changed.
type Snapshot struct {
	Version Version

	rows   *btree.BTreeG[table.Row]
	terms  *btree.BTreeG[term]
	counts [256]int
}

// term is an entry in the index of rows: an extra name by which a row can be found, and that row's key. The name begins
// with the ID of the row's table.
type term struct {
	name, key string
}

func emptySnapshot() *Snapshot {
	return &Snapshot{
		rows:  btree.NewG(treeDegree, func(a, b table.Row) bool { return a.Key < b.Key }),
		terms: btree.NewG(treeDegree, func(a, b term) bool { return a.name < b.name }),
	}
}

// Get returns the row with this key. If there is none, its value is empty.
func (s *Snapshot) Get(key string) table.Row {
	row, _ := s.rows.Get(table.Row{Key: key})
	row.Key = key
	return row
}

// Find returns the row for which the table's Terms gives this name.
func (s *Snapshot) Find(t *table.Table, name string) (table.Row, bool) {
	found, exists := s.terms.Get(term{name: t.Key(name)})
	if !exists {
		return table.Row{}, false
	}
	return s.Get(found.key), true
}

// Rows yields the rows whose keys have this start, in order.
func (s *Snapshot) Rows(start string) iter.Seq[table.Row] {
	return func(yield func(table.Row) bool) {
		s.rows.AscendGreaterOrEqual(table.Row{Key: start}, func(row table.Row) bool {
			return strings.HasPrefix(row.Key, start) && yield(row)
		})
	}
}

// Count returns how many rows a table has.
func (s *Snapshot) Count(t *table.Table) int {
	return s.counts[t.ID]
}

// AsUpdate returns the update that turns any copy into this snapshot.
func (s *Snapshot) AsUpdate() Update {
	update := Update{Full: true, To: s.Version, Rows: make([]table.Row, 0, s.rows.Len())}
	for row := range s.Rows("") {
		update.Rows = append(update.Rows, row)
	}
	return update
}

// accepts reports whether the update can be applied to this snapshot. The update must not lead to the same or an older
// version, and must either hold all rows or start from the snapshot's version.
func (s *Snapshot) accepts(update Update) bool {
	if update.To == s.Version || update.To.Compare(s.Version) < 0 {
		return false
	}
	return update.Full || update.From == s.Version
}

// with returns a new snapshot with the update applied. The two snapshots share the unchanged nodes of their B-trees.
func (s *Snapshot) with(update Update) *Snapshot {
	next := emptySnapshot()
	if !update.Full {
		next = &Snapshot{rows: s.rows.Clone(), terms: s.terms.Clone(), counts: s.counts}
	}
	next.Version = update.To
	for _, row := range update.Rows {
		next.remove(row.Key)
		if len(row.Value) > 0 {
			next.insert(row)
		}
	}
	return next
}

func (s *Snapshot) insert(row table.Row) {
	s.rows.ReplaceOrInsert(row)
	s.counts[row.Key[0]]++
	for _, added := range termsOf(row) {
		s.terms.ReplaceOrInsert(added)
	}
}

func (s *Snapshot) remove(key string) {
	old, existed := s.rows.Delete(table.Row{Key: key})
	if !existed {
		return
	}
	s.counts[key[0]]--
	for _, removed := range termsOf(old) {
		// Delete the index entry only if it still points to this row. An earlier row of the same update may have taken
		// the name over.
		if held, _ := s.terms.Get(removed); held == removed {
			s.terms.Delete(removed)
		}
	}
}

func termsOf(row table.Row) (terms []term) {
	t := table.Of(row.Key)
	if t.Terms == nil {
		return nil
	}
	for _, name := range t.Terms(row) {
		terms = append(terms, term{name: t.Key(name), key: row.Key})
	}
	return terms
}
