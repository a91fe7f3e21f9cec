package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// openStore takes every row, so that the outcomes show what was read. cmd/shortring tests against a real store.
type openStore struct {
	domains []string
	links   []api.LinkData
}

func (s *openStore) Import(_ context.Context, links []api.LinkData, _ api.ImportMode) (answer api.ImportResults, _ error) {
	for range links {
		answer.Results = append(answer.Results, api.ImportResult{Outcome: api.ImportCreated})
	}
	return answer, nil
}

func (s *openStore) Domains(context.Context) (list api.List[api.Domain], _ error) {
	list.Items = []api.Domain{{Name: defaultDomain, Default: true, BaseURL: "https://ours.example"}}
	for _, name := range s.domains {
		list.Items = append(list.Items, api.Domain{Name: name, Hosts: []string{name}})
	}
	return list, nil
}

func (*openStore) EditDomain(context.Context, string, api.DomainFields) (api.Domain, error) {
	return api.Domain{}, nil
}

func (s *openStore) Export(context.Context, api.ExportQuery) (api.ExportPage, error) {
	return api.ExportPage{Items: s.links}, nil
}

// branded has the two hosts of the samples.
var branded = &openStore{domains: []string{"s.example.com", "go.example.org"}}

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

// wantDoubt checks that an import stops before any row, and names the line, the cause and the flag.
func wantDoubt(tb testing.TB, file string, options Options, line int, cause, flag string) {
	tb.Helper()
	outcomes, _, err := importInto(tb, branded, file, options)
	doubt, found := errors.AsType[*Ambiguity](err)
	if !found || doubt.Line != line || !strings.Contains(doubt.Cause, cause) || !strings.Contains(err.Error(), "--"+flag+" ") || len(outcomes) > 0 {
		tb.Errorf("got %d outcomes and %v\nwant none, and line %d, %q and --%s", len(outcomes), err, line, cause, flag)
	}
}

// spell gives outcomes as text that two files with the same links share.
func spell(tb testing.TB, outcomes []Outcome) string {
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
