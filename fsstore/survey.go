package fsstore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/pace"
	"shortring/ring"
)

const (
	// surveyKeys limits how many packed keys one call of Survey returns.
	surveyKeys = 1000

	// A cursor is treeCursor followed by the number of the next ring, or packCursor followed by the next key.
	treeCursor = "tree "
	packCursor = "pack "
)

// Survey returns one page of the store's keys, and the cursor for the next page. Pass an empty cursor to start; an
// empty next means that there are no more pages. Unlike Walk, Survey holds no lock or snapshot between calls, so a pass
// over all keys may take days. A key that is packed during the pass may be returned twice. A pass also counts
// the files that other programs have added, and gives them their entries in the pack.
func (s *Store) Survey(cursor string) (keys []string, next string, err error) {
	from, inPack := strings.CutPrefix(cursor, packCursor)
	if inPack {
		return s.surveyPack(from)
	}
	// List the tree before the pack. Keys move from the tree to the pack, so this order misses none.
	number, _ := strconv.Atoi(strings.TrimPrefix(cursor, treeCursor))
	next = fmt.Sprint(treeCursor, number+1)
	if number+1 >= ring.Count {
		next = packCursor
	}
	keys, err = s.listRing(number, func() error {
		pace.Yield()
		return nil
	})
	return keys, next, err
}

// surveyPack returns a page of the packed keys that have no file, starting at the key from.
func (s *Store) surveyPack(from string) (keys []string, next string, err error) {
	all, err := s.pack.db.NewIter(&pebble.IterOptions{LowerBound: []byte(max(from, pastRows))})
	if err != nil {
		return nil, "", packError("survey", err)
	}
	for more := all.First(); more && next == ""; more = all.Next() {
		key := string(all.Key())
		if len(keys) >= surveyKeys {
			next = packCursor + key
			continue
		}
		// If Loose fails, the key is returned anyway, and the caller's read of it will report the error.
		loose, _ := s.Loose(key)
		if !loose {
			keys = append(keys, key)
		}
	}
	err = packError("survey", all.Close())
	// The marks come last, so that damage among them keeps no key from being surveyed.
	if err == nil && next == "" {
		err = s.verifyMarks()
	}
	return keys, next, err
}
