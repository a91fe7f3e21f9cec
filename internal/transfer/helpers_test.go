package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// acceptingStore accepts every row, so that the outcomes show exactly what was read. The tests of cmd/shortring use a
// real store.
type acceptingStore struct {
	domains []string
	links   []api.LinkData
}

func (s *acceptingStore) Import(_ context.Context, links []api.LinkData, _ api.ImportMode) (answer api.ImportResults, _ error) {
	for range links {
		answer.Results = append(answer.Results, api.ImportResult{Outcome: api.ImportCreated})
	}
	return answer, nil
}

func (s *acceptingStore) Domains(context.Context) (list api.List[api.Domain], _ error) {
	list.Items = []api.Domain{{Name: defaultDomain, Default: true, BaseURL: "https://ours.example"}}
	for _, name := range s.domains {
		list.Items = append(list.Items, api.Domain{Name: name, Hosts: []string{name}})
	}
	return list, nil
}

func (*acceptingStore) EditDomain(context.Context, string, api.DomainFields) (api.Domain, error) {
	return api.Domain{}, nil
}

func (s *acceptingStore) Export(context.Context, api.ExportQuery) (api.ExportPage, error) {
	return api.ExportPage{Items: s.links}, nil
}

// branded is a store that serves the two hosts which the sample files use.
var branded = &acceptingStore{domains: []string{"s.example.com", "go.example.org"}}

func importInto(tb testing.TB, store Store, file string, options Options) (outcomes []Outcome, summary Summary, err error) {
	tb.Helper()
	summary, err = Import(tb.Context(), store, strings.NewReader(file), options, func(o Outcome) error {
		outcomes = append(outcomes, o)
		return nil
	})
	return outcomes, summary, err
}

func mustImport(tb testing.TB, file string, options Options) []Outcome {
	tb.Helper()
	outcomes, _, err := importInto(tb, branded, file, options)
	testkit.Must(tb, err)
	return outcomes
}

// wantAmbiguity checks that an import stops before any row, with an Ambiguity that has the given line, cause and flag.
func wantAmbiguity(tb testing.TB, file string, options Options, line int, cause, flag string) {
	tb.Helper()
	outcomes, _, err := importInto(tb, branded, file, options)
	ambiguity, found := errors.AsType[*Ambiguity](err)
	if !found || ambiguity.Line != line || !strings.Contains(ambiguity.Cause, cause) ||
		!strings.Contains(err.Error(), "--"+flag+" ") || len(outcomes) > 0 {
		tb.Errorf("got %d outcomes and %v\nwant none, and line %d, %q and --%s", len(outcomes), err, line, cause, flag)
	}
}

// formatOutcomes returns outcomes as text without their line numbers, so that two files with the same links give the
// same text.
func formatOutcomes(tb testing.TB, outcomes []Outcome) string {
	tb.Helper()
	var text strings.Builder
	for _, o := range outcomes {
		o.Line = 0
		testkit.Must(tb, json.NewEncoder(&text).Encode(o))
	}
	return text.String()
}

func zone(tb testing.TB, name string) *time.Location {
	tb.Helper()
	location, err := time.LoadLocation(name)
	testkit.Must(tb, err)
	return location
}

// behaviorOf returns a line for each outcome, with the link's key and destination, and whatever else changes what a
// visitor gets. A link with no key is shown as "?", and a destination on example.com as its path.
func behaviorOf(outcomes []Outcome) string {
	var lines []string
	for _, o := range outcomes {
		l := o.Link
		words := []string{cmp.Or(l.Key, "?"), strings.TrimPrefix(l.LongURL, "https://example.com/")}
		add := func(applies bool, word string) {
			if applies {
				words = append(words, word)
			}
		}
		add(l.State != "", l.State)
		add(l.PasswordProtected, "protected")
		add(!l.ExpiresAt.IsZero(), "until "+l.ExpiresAt.UTC().Format(time.DateOnly))
		add(l.RedirectCode != 0, strconv.Itoa(l.RedirectCode))
		add(l.ForwardPath, "+path")
		add(l.Template, "template")
		add(l.BareURL != "", "bare="+strings.TrimPrefix(l.BareURL, "https://example.com"))
		add(l.ForwardQuery, "+query")
		add(l.UTM.Campaign != "", "campaign="+l.UTM.Campaign)
		for _, rule := range l.Rules {
			add(true, rule.Device+rule.Country+">"+strings.TrimPrefix(rule.URL, "https://example.com/"))
		}
		if o.Outcome == api.ImportRejected {
			words = []string{"rejected"}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "\n")
}
