package api

import (
	"net/url"
	"slices"
)

// LinkFilter picks the links of a list or of a report. Every field that is set must match. The fields are sent as query
// parameters.
type LinkFilter struct {
	// Text holds words, and phrases in quotes, which a link must all contain.
	Text string
	// Tags holds tags that a link must all have.
	Tags  []string
	Owner string
	Team  string
	Host  string
	// State is active, expired, disabled or deleted. If it is empty, the filter picks all links that are not deleted.
	State string
	// CreatedFrom and CreatedTo are times or dates. A date includes its whole day, in the query's time zone.
	CreatedFrom, CreatedTo                                 string
	UTMSource, UTMMedium, UTMCampaign, UTMTerm, UTMContent string
}

// TagParameter is the only parameter of a filter that may be given more than once.
const TagParameter = "tag"

// filterField is a field of a filter that has one value, with the name of its parameter.
type filterField struct {
	parameter string
	value     *string
}

func (f *LinkFilter) fields() []filterField {
	return []filterField{
		{"q", &f.Text}, {"owner", &f.Owner}, {"team", &f.Team}, {"host", &f.Host}, {"state", &f.State},
		{"created_from", &f.CreatedFrom}, {"created_to", &f.CreatedTo},
		{"utm_source", &f.UTMSource}, {"utm_medium", &f.UTMMedium}, {"utm_campaign", &f.UTMCampaign},
		{"utm_term", &f.UTMTerm}, {"utm_content", &f.UTMContent},
	}
}

// FilterParameters returns the names of a filter's query parameters.
func FilterParameters() []string {
	names := []string{TagParameter}
	for _, field := range new(LinkFilter).fields() {
		names = append(names, field.parameter)
	}
	return names
}

// FilterIn returns the filter that some query parameters describe. It ignores all other parameters.
func FilterIn(values url.Values) (filter LinkFilter) {
	filter.Tags = withoutEmpty(values[TagParameter])
	for _, field := range filter.fields() {
		*field.value = values.Get(field.parameter)
	}
	return filter
}

// Values returns the query parameters of the fields that are set.
func (f LinkFilter) Values() url.Values {
	values := url.Values{}
	for _, tag := range withoutEmpty(f.Tags) {
		values.Add(TagParameter, tag)
	}
	for _, field := range f.fields() {
		if *field.value != "" {
			values.Set(field.parameter, *field.value)
		}
	}
	return values
}

func withoutEmpty(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}
