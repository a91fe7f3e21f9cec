package state

import (
	"errors"
	"slices"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// maxKeysUnder limits how many keys that begin with the filter's KeyStart are read and sorted for a page. If there are
// more, the list scans an index instead.
const maxKeysUnder = 1000

// byKeyStart visits the links that may have the filter's KeyStart.
func (w *walk) byKeyStart() error {
	s, query := w.state, w.query
	keys, err := s.indexes.KeysStartingWith(query.Filter.KeyStart, maxKeysUnder+1)
	if err != nil {
		return err
	}
	if len(keys) > maxKeysUnder {
		return s.indexes.Scan(query.Filter, w.last, query.Backward, w.visit)
	}
	var positions []link.Position
	for _, key := range keys {
		record, err := s.readRecord(key)
		if errors.Is(err, wire.ErrAbsent) || err == nil && !w.matcher.Matches(&record) {
			continue
		}
		// A record that cannot be read stays in, so that the page names it.
		record.Key = key
		if w.last == nil || query.Compare(record.Position(), *w.last) > 0 {
			positions = append(positions, record.Position())
		}
	}
	slices.SortFunc(positions, query.Compare)
	for _, at := range positions {
		if !w.visit(at, true) {
			break
		}
	}
	return nil
}
