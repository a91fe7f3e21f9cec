package meta

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// maxScannedIndexes limits how many indexes a scan reads together. The reader checks any further condition.
const maxScannedIndexes = 6

// indexesOf returns indexes that each hold every link that matches the filter, with the smallest likely first.
func indexesOf(filter link.Filter) (names []indexName) {
	switch filter.State {
	case link.Deleted:
		return []indexName{indexOf(deleted, "")}
	case link.Erased:
		return []indexName{indexOf(erased, "")}
	}
	if filter.URL != "" {
		return []indexName{indexOf(byURL, filter.URL)}
	}
	if filter.Host != "" {
		names = append(names, indexOf(byHost, filter.Host))
	}
	if filter.Owner != "" {
		names = append(names, indexOf(byOwner, filter.Owner))
	}
	if len(filter.Domains) == 1 && filter.Domains[0] != link.DefaultDomain {
		names = append(names, indexOf(byDomain, filter.Domains[0]))
	}
	for _, tag := range filter.Tags {
		names = append(names, indexOf(byTag, link.FoldTag(tag)))
	}
	if len(names) == 0 {
		return []indexName{indexOf(everyLink, "")}
	}
	return names[:min(len(names), maxScannedIndexes)]
}

// Decides reports whether the links that Scan finds on the filter's domains all match the filter, unless two values
// have the same hash.
func Decides(filter link.Filter) bool {
	rest := filter
	rest.CreatedFrom = time.Time{}
	rest.CreatedBefore = time.Time{}
	rest.Domains = nil
	if filter.State == link.Deleted {
		rest.State = ""
		return rest.PicksAll()
	}
	rest.Host = ""
	rest.Owner = ""
	rest.Tags = nil
	return rest.PicksAll() && len(indexesOf(filter)) < maxScannedIndexes
}

// Scan goes through the links that may match the filter, until visit returns false. It goes from the newest to the
// oldest, or else backward. If after is not nil, it begins past that position.
//
// It reads the indexes of the filter's conditions together, and each skips ahead to where the last one stopped. visit
// is also called at each such stop, with inAll false, so that a long scan can be ended and taken up again there.
func (db *DB) Scan(filter link.Filter, after *link.Position, backward bool, visit func(at link.Position, inAll bool) bool) (err error) {
	from, before := timeRange(filter, after, backward)
	if from.Compare(before) <= 0 {
		return nil
	}
	var indexes []indexCursor
	for _, name := range indexesOf(filter) {
		bounds := pebble.IterOptions{LowerBound: name.appendKey(nil, from), UpperBound: name.appendKey(nil, before)}
		entries, err := db.pebble.NewIter(&bounds)
		if err != nil {
			return errors.Join(fmt.Errorf("read an index: %w", err), closeAll(indexes))
		}
		indexes = append(indexes, indexCursor{Iterator: entries, name: name, backward: backward})
	}
	leader := &indexes[0]
	for more := leader.first(); more; {
		at := positionIn(leader.Key())
		var lacking *indexCursor
		for i := 0; i < len(indexes) && lacking == nil; i++ {
			if other := &indexes[i]; other != leader && !other.seek(leader.Key()) {
				lacking = other
			}
		}
		more = visit(at, lacking == nil)
		if lacking == nil {
			more = more && leader.next()
		} else {
			leader = lacking
			more = more && leader.Valid()
		}
	}
	// An iterator that meets damage just stops early. Closing it returns the error.
	return closeAll(indexes)
}

// timeRange returns the oldest position that a scan may visit, and the position that is just too new for it.
func timeRange(filter link.Filter, after *link.Position, backward bool) (from, before link.Position) {
	from = link.Position{Created: math.MinInt64}
	before = link.Position{Created: math.MaxInt64}
	if !filter.CreatedFrom.IsZero() {
		from.Created = filter.CreatedFrom.UnixMicro()
	}
	if !filter.CreatedBefore.IsZero() {
		before.Created = filter.CreatedBefore.UnixMicro()
	}
	switch {
	case after == nil:
	case backward && after.Compare(from) <= 0:
		from = link.Position{Created: after.Created, Key: after.Key + "\x00"}
	case !backward && after.Compare(before) > 0:
		before = *after
	}
	return from, before
}

// indexCursor moves through one index in the direction of a scan.
type indexCursor struct {
	*pebble.Iterator
	name     indexName
	backward bool
	sought   []byte
}

func (c *indexCursor) first() bool {
	if c.backward {
		return c.First()
	}
	return c.Last()
}

func (c *indexCursor) next() bool {
	if c.backward {
		return c.Next()
	}
	return c.Prev()
}

// seek moves to the link of another index's entry, and reports whether this index has it. If not, the cursor stands on
// the next link that it does have.
func (c *indexCursor) seek(entry []byte) (found bool) {
	c.sought = append(append(c.sought[:0], c.name[:]...), entry[indexNameBytes:]...)
	if c.backward {
		return c.SeekGE(c.sought) && bytes.Equal(c.Key(), c.sought)
	}
	return c.SeekLT(append(c.sought, 0)) && bytes.Equal(c.Key(), c.sought)
}

func closeAll(indexes []indexCursor) (err error) {
	for _, index := range indexes {
		err = errors.Join(err, index.Close())
	}
	return err
}
