package meta

import (
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// IdleSince returns the later of a link's expiry and its last change, so that one which is restored is not swept again at once.
func IdleSince(record link.Record) (since time.Time, expires bool) {
	if since = record.Expires; record.Updated.After(since) {
		since = record.Updated
	}
	return since, !record.Expires.IsZero() && !record.Tombstone()
}

func expiryEntry(since time.Time, key string) Entry {
	return list(byExpiry, "").appendKey(nil, link.Position{Created: since.UnixMicro(), Key: key})
}

// Expired returns, oldest first, the entries of links that have been idle since before a time. They follow after, unless that is nil.
func (db *DB) Expired(before time.Time, after Entry, limit int) (entries []Entry, err error) {
	name := list(byExpiry, "")
	from := name[:]
	if after != nil {
		from = append(append([]byte(nil), after...), 0)
	}
	keys, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: expiryEntry(before, "")})
	if err != nil {
		return nil, fmt.Errorf("read an index: %w", err)
	}
	for more := keys.First(); more && len(entries) < limit; more = keys.Next() {
		entries = append(entries, append(Entry(nil), keys.Key()...))
	}
	return entries, keys.Close()
}
