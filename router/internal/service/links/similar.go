package links

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// maxMatches limits the links that a KeyFinder returns.
	maxMatches = 10
	// candidatesPerList limits the links that each of its lists reads.
	candidatesPerList = 200
	// startRunes is the length of the start by which similar keys are listed. A mistake within that start is found by
	// reading each key that would mend it.
	startRunes = 2
)

// KeyFinder finds links by a key that is mistyped or unfinished. It returns only live links that the caller may read,
// and never another user's unguessable key.
//
// Its work is bounded, because it asks for one step of each of a few lists and follows none of them further. So on a
// very large domain it may miss a match.
type KeyFinder struct {
	Links *Service
}

// Similar returns the links on the call's domain that the caller may have meant by a key, the likeliest first.
func (f KeyFinder) Similar(ctx context.Context, caller Caller, typed string) (api.SimilarLinks, error) {
	search, err := f.begin(caller, typed)
	if err != nil || search.key == "" {
		return api.SimilarLinks{Items: []api.Link{}}, err
	}
	runes := []rune(search.key)
	start := search.start()
	// A longer start finds the key among more than candidatesPerList others with the same short one.
	filters := search.byStarts(start, capitalized(start), string(runes[:len(runes)/2]))
	// The newest links are compared whatever their start, and on a small domain these are all its links.
	filters = append(filters, search.filter)
	byText := search.filter
	byText.Text = strings.Join(strings.FieldsFunc(search.key, isNoWord), " ")
	if byText.Text != "" {
		filters = append(filters, byText)
	}
	// What follows a slash may be a path for a template, so the part before it may be the key that was meant.
	first, _, hasPath := strings.Cut(search.key, "/")
	keys := append(link.Respellings(search.key, startRunes), search.parents()...)
	if hasPath {
		keys = append(keys, link.Respellings(first, startRunes)...)
	}
	// The lists come second, because they also follow the pointers that these reads find.
	readErr := search.read(ctx, keys)
	err = cmp.Or(readErr, search.list(ctx, filters))
	textMatcher := byText.Matcher()
	found := search.best(func(key string, record *link.Record) (int, bool) {
		if distance, near := link.KeyDistance(search.key, key); near {
			return distance, true
		}
		if distance, near := link.KeyDistance(first, key); hasPath && near && distance < link.FarthestKey {
			return link.FarthestKey, true
		}
		return link.FarthestKey + 1, byText.Text != "" && textMatcher.Matches(record)
	})
	items := make([]*api.Link, len(found))
	for i := range found {
		items[i] = &found[i]
	}
	f.Links.addClicks(ctx, items...)
	return api.SimilarLinks{Items: found}, err
}

// Completion is a key that begins with the typed text, and its link. The key may be one of the link's further keys.
type Completion struct {
	Key  string
	Link api.Link
}

// Complete returns the keys on the call's domain that begin with the typed text in any case, one for each link. Clicks
// are not read.
func (f KeyFinder) Complete(ctx context.Context, caller Caller, typed string) ([]Completion, error) {
	search, err := f.begin(caller, typed)
	if err != nil || search.key == "" {
		return nil, err
	}
	err = search.list(ctx, search.byStarts(search.key, capitalized(search.key), capitalized(search.start()), search.typed, link.Loose(search.key)))
	completes := func(key string) bool {
		if caller.hasLooseAliases(link.Stored(key, search.label)) {
			return strings.HasPrefix(link.Loose(key), link.Loose(search.key))
		}
		return strings.HasPrefix(lowerCase(key), search.key)
	}
	var completions []Completion
	for _, found := range search.best(func(key string, _ *link.Record) (int, bool) { return 0, completes(key) }) {
		keys := append([]string{found.Key}, found.FurtherKeys...)
		completions = append(completions, Completion{Key: keys[max(0, slices.IndexFunc(keys, completes))], Link: found})
	}
	return completions, err
}

// keySearch collects the candidates of one call of a KeyFinder.
type keySearch struct {
	service *Service
	caller  Caller
	// typed is the text in the normal form of keys, and key is that in lower case. Both are empty if it is too long.
	typed, key string
	label      string
	// filter picks the live links of the domain that the caller may see.
	filter link.Filter
	found  map[string]link.Record
	// targets holds the keys of the links that pointers name, and that have not been read yet.
	targets []string
}

func (f KeyFinder) begin(caller Caller, typed string) (*keySearch, error) {
	domain, err := caller.domain()
	if err != nil {
		return nil, err
	}
	s := &keySearch{service: f.Links, caller: caller, label: domain.Label, found: map[string]link.Record{}}
	s.filter, err = f.Links.Filter(caller, access.ReadLink, api.LinkFilter{State: string(link.Active)})
	s.filter.Domains = []string{domain.Label}
	if len(typed) <= link.MaxKeyBytes {
		typed = strings.ToValidUTF8(caller.KeyOn(domain, typed), "")
		s.typed = string(link.NFC([]byte(strings.TrimPrefix(link.TrimKey(typed), "/"))))
		s.key = lowerCase(s.typed)
	}
	return s, err
}

func (s *keySearch) start() string {
	runes := []rune(s.key)
	return string(runes[:min(startRunes, len(runes))])
}

// byStarts returns the filters of the links and of the pointers with each different start.
// It leaves out those that no key can have.
func (s *keySearch) byStarts(starts ...string) (filters []link.Filter) {
	slices.Sort(starts)
	for _, start := range slices.Compact(starts) {
		if start != "" && !strings.Contains(start, "=") {
			filter := s.filter
			filter.KeyStart = start
			// A pointer has no owner, so all are listed. What they lead to is checked like any other candidate.
			filters = append(filters, filter, link.Filter{KeyStart: start, Domains: filter.Domains, State: link.Pointer})
		}
	}
	return filters
}

// parents returns the keys that the typed one is under, such as "docs" for "docs/install".
func (s *keySearch) parents() (keys []string) {
	for i, r := range s.key {
		if r == '/' && len(keys) < link.MaxSegments {
			keys = append(keys, s.key[:i])
		}
	}
	return keys
}

// list collects the first page of each filter. The queries have no job, so a shard stops each after one step.
func (s *keySearch) list(ctx context.Context, filters []link.Filter) error {
	pages := make([]wire.Page, len(filters))
	errs := make([]error, len(filters))
	var lists sync.WaitGroup
	for i, filter := range filters {
		lists.Go(func() {
			pages[i], errs[i] = s.service.store.List(ctx, wire.Query{Filter: filter, Limit: candidatesPerList})
		})
	}
	lists.Wait()
	for _, page := range pages {
		for _, listed := range page.Records {
			s.collect(listed.Record)
		}
	}
	return cmp.Or(append(errs, s.followPointers(ctx))...)
}

// read collects the links that have these keys.
func (s *keySearch) read(ctx context.Context, keys []string) (err error) {
	var stored []string
	for _, key := range keys {
		if link.CheckKeyOn(key, s.label) == nil {
			stored = append(stored, link.Stored(key, s.label))
		}
	}
	for part := range slices.Chunk(stored, keysPerRead) {
		for _, answer := range wire.GetAll(ctx, s.service.store, part) {
			if answer.Err == nil {
				s.collect(answer.Record)
			} else if !errors.Is(answer.Err, wire.ErrAbsent) {
				err = answer.Err
			}
		}
	}
	return err
}

// followPointers collects the links that the pointers which have been met name.
func (s *keySearch) followPointers(ctx context.Context) error {
	targets := slices.Compact(slices.Sorted(slices.Values(s.targets)))
	s.targets = nil
	return s.read(ctx, targets)
}

// collect keeps a link as a candidate, if it may be offered to the caller.
func (s *keySearch) collect(record link.Record) {
	if record.State == link.Pointer {
		s.targets = append(s.targets, record.PointsTo)
	}
	isOthersSecret := record.Options.Unguessable && record.Owner != s.caller.User.ID
	if record.Live(s.service.clock()) && !isOthersSecret && s.caller.may(access.ReadLink, access.Link(&record)) {
		s.found[record.Key] = record
	}
}

// best returns the candidates that rank accepts, by rising rank, and then by the length and the spelling of their keys.
func (s *keySearch) best(rank func(key string, record *link.Record) (int, bool)) []api.Link {
	ranks := map[string]int{}
	for stored, record := range s.found {
		own, _ := link.Split(stored)
		for _, key := range append([]string{own}, record.FurtherKeys...) {
			best, ranked := ranks[stored]
			if place, accepted := rank(key, &record); accepted && (!ranked || place < best) {
				ranks[stored] = place
			}
		}
	}
	keys := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	shown := make([]api.Link, min(len(keys), maxMatches))
	for i := range shown {
		shown[i] = s.service.show(s.caller, s.found[keys[i]])
	}
	return shown
}

func lowerCase(key string) string {
	return string(link.AppendLower(nil, []byte(key)))
}

// capitalized returns text, which must not be empty, with a capital as its first letter.
func capitalized(text string) string {
	runes := []rune(text)
	runes[0] = unicode.ToUpper(runes[0])
	return string(runes)
}

func isNoWord(r rune) bool {
	return !unicode.In(r, unicode.L, unicode.M, unicode.N)
}
