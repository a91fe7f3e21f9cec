package fsstore

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Scan visits the keys from one key up to another in order, until visit returns false. An empty to leaves the end open.
// It is far quicker than Walk, since it reads only the pack. So it misses a file that has no entry there yet, and for
// any other file it gives the copy in its entry, which is empty if the file could not be read. A caller must therefore
// Get each value that it means to use. A key and a value are valid only during their visit.
func (s *Store) Scan(from, to string, visit func(key, value []byte) bool) error {
	bounds := &pebble.IterOptions{LowerBound: []byte(max(from, pastRows))}
	if to != "" {
		bounds.UpperBound = []byte(to)
	}
	keys, err := s.pack.db.NewIter(bounds)
	if err != nil {
		return packError("scan", err)
	}
	for more := keys.First(); more; more = keys.Next() {
		value, err := keys.ValueAndErr()
		if err != nil {
			return packError("scan", errors.Join(err, keys.Close()))
		}
		if !visit(keys.Key(), copyIn(value)) {
			break
		}
	}
	return packError("scan", keys.Close())
}
