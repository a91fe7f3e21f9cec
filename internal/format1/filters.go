package format1

import "shortring/internal/link"

// Knows reports whether a shard of format 1 can make a list by a filter. It would ignore any other condition, and so
// list links that do not match. It searches text in its own way, and counts an expired link as active.
func Knows(filter link.Filter) bool {
	return len(filter.Tags) <= 1 && !filter.Dated() && filter.ExpiredAt.IsZero() && filter.UTM == link.UTM{}
}

// KnowsInReports is like Knows for a report, in which such a shard looks only at a tag, an owner and the domains.
func KnowsInReports(filter link.Filter) bool {
	return Knows(filter) && filter.NeedsOnlyFacets()
}
