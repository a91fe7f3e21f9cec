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

// scanByKeyStart visits, newest first, the links that may have the filter's KeyStart.
func (l *list) scanByKeyStart(visit func(link.Position) bool) error {
	s, query := l.state, l.query
	keys, err := s.indexes.KeysStartingWith(query.Filter.KeyStart, maxKeysUnder+1)
	if err != nil {
		return err
	}
	if len(keys) > maxKeysUnder {
		return s.indexes.Scan(query.Filter, query.After, visit)
	}
	var positions []link.Position
	for _, key := range keys {
		record, err := s.readRecord(key)
		if errors.Is(err, wire.ErrAbsent) || err == nil && !query.Filter.Matches(record) {
			continue
		}
		// A record that cannot be read stays in, so that the page names it.
		record.Key = key
		if query.After == nil || record.Position().Compare(*query.After) > 0 {
			positions = append(positions, record.Position())
		}
	}
	slices.SortFunc(positions, link.Position.Compare)
	for _, at := range positions {
		if !visit(at) {
			break
		}
	}
	return nil
}
