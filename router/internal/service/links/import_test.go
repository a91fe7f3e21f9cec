package links

import (
	"fmt"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
)

func TestRowsWithNoKeyFindTheirLinksWhicheverPrefixesAreOpen(t *testing.T) {
	store := shardtest.Start(t)
	rows := make([]Row, 20)
	for i := range rows {
		rows[i].Link.LongURL = fmt.Sprint("https://example.com/", i)
	}
	run := func(a, b cluster.PrefixState, mode api.ImportMode) []api.ImportResult {
		service, caller := newTestService(t, store, a, b)
		results, err := Importer{service}.Import(t.Context(), caller, rows, mode)
		testkit.Must(t, err)
		return results.Results
	}
	first := run(cluster.Open, cluster.Open, api.ImportMode{})
	for _, states := range [][2]cluster.PrefixState{
		{cluster.Open, cluster.Open}, {cluster.Sealed, cluster.Open}, {cluster.Open, cluster.Sealed},
	} {
		for _, mode := range []api.ImportMode{{DryRun: true}, {}} {
			for i, again := range run(states[0], states[1], mode) {
				testkit.Equal(t, "the first outcome", first[i].Outcome, api.ImportCreated)
				testkit.Equal(t, fmt.Sprint("a repeat with ", states), again,
					api.ImportResult{Outcome: api.ImportUnchanged, ShortURL: first[i].ShortURL})
			}
		}
	}

	// A prefix that does not answer may hold a row's link, so that row must fail and not make a second link.
	service, caller := newTestService(t, prefixDown{Records: store, prefix: 'b'}, cluster.Open, cluster.Sealed)
	results, err := Importer{service}.Import(t.Context(), caller, rows, api.ImportMode{})
	testkit.Must(t, err)
	for i, result := range results.Results {
		testkit.Equal(t, "failed for "+first[i].ShortURL, result.Error != nil, first[i].ShortURL[1] == 'b')
	}
}
