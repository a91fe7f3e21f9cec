package tallies

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// Format 1 kept the audit log in this store. These calls let the migration read those rows, and then remove them.

// auditRow begins the key of each such row.
const auditRow = 'n'

// AuditRows visits the rows of the audit log whose keys are from one key up to another, in order or else backwards,
// until visit returns false. An empty key leaves that end open. The caller may keep each value.
func (r *Reader) AuditRows(from, to string, backwards bool, visit func(key string, value []byte) bool) error {
	lower, upper := max(from, string(auditRow)), string(auditRow+1)
	if to != "" {
		upper = min(to, upper)
	}
	if lower >= upper {
		return nil
	}
	rows, err := r.rows.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: []byte(lower), UpperBound: []byte(upper)}})
	if err != nil {
		return err
	}
	first, next := rows.First, rows.Next
	if backwards {
		first, next = rows.Last, rows.Prev
	}
	for more := first(); more; more = next() {
		value, err := rows.ValueAndErr()
		if err != nil || !visit(string(rows.Key()), bytes.Clone(value)) {
			break
		}
	}
	return rows.Close()
}

// DropAuditRows removes the rows of the audit log that come before one of its keys.
func (w *Writer) DropAuditRows(before string) error {
	return w.batch.DeleteRange([]byte{auditRow}, []byte(before), nil)
}
