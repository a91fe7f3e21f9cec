package state

import (
	"fmt"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/table"
)

// addHistory adds the row for the record that the entry's last write replaces, and removes the row that has thereby
// become too old to keep. It reads no store, so a replay makes the same rows.
func (e *entry) addHistory(key string) error {
	last := len(e.changes) - 1
	if last < 0 || e.changes[last].Before.Key != key || len(e.replaced) == 0 {
		return fmt.Errorf("%w: the history of %q follows no edit of that link", table.ErrMalformed, key)
	}
	edition := e.changes[last].Before.Edition()
	e.rows = append(e.rows, table.Row{Key: table.HistoryKey(key, edition), Value: e.replaced})
	if edition >= table.RevisionsKept {
		e.rows = append(e.rows, table.Row{Key: table.HistoryKey(key, edition+1-table.RevisionsKept)})
	}
	return nil
}

// removeHistoryBeforeReclaim removes the history of the erased link whose key a record has taken. The erasure has done
// that, unless the rows come from a copy that is older than the record.
func (t tableStore) removeHistoryBeforeReclaim(record *link.Record) error {
	if record.Lineage.ReclaimedAt == 0 {
		return nil
	}
	return t.removeAndPurge(historyBefore(record), table.History.Under(record.Key))
}

// isFromBeforeReclaim reports whether a row is in the history of the erased link whose key a record has taken.
func isFromBeforeReclaim(row table.Row, record *link.Record) bool {
	earlier := historyBefore(record)
	return row.Key >= earlier.From && row.Key < earlier.To
}

// historyBefore returns the range of the rows under a link's key that are older than the link.
func historyBefore(record *link.Record) fsstore.RowRange {
	return fsstore.RowRange{
		From: table.HistoryKey(record.Key, record.FirstEdition()-1), To: table.After(table.History.Under(record.Key)),
	}
}
