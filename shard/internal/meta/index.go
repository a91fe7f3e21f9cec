package meta

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// An index key is a list's name, a creation time and a link's key, so that each
// list lies together in time order. A name is a kind and 32 bits of the hash of
// a value: short, and no copy of a user's text. Collisions cost only a read.
const (
	everyLink = 't'
	deleted   = 'd'
	erased    = 'e'
	byOwner   = 'o'
	byTag     = 'g'
	byHost    = 'h'
	byURL     = 'u'
	// byExpiry has the time that IdleSince gives, in place of the creation.
	byExpiry = 'x'
	// byDomain leaves out the default one, which has most links.
	byDomain = 'n'
	// byKey has no times, so that a key can be looked up in it.
	byKey = 'k'

	listNameBytes = 1 + 4
	timeBytes     = 8
)

type listName [listNameBytes]byte

func list(kind byte, value string) listName {
	name := listName{kind}
	binary.BigEndian.PutUint32(name[1:], uint32(xxhash.Sum64String(value)))
	return name
}

func (name listName) appendKey(key []byte, at link.Position) []byte {
	// Flipping the sign bit keeps times before 1970 in order.
	key = binary.BigEndian.AppendUint64(append(key, name[:]...), uint64(at.Created^math.MinInt64))
	return append(key, at.Key...)
}

func positionIn(key []byte) link.Position {
	return link.Position{
		Created: int64(binary.BigEndian.Uint64(key[listNameBytes:])) ^ math.MinInt64,
		Key:     string(key[listNameBytes+timeBytes:]),
	}
}

// indexKeys yields the record's index keys. Each is good until the next.
func indexKeys(record link.Record) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var lists []listName
		switch _, label := link.Split(record.Key); {
		case record.Revision == 0 || link.System(record.Key):
			return
		case mayBeAlias(record.Key) && !yield(keyEntry(record.Key)):
			return
		case record.State == link.Erased:
			lists = []listName{list(erased, "")}
		case record.State == link.Deleted:
			lists = []listName{list(deleted, "")}
		default:
			lists = []listName{list(everyLink, ""), list(byOwner, record.Owner), list(byURL, record.URL)}
			for _, host := range record.Hosts() {
				lists = append(lists, list(byHost, host))
			}
			if label != link.DefaultDomain {
				lists = append(lists, list(byDomain, label))
			}
			for _, tag := range record.Tags {
				lists = append(lists, list(byTag, link.Fold(tag)))
			}
		}
		if since, expires := IdleSince(record); expires && !yield(expiryEntry(since, record.Key)) {
			return
		}
		var key []byte
		for _, name := range lists {
			if key = name.appendKey(key[:0], record.Position()); !yield(key) {
				return
			}
		}
	}
}

// mayBeAlias passes over nearly all generated keys, which nobody looks for in this
// index, and whose entries would cost every create a write in a random place.
func mayBeAlias(key string) bool {
	const generatedBytes = 7
	key, _ = link.Split(key)
	return len(key) != generatedBytes || !strings.ContainsFunc(key[1:], unicode.IsUpper)
}

func keyEntry(key string) []byte {
	return list(byKey, "").appendKey(nil, link.Position{Key: key})
}

// shortestList names the list that holds all that the filter picks, and least else.
func shortestList(filter link.Filter) listName {
	switch {
	case filter.State == link.Deleted:
		return list(deleted, "")
	case filter.State == link.Erased:
		return list(erased, "")
	case filter.URL != "":
		return list(byURL, filter.URL)
	case filter.Tag != "":
		return list(byTag, link.Fold(filter.Tag))
	case filter.Host != "":
		return list(byHost, filter.Host)
	case filter.Owner != "":
		return list(byOwner, filter.Owner)
	case len(filter.Domains) == 1 && filter.Domains[0] != link.DefaultDomain:
		return list(byDomain, filter.Domains[0])
	default:
		return list(everyLink, "")
	}
}

// Scan visits, newest first, the links that may match the filter and that come
// after a position, until visit returns false.
func (db *DB) Scan(filter link.Filter, after *link.Position, visit func(link.Position) bool) error {
	name := shortestList(filter)
	if after == nil {
		after = &link.Position{Created: math.MaxInt64}
	}
	keys, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: name[:], UpperBound: name.appendKey(nil, *after)})
	if err != nil {
		return fmt.Errorf("read an index: %w", err)
	}
	for more := keys.Last(); more && visit(positionIn(keys.Key())); {
		more = keys.Prev()
	}
	// An iterator that meets damage only stops early.
	return errors.Join(keys.Error(), keys.Close())
}
