package fsstore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"shortring/ring"
)

const (
	surveyKeys = 1000

	// A cursor is one of these, and then a ring's number or a key.
	treeCursor = "tree "
	packCursor = "pack "
)

// Survey returns some of the store's keys, and a cursor for the next ones. An empty
// cursor is both the start and the end. Unlike Walk it holds nothing between calls,
// so it may take days; a key that is packed meanwhile may be returned twice.
func (s *Store) Survey(cursor string) (keys []string, next string, err error) {
	if from, inPack := strings.CutPrefix(cursor, packCursor); inPack {
		return s.surveyPack(from)
	}
	// The tree is first, since keys move from there to the pack.
	number, _ := strconv.Atoi(strings.TrimPrefix(cursor, treeCursor))
	if next = fmt.Sprint(treeCursor, number+1); number+1 >= ring.Count {
		next = packCursor
	}
	err = s.tree.ringEntries(number, func(key string) error { keys = append(keys, key); return nil }, func(string) {})
	return keys, next, err
}

func (s *Store) surveyPack(from string) (keys []string, next string, err error) {
	all, err := s.pack.db.NewIter(&pebble.IterOptions{LowerBound: []byte(max(from, "\x00"))})
	if err != nil {
		return nil, "", packError("survey", err)
	}
	for more := all.First(); more && next == ""; more = all.Next() {
		key := string(all.Key())
		if len(keys) >= surveyKeys {
			next = packCursor + key
		} else if loose, _ := s.Loose(key); !loose { // if that cannot be told, the key's read will say why
			keys = append(keys, key)
		}
	}
	return keys, next, packError("survey", all.Close())
}
