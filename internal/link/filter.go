package link

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Filter picks links. Every field that is set must match.
type Filter struct {
	Owner string `json:"owner,omitempty"`
	// Team is the id of the link's team.
	Team string `json:"team,omitempty"`
	// Within, unless it is nil, names those of whom one must hold the link.
	Within *Holders `json:"within,omitempty"`
	// Tags holds tags that the link must all have.
	Tags []string `json:"tags,omitempty"`
	// URL must equal the link's main destination, byte for byte.
	URL string `json:"url,omitempty"`
	// Host must be the host of one of the link's destinations, as SameHost spells it.
	Host string `json:"host,omitempty"`
	// Domains holds labels of domains. The link must be on one of them.
	Domains []string `json:"domains,omitempty"`
	// Text holds words, and phrases in quotes. Each must be part of some text of the link, as FoldText compares them.
	Text string `json:"text,omitempty"`
	// KeyStart must be the start of the key. A list may miss a matching key that is not in lower case.
	KeyStart string `json:"key_start,omitempty"`
	// State must be the link's state. If it is empty, the filter picks active and disabled links.
	State State `json:"state,omitempty"`
	// ExpiredAt is a time at which the link must be expired, and UnexpiredAt one at which it must not be.
	ExpiredAt   time.Time `json:"expired_at,omitzero"`
	UnexpiredAt time.Time `json:"unexpired_at,omitzero"`
	// The link must have been created at or after CreatedFrom, and before CreatedBefore.
	CreatedFrom   time.Time `json:"created_from,omitzero"`
	CreatedBefore time.Time `json:"created_before,omitzero"`
	// UTM holds values that the link's campaign must have, as FoldTag compares them.
	UTM UTM `json:"utm,omitzero"`
}

// maxFacetTags leaves each of a filter's facets a bit in a FacetSet.
const maxFacetTags = 56

// filterFields is a Filter without its methods for JSON.
type filterFields Filter

// sentFilter is a filter as nodes send it. A node of format 1 knows only one tag, and by another name.
type sentFilter struct {
	filterFields
	FirstTag string `json:"tag,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (f Filter) MarshalJSON() ([]byte, error) {
	sent := sentFilter{filterFields: filterFields(f)}
	if len(f.Tags) > 0 {
		sent.FirstTag = f.Tags[0]
		sent.Tags = f.Tags[1:]
	}
	return json.Marshal(sent)
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Filter) UnmarshalJSON(data []byte) error {
	var sent sentFilter
	err := json.Unmarshal(data, &sent)
	*f = Filter(sent.filterFields)
	if sent.FirstTag != "" {
		f.Tags = slices.Insert(f.Tags, 0, sent.FirstTag)
	}
	return err
}

// Matches reports whether the filter picks the record. For many records, a Matcher is quicker.
func (f Filter) Matches(r Record) bool {
	return f.Matcher().Matches(&r)
}

// OnDomain reports whether a stored key is on one of the filter's domains.
func (f Filter) OnDomain(stored string) bool {
	_, label := Split(stored)
	return len(f.Domains) == 0 || slices.Contains(f.Domains, label)
}

// Indexed reports whether the filter names an owner, a team, holders, a tag, a URL or a host. A shard has an index
// for each of these, and none can be told from a link's key.
func (f Filter) Indexed() bool {
	return f.Owner != "" || f.Team != "" || f.Within != nil || len(f.Tags) > 0 || f.URL != "" || f.Host != ""
}

// Dated reports whether the filter limits the time of creation.
func (f Filter) Dated() bool {
	return !f.CreatedFrom.IsZero() || !f.CreatedBefore.IsZero()
}

// PicksAll reports whether the filter picks every link that is neither deleted nor erased.
func (f Filter) PicksAll() bool {
	return f.NeedsOnlyFacets() && !f.Indexed() && len(f.Domains) == 0 && f.UTM == UTM{}
}

// NeedsOnlyFacets reports whether a link's key and its facets are enough to tell if the filter picks it.
func (f Filter) NeedsOnlyFacets() bool {
	return f.URL == "" && f.Host == "" && f.Text == "" && f.KeyStart == "" && f.State == "" && !f.Dated() &&
		f.ExpiredAt.IsZero() && f.UnexpiredAt.IsZero() && f.UTM.Term == "" && f.UTM.Content == "" && len(f.Tags) <= maxFacetTags
}

// Matcher tests records against a filter, whose text it has folded once. It is not safe for concurrent use.
type Matcher struct {
	// filter has its tags and its UTM values folded.
	filter Filter
	facets []Facet
	terms  []string
	sieve  sieve
}

// Matcher returns a matcher for the filter.
func (f Filter) Matcher() *Matcher {
	f.Tags = slices.Clone(f.Tags)
	for i, tag := range f.Tags {
		f.Tags[i] = FoldTag(tag)
	}
	for _, value := range f.UTM.fields() {
		*value = FoldTag(*value)
	}
	m := &Matcher{filter: f, facets: appendFacets(nil, f.Owner, f.Team, f.UTM, f.Tags), terms: searchTerms(f.Text)}
	m.sieve = newSieve(f, m.terms)
	return m
}

// Matches reports whether the filter picks the record.
func (m *Matcher) Matches(r *Record) bool {
	f := &m.filter
	switch {
	case f.State == "" && !r.Listed(),
		f.State != "" && f.State != r.State,
		!f.ExpiredAt.IsZero() && !r.Expired(f.ExpiredAt),
		!f.UnexpiredAt.IsZero() && r.Expired(f.UnexpiredAt),
		!f.CreatedFrom.IsZero() && r.Created.Before(f.CreatedFrom),
		!f.CreatedBefore.IsZero() && !r.Created.Before(f.CreatedBefore),
		f.Owner != "" && f.Owner != r.Owner,
		f.Team != "" && f.Team != r.Team,
		f.Within != nil && !f.Within.Hold(r),
		f.URL != "" && f.URL != r.URL,
		f.Host != "" && !slices.Contains(r.Hosts(), f.Host),
		!f.OnDomain(r.Key),
		!strings.HasPrefix(r.Key, f.KeyStart),
		slices.ContainsFunc(f.Tags, func(tag string) bool { return !hasTag(r.Tags, tag) }):
		return false
	}
	if f.UTM == (UTM{}) && len(m.terms) == 0 {
		return true
	}
	campaign := r.Campaign()
	values := campaign.fields()
	for i, wanted := range f.UTM.fields() {
		if *wanted != "" && *wanted != FoldTag(*values[i]) {
			return false
		}
	}
	return hasTerms(r, campaign, m.terms)
}

// FacetSet says what a link's facets mean to a filter. Its low bits each stand for a facet that the filter asks for.
type FacetSet uint64

// These bits of a FacetSet tell whether one of the filter's holders holds the link.
const (
	inOtherTeam FacetSet = 1 << (63 - iota)
	inHoldingTeam
	ofHoldingUser
)

// AsksForFacets reports whether the filter has any condition on a link's facets.
func (m *Matcher) AsksForFacets() bool {
	return len(m.facets) > 0 || m.filter.Within != nil
}

// FacetsMetBy returns what one of a link's facets means to the filter.
func (m *Matcher) FacetsMetBy(facet Facet) (met FacetSet) {
	for i, wanted := range m.facets {
		if wanted.Kind == facet.Kind && wanted.Value == facet.Kind.ID(facet.Value) {
			met |= 1 << i
		}
	}
	holders := m.filter.Within
	switch {
	case holders == nil:
	case facet.Kind == ByTeam && holders.hasTeam(facet.Value):
		met |= inHoldingTeam
	case facet.Kind == ByTeam:
		met |= inOtherTeam
	case facet.Kind == ByOwner && facet.Value == holders.User:
		met |= ofHoldingUser
	}
	return met
}

// AcceptsFacets reports whether the filter picks a link whose facets add up to a set. The filter must need only facets.
func (m *Matcher) AcceptsFacets(met FacetSet) bool {
	wanted := FacetSet(1)<<len(m.facets) - 1
	isHeld := m.filter.Within == nil || met&inHoldingTeam != 0 || met&(ofHoldingUser|inOtherTeam) == ofHoldingUser
	return met&wanted == wanted && isHeld
}

// MayMatch reports whether the filter may pick a link, by a look at its key and its stored bytes that is far quicker
// than decoding them. It is never false for a link that Matches.
func (m *Matcher) MayMatch(key, stored []byte) bool {
	return m.sieve.passes(key, stored)
}
