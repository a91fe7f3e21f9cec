package tallies

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// Format 1 differs in two ways, and this file has what the migration needs for both:
//
//   - It stored each tally after its link's summary, under the key that a dump still gives it. The migration moves these
//     tallies to their days. Until it has ended, readers look in both places.
//   - It kept the audit log in this store. The migration reads those rows, and then removes them.

// Unmoved reports whether some tallies may still be in the layout of format 1.
func (db *DB) Unmoved() bool {
	return db.state.Load().Unmoved
}

// unmovedTallies visits the tallies that some links still have in the layout of format 1.
func (r *Reader) unmovedTallies(links *clicks.Links, visit tallyVisitor) error {
	for link := range links.Len() {
		key := links.Key(link)
		err := r.between(dumpedTallyKey(nil, key, 0, 0), afterLink(nil, key), func(key, tally []byte) error {
			at, isOfLink := parseRow(key)
			if !isOfLink {
				return clicks.ErrDamaged
			}
			return visit(link, at, tally)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// moveTally moves the tally on which the reader stands to its day.
func (w *Writer) moveTally(r *Reader, at row, tally []byte) {
	w.key = tallyKey(w.key, at.link, at.hour, at.span)
	w.merge(w.key, tally)
	w.remove(r.rows.Key())
}

// moveLinksOf moves the tallies of the links in a batch of clicks, before that is counted. So a link never has tallies
// in both layouts, and a dump never has two rows for one hour.
func (w *Writer) moveLinksOf(batch clicks.Batch) error {
	var keys []string
	err := batch.Each(func(key []byte, _ clicks.Hour, _ []byte) error {
		keys = append(keys, string(key))
		return nil
	})
	return errors.Join(err, w.reading(func(r *Reader) error {
		return r.unmovedTallies(clicks.LinksOf(slices.Compact(keys)...), func(_ int, at row, tally []byte) error {
			w.moveTally(r, at, tally)
			return nil
		})
	}))
}

// MoveTallies moves all tallies of format 1 to their days. After each write it calls progress with the number of links
// that it has passed, and stops at its error. It is durable only after a Sync, and can be repeated.
func (db *DB) MoveTallies(progress func(links int) error) error {
	from := []byte{linkRow}
	for db.Unmoved() {
		var links int
		err := db.Fill(func(w *Writer) (err error) {
			from, links, err = w.moveFrom(from)
			w.next.Unmoved = from != nil
			return err
		})
		if err := errors.Join(err, progress(links)); err != nil {
			return err
		}
	}
	return nil
}

// moveFrom moves all tallies of some links, from a key on. It returns the key from which to go on, or nil at the end.
func (w *Writer) moveFrom(from []byte) (next []byte, links int, err error) {
	rows := 0
	err = w.reading(func(r *Reader) error {
		return r.between(from, []byte{linkRow + 1}, func(key, value []byte) error {
			at, isOfLink := parseRow(key)
			switch {
			case !isOfLink:
				return clicks.ErrDamaged
			case at.span != 0:
				w.moveTally(r, at, value)
			case rows >= rowsPerWrite:
				next = bytes.Clone(key)
				return errEnough
			default:
				links++
			}
			rows++
			return nil
		})
	})
	return next, links, err
}

// auditRow begins the key of each row of the audit log.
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
