package state

import (
	"fmt"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestListsReadOnlyTheirOwnLinks(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	var records []link.Record
	for i := range 2 * freeMisses {
		records = append(records, newRecord(fmt.Sprint("k", i), 1))
	}
	rare := newRecord("a", 1) // the last of every list
	rare.URL = "https://RARE.example./x"
	rare.Owner = "u2"
	rare.Tags = []string{"rare"}
	s.create(append(records, rare)...)

	for _, filter := range []link.Filter{{Owner: "u2"}, {Tag: "rare"}, {Host: "rare.example"}} {
		testkit.Equal(t, fmt.Sprintf("records read for %+v", filter), s.indexEntries(filter), 1)
		testkit.Equal(t, "found", fmt.Sprint(s.listed(filter)), fmt.Sprint([]string{rare.URL}))
	}

	// A search must wait for the one that is running, and says how far it came.
	s.searchSlot <- struct{}{}
	page, err := s.view().List(t.Context(), wire.Query{Filter: link.Filter{Text: "rare"}, Limit: 1, Prefixes: "ak"})
	testkit.Must(t, err)
	testkit.Equal(t, "held up with a cursor", len(page.Records) == 0 && page.Next != nil, true)
	// So must a list that passes over the links of other prefixes.
	page, err = s.view().List(t.Context(), wire.Query{Limit: 1, Prefixes: "a"})
	testkit.Must(t, err)
	testkit.Equal(t, "held up among parked links", len(page.Records) == 0 && page.Next != nil, true)
	<-s.searchSlot
	testkit.Equal(t, "found", fmt.Sprint(s.listed(link.Filter{Text: "rare"})), fmt.Sprint([]string{rare.URL}))
}

func TestOnlyASearchIsCutShortOnABusyMachine(t *testing.T) {
	for _, list := range []struct {
		misses int
		spent  time.Duration
		goesOn bool
	}{
		{misses: freeMisses - 1, spent: searchTime, goesOn: true},
		{misses: freeMisses, spent: searchTime},
		{spent: pageTime},
	} {
		budget := listBudget{slot: make(chan struct{}, 1), began: time.Now().Add(-list.spent), misses: list.misses}
		goesOn := budget.allowsMore(t.Context())
		testkit.Equal(t, fmt.Sprintf("going on after %d misses and %v", list.misses, list.spent), goesOn, list.goesOn)
	}
}
