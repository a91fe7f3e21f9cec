package meta

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"shortring/internal/link"
)

// maxScannedConditions limits for how many conditions a scan reads the indexes. The reader checks any further ones.
const maxScannedConditions = 6

// condition holds indexes that together have every link which meets one condition of a filter.
type condition []indexName

// conditionsOf returns those of the filter's conditions that have indexes, with the narrowest likely first.
func conditionsOf(filter link.Filter) (conditions []condition) {
	switch filter.State {
	case link.Deleted:
		return []condition{{indexOf(deleted, "")}}
	case link.Erased:
		return []condition{{indexOf(erased, "")}}
	case link.Pointer:
		return []condition{{indexOf(pointers, "")}}
	}
	if filter.URL != "" {
		return []condition{{indexOf(byURL, filter.URL)}}
	}
	if filter.Host != "" {
		conditions = append(conditions, condition{indexOf(byHost, filter.Host)})
	}
	if filter.Owner != "" && !filter.Within.AreOnly(filter.Owner) {
		conditions = append(conditions, condition{indexOf(byOwner, filter.Owner), indexOf(byOwnerInTeam, filter.Owner)})
	}
	if filter.Team != "" {
		conditions = append(conditions, condition{indexOf(byTeam, filter.Team)})
	}
	if filter.Within != nil {
		conditions = append(conditions, heldBy(filter.Within))
	}
	if len(filter.Domains) == 1 && filter.Domains[0] != link.DefaultDomain {
		conditions = append(conditions, condition{indexOf(byDomain, filter.Domains[0])})
	}
	for _, tag := range filter.Tags {
		conditions = append(conditions, condition{indexOf(byTag, link.FoldTag(tag))})
	}
	if len(conditions) == 0 {
		return []condition{{indexOf(teamless, ""), indexOf(inTeams, "")}}
	}
	return conditions[:min(len(conditions), maxScannedConditions)]
}

// heldBy returns the indexes of the links of some holders. Two teams with the same hash share an index.
func heldBy(holders *link.Holders) (names condition) {
	if holders.User != "" {
		names = append(names, indexOf(byOwner, holders.User))
	}
	for _, team := range holders.Teams {
		names = append(names, indexOf(byTeam, team))
	}
	slices.SortFunc(names, func(a, b indexName) int { return bytes.Compare(b[:], a[:]) })
	return slices.Compact(names)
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
	rest.Team = ""
	rest.Within = nil
	rest.Tags = nil
	return rest.PicksAll() && len(conditionsOf(filter)) < maxScannedConditions
}

// Scan goes through the links that may match the filter, until visit returns false. It goes from the newest to the
// oldest, or else backward. If after is not nil, it begins past that position.
//
// It reads the indexes of the filter's conditions together, and each skips ahead to where the last one stopped. visit
// is also called at each such stop, with inAll false, so that a long scan can be ended and taken up again there.
func (db *DB) Scan(filter link.Filter, after *link.Position, backward bool, visit Visitor) error {
	return db.scan(conditionsOf(filter), spanOf(filter, after, backward), visit)
}

// Visitor is given each position at which a scan stops, and returns false to end the scan.
type Visitor func(at link.Position, inAll bool) bool

// ScanInAnyOrder is Scan for a caller who only counts. It reads the indexes of a single condition one after another,
// which is far quicker than merging them if they are many.
func (db *DB) ScanInAnyOrder(filter link.Filter, visit Visitor) (err error) {
	conditions, within := conditionsOf(filter), spanOf(filter, nil, false)
	if len(conditions) > 1 {
		return db.scan(conditions, within, visit)
	}
	cursor, err := db.newUnionCursor(nil, within)
	if err != nil {
		return fmt.Errorf("read an index: %w", err)
	}
	for _, name := range conditions[0] {
		for cursor.refill(&run{name: name, nextRead: maxReadAhead}, within); cursor.valid(); cursor.next() {
			if !visit(cursor.position(), true) {
				return cursor.close()
			}
		}
	}
	return cursor.close()
}

func (db *DB) scan(conditions []condition, within span, visit Visitor) error {
	var cursors []*unionCursor
	for _, names := range conditions {
		cursor, err := db.newUnionCursor(names, within)
		if err != nil {
			return errors.Join(fmt.Errorf("read an index: %w", err), closeAll(cursors))
		}
		cursors = append(cursors, cursor)
	}
	for leader := cursors[0]; leader.valid(); {
		at := leader.position()
		lacking := slices.IndexFunc(cursors, func(other *unionCursor) bool { return !other.seek(at) })
		if !visit(at, lacking < 0) {
			break
		}
		if lacking < 0 {
			leader.next()
		} else {
			leader = cursors[lacking]
		}
	}
	return closeAll(cursors)
}

// spanOf returns the part of the indexes that a scan must cover.
func spanOf(filter link.Filter, after *link.Position, backward bool) span {
	within := span{from: link.Position{Created: math.MinInt64}, before: link.Position{Created: math.MaxInt64}, backward: backward}
	if !filter.CreatedFrom.IsZero() {
		within.from.Created = filter.CreatedFrom.UnixMicro()
	}
	if !filter.CreatedBefore.IsZero() {
		within.before.Created = filter.CreatedBefore.UnixMicro()
	}
	if after != nil && (backward && after.Compare(within.from) <= 0 || !backward && after.Compare(within.before) > 0) {
		return within.past(*after)
	}
	return within
}

func closeAll(cursors []*unionCursor) (err error) {
	for _, cursor := range cursors {
		err = errors.Join(err, cursor.close())
	}
	return err
}
