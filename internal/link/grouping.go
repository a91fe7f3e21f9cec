package link

// Grouping says what the links of a report are grouped by.
type Grouping string

// These are the groupings.
const (
	ByLink        Grouping = "link"
	ByTag         Grouping = "tag"
	ByOwner       Grouping = "owner"
	ByDomain      Grouping = "domain"
	ByUTMSource   Grouping = "utm_source"
	ByUTMMedium   Grouping = "utm_medium"
	ByUTMCampaign Grouping = "utm_campaign"
)

// OfKey returns the name of the group that a link is in by its stored key. ok is false if the grouping goes by facets.
func (g Grouping) OfKey(stored string) (name string, ok bool) {
	if g == ByDomain {
		_, label := Split(stored)
		return label, true
	}
	return stored, g == ByLink
}

// OfFacets returns the names of the groups that a link is in by its facets.
func (g Grouping) OfFacets(facets Facets) []string {
	var name string
	switch g {
	case ByTag:
		return facets.Tags
	case ByOwner:
		name = facets.Owner
	case ByUTMSource:
		name = facets.UTM.Source
	case ByUTMMedium:
		name = facets.UTM.Medium
	case ByUTMCampaign:
		name = facets.UTM.Campaign
	}
	if name == "" {
		return nil
	}
	return []string{name}
}

// ID returns the form in which the names of groups are compared. Text that people type is folded.
func (g Grouping) ID(name string) string {
	if g == ByLink || g == ByOwner || g == ByDomain {
		return name
	}
	return FoldTag(name)
}
