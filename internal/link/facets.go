package link

import (
	"slices"
	"strings"
	"unicode"
)

// utmPrefix begins the name of each parameter of a campaign in a URL.
const utmPrefix = "utm_"

// Facet is one thing that reports pick and group a link by, besides its key: its owner, its team, one of its tags, or
// its UTM source, medium or campaign.
//
// The UTM term and content are no facets, since they often differ for every link.
type Facet struct {
	Kind  Grouping
	Value string
}

// AppendFacets appends the link's facets. A UTM value that looks empty is left out, since no filter can ask for it.
func (r *Record) AppendFacets(facets []Facet) []Facet {
	return appendFacets(facets, r.Owner, r.Team, r.Campaign(), r.Tags)
}

func appendFacets(facets []Facet, owner, team string, campaign UTM, tags []string) []Facet {
	for _, facet := range [...]Facet{
		{ByOwner, owner}, {ByTeam, team},
		{ByUTMSource, campaign.Source}, {ByUTMMedium, campaign.Medium}, {ByUTMCampaign, campaign.Campaign},
	} {
		if !looksEmpty(facet.Value) {
			facets = append(facets, facet)
		}
	}
	for _, tag := range tags {
		facets = append(facets, Facet{ByTag, tag})
	}
	return facets
}

// Campaign returns the UTM values with which a visit reaches the link's main destination. Each is that of the link's
// options, or else the first of its name in the destination's query.
func (r Record) Campaign() UTM {
	campaign := r.Options.UTM
	location, _ := cutBefore(r.URL, "#")
	_, query, _ := strings.Cut(location, "?")
	for pair := range strings.SplitSeq(query, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		if len(name) <= len(utmPrefix) || !strings.EqualFold(name[:len(utmPrefix)], utmPrefix) {
			continue
		}
		at := slices.Index(utmNames[:], strings.ToLower(name[len(utmPrefix):]))
		if at >= 0 && *campaign.fields()[at] == "" {
			*campaign.fields()[at] = unescapeUTM(escaped)
		}
	}
	return campaign
}

// unescapeUTM returns a value of a query as one line of valid text, no longer than a UTM value of the options may be.
func unescapeUTM(escaped string) string {
	value := AppendUnescaped(nil, []byte(strings.ReplaceAll(escaped, "+", " ")))
	text := strings.ToValidUTF8(string(value[:min(len(value), maxUTMBytes)]), "")
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}
