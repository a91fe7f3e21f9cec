package link

import (
	"slices"
	"strings"
	"unicode"
)

// utmPrefix begins the name of each parameter of a campaign in a URL.
const utmPrefix = "utm_"

// Facets are what reports pick and group a link by, besides its key. Many links have the same facets.
type Facets struct {
	Owner string
	Tags  []string
	UTM   UTM
}

// Facets returns the link's facets. They leave out the UTM term and content, which often differ for every link.
func (r Record) Facets() Facets {
	campaign := r.Campaign()
	return Facets{Owner: r.Owner, Tags: r.Tags, UTM: UTM{Source: campaign.Source, Medium: campaign.Medium, Campaign: campaign.Campaign}}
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
