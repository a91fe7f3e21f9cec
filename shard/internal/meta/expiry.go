package meta

import (
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// IdleSince returns the later of a link's expiry and its last change, and whether the link is one that expires. The
// last change counts so that an expired link which is restored is not deleted again at once.
func IdleSince(record link.Record) (since time.Time, expires bool) {
	since = record.Expires
	if record.Updated.After(since) {
		since = record.Updated
	}
	return since, !record.Expires.IsZero() && !record.Tombstone()
}

func expiryEntry(since time.Time, key string) Entry {
	return indexOf(byExpiry, "").appendKey(nil, link.Position{Created: since.UnixMicro(), Key: key})
}

// Expired returns, oldest first, up to limit index entries of the links whose IdleSince is before a time. If after is
// not nil, it returns only the entries that come after that one.
func (db *DB) Expired(before time.Time, after Entry, limit int) (entries []Entry, err error) {
	name := indexOf(byExpiry, "")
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
