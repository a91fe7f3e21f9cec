package link

import "bytes"

// Grouping says what the links of a report are grouped by.
type Grouping string

// These are the groupings.
const (
	ByLink        Grouping = "link"
	ByTag         Grouping = "tag"
	ByOwner       Grouping = "owner"
	ByTeam        Grouping = "team"
	ByDomain      Grouping = "domain"
	ByUTMSource   Grouping = "utm_source"
	ByUTMMedium   Grouping = "utm_medium"
	ByUTMCampaign Grouping = "utm_campaign"
)

// GoesByKey reports whether a link's stored key tells its group. Otherwise its facets of the same kind do.
func (g Grouping) GoesByKey() bool {
	return g == ByLink || g == ByDomain
}

// OfKey returns the id of the group that a link is in, for a grouping that goes by the key.
func (g Grouping) OfKey(stored []byte) []byte {
	if g == ByLink {
		return stored
	}
	_, label, _ := bytes.Cut(stored, []byte("="))
	return label
}

// ID returns the form in which the names of groups are compared. Text that people type is folded.
func (g Grouping) ID(name string) string {
	if g == ByLink || g == ByOwner || g == ByTeam || g == ByDomain {
		return name
	}
	return FoldTag(name)
}
