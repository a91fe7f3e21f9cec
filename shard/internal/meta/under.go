package meta

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// KeysStartingWith returns up to limit stored keys that begin with start, whatever the state of their links. It finds
// every such key that is in lower case, but may miss one that looks like a generated key.
func (db *DB) KeysStartingWith(start string, limit int) ([]string, error) {
	// No key holds the byte 0xff, since keys are UTF-8.
	entries, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: keyEntry(start), UpperBound: keyEntry(start + "\xff")})
	if err != nil {
		return nil, fmt.Errorf("read an index: %w", err)
	}
	var keys []string
	for more := entries.First(); more && len(keys) < limit; more = entries.Next() {
		keys = append(keys, positionIn(entries.Key()).Key)
	}
	// An iterator that meets damage just stops early, so its error must be checked.
	return keys, errors.Join(entries.Error(), entries.Close())
}
