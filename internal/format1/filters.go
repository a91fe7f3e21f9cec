package format1

import "shortring/internal/link"

// Knows reports whether a shard of format 1 can make a list by a filter. It would ignore any other condition, and so
// list links that do not match. It searches text in its own way, and counts an expired link as active.
func Knows(filter link.Filter) bool {
	// No link has a team while the cluster has format 1, so a user holds exactly the links that they own.
	knowsHolders := filter.Team == "" && (filter.Within == nil || filter.Within.AreOnly(filter.Owner))
	return knowsHolders && len(filter.Tags) <= 1 && !filter.Dated() && filter.ExpiredAt.IsZero() && filter.UTM == link.UTM{}
}

// KnowsInReports is like Knows for a report, in which such a shard looks only at a tag, an owner and the domains.
func KnowsInReports(filter link.Filter) bool {
	return Knows(filter) && filter.NeedsOnlyFacets()
}
