package meta

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// An index entry is a key that consists of an index's name, a creation time and a link's key, so the entries of each
// index lie together in order of time. The name is one of these kinds and 32 bits of the hash of a value, such as a
// tag. A hash is short, and keeps users' text out of the store. If two values have the same hash, a list only reads
// some records in vain.
const (
	deleted  = 'd'
	erased   = 'e'
	pointers = 'p'
	byTag    = 'g'
	byHost   = 'h'
	byURL    = 'u'
	// A link in no team is in teamless and byOwner. A link in a team is instead in inTeams, byOwnerInTeam and byTeam.
	// So each link has exactly one entry under whoever holds it. An entry of inTeams ends with a teamMark.
	teamless      = 't'
	byOwner       = 'o'
	inTeams       = 'a'
	byOwnerInTeam = 'w'
	byTeam        = 'm'
	// The entries of byExpiry hold the time that IdleSince returns, in place of the creation time.
	byExpiry = 'x'
	// byDomain leaves out the default domain, because most links are on it.
	byDomain = 'n'
	// The entries of byKey all have the time 0, so they lie in the order of the links' keys.
	byKey = 'k'

	indexNameBytes = 1 + 4
	timeBytes      = 8
)

type indexName [indexNameBytes]byte

// indexOf returns the name of the index of one kind for one value.
func indexOf(kind byte, value string) indexName {
	name := indexName{kind}
	binary.BigEndian.PutUint32(name[1:], uint32(xxhash.Sum64String(value)))
	return name
}

func (name indexName) appendKey(key []byte, at link.Position) []byte {
	// Flipping the sign bit keeps times before 1970 in order.
	key = binary.BigEndian.AppendUint64(append(key, name[:]...), uint64(at.Created^math.MinInt64))
	return append(key, at.Key...)
}

// teamMark ends an entry of inTeams. It is a zero byte, which no link's key has, and the hash of the link's team. So a
// scan can tell whose a link is without reading its record.
type teamMark [indexNameBytes]byte

// markOf returns the mark of the links that a team's index has.
func markOf(ofTeam indexName) teamMark {
	ofTeam[0] = 0
	return teamMark(ofTeam)
}

func markIn(key []byte) teamMark {
	return teamMark(key[len(key)-len(teamMark{}):])
}

func positionIn(key []byte) link.Position {
	if key[0] == inTeams {
		key = key[:len(key)-len(teamMark{})]
	}
	return link.Position{
		Created: int64(binary.BigEndian.Uint64(key[indexNameBytes:])) ^ math.MinInt64,
		Key:     string(key[indexNameBytes+timeBytes:]),
	}
}

// indexKeys yields the index entries that a record must have. Each slice is valid only until the next is yielded.
func indexKeys(record link.Record) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var indexes []indexName
		_, label := link.Split(record.Key)
		switch {
		case record.Revision == 0 || link.System(record.Key):
			return
		case mayBeAlias(record.Key) && !yield(keyEntry(record.Key)):
			return
		case record.State == link.Erased:
			indexes = []indexName{indexOf(erased, "")}
		case record.State == link.Pointer:
			indexes = []indexName{indexOf(pointers, "")}
		case record.State == link.Deleted:
			indexes = []indexName{indexOf(deleted, "")}
		default:
			indexes = append(make([]indexName, 0, 8), indexOf(byURL, record.URL))
			if record.Team == "" {
				indexes = append(indexes, indexOf(teamless, ""), indexOf(byOwner, record.Owner))
			} else {
				indexes = append(indexes, indexOf(inTeams, ""), indexOf(byTeam, record.Team), indexOf(byOwnerInTeam, record.Owner))
			}
			for _, host := range record.Hosts() {
				indexes = append(indexes, indexOf(byHost, host))
			}
			if label != link.DefaultDomain {
				indexes = append(indexes, indexOf(byDomain, label))
			}
			for _, tag := range record.Tags {
				indexes = append(indexes, indexOf(byTag, link.FoldTag(tag)))
				if hasUnusualSpaces(tag) {
					// Format 1 indexed the tag under this name alone. The entry is kept, so that it is removed with
					// the link whether or not the migration has reached the link.
					indexes = append(indexes, indexOf(byTag, link.Fold(tag)))
				}
			}
		}
		since, expires := IdleSince(record)
		if expires && !yield(expiryEntry(since, record.Key)) {
			return
		}
		var key []byte
		for _, name := range indexes {
			key = name.appendKey(key[:0], record.Position())
			if name[0] == inTeams {
				mark := markOf(indexOf(byTeam, record.Team))
				key = append(key, mark[:]...)
			}
			if !yield(key) {
				return
			}
		}
	}
}

// hasUnusualSpaces reports whether a tag has blanks other than single plain spaces.
func hasUnusualSpaces(tag string) bool {
	return link.FoldTag(tag) != link.Fold(tag)
}

// NeedsReindexing reports whether a record that format 1 indexed lacks an entry, because of the spaces in a tag.
func NeedsReindexing(record link.Record) bool {
	return slices.ContainsFunc(record.Tags, hasUnusualSpaces)
}

// Reindex stores all the index entries that a record must have, and changes no count.
func (db *DB) Reindex(record link.Record) (err error) {
	for key := range indexKeys(record) {
		err = errors.Join(err, db.pebble.Set(key, nil, pebble.NoSync))
	}
	return err
}

// mayBeAlias reports whether a key belongs in the index byKey. It is false for nearly all generated keys. Nobody looks
// for those in that index, and their entries would cost every create a write in a random place.
func mayBeAlias(key string) bool {
	const generatedBytes = 7
	key, _ = link.Split(key)
	return len(key) != generatedBytes || !strings.ContainsFunc(key[1:], unicode.IsUpper)
}

func keyEntry(key string) []byte {
	return indexOf(byKey, "").appendKey(nil, link.Position{Key: key})
}
