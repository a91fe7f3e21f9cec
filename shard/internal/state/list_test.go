package shard

import (
	"fmt"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestListsReadOnlyTheirOwnLinks(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	var records []link.Record
	for i := range 2 * freeMisses {
		records = append(records, newRecord(fmt.Sprint("k", i), 1))
	}
	rare := newRecord("a", 1) // the last of every list
	rare.URL, rare.Owner, rare.Tags = "https://RARE.example./x", "u2", []string{"rare"}
	_, err := s.Put(t.Context(), wire.Writes(append(records, rare)...))
	testkit.Must(t, err)

	for _, filter := range []link.Filter{{Owner: "u2"}, {Tag: "rare"}, {Host: "rare.example"}} {
		hints := 0
		testkit.Must(t, s.meta.Scan(filter, nil, func(link.Position) bool { hints++; return true }))
		testkit.Equal(t, fmt.Sprintf("records read for %+v", filter), hints, 1)
		testkit.Equal(t, "found", fmt.Sprint(listed(t, s, filter)), fmt.Sprint([]string{rare.URL}))
	}

	// A search must wait for the one that is running, and says how far it came.
	s.searching <- struct{}{}
	page, err := s.List(t.Context(), wire.Query{Filter: link.Filter{Text: "rare"}, Limit: 1, Prefixes: "ak"})
	testkit.Must(t, err)
	testkit.Equal(t, "held up with a cursor", len(page.Records) == 0 && page.Next != nil, true)
	// So must a list that passes over the links of other prefixes.
	page, err = s.List(t.Context(), wire.Query{Limit: 1, Prefixes: "a"})
	testkit.Must(t, err)
	testkit.Equal(t, "held up among parked links", len(page.Records) == 0 && page.Next != nil, true)
	<-s.searching
	testkit.Equal(t, "found", fmt.Sprint(listed(t, s, link.Filter{Text: "rare"})), fmt.Sprint([]string{rare.URL}))
}

func TestOnlyASearchIsCutShortOnABusyMachine(t *testing.T) {
	for _, list := range []struct {
		misses int
		spent  time.Duration
		goesOn bool
	}{
		{misses: freeMisses - 1, spent: searchBudget, goesOn: true},
		{misses: freeMisses, spent: searchBudget},
		{spent: pageBudget},
	} {
		p := pace{slot: make(chan struct{}, 1), began: time.Now().Add(-list.spent), misses: list.misses}
		testkit.Equal(t, fmt.Sprintf("going on after %d misses and %v", list.misses, list.spent), p.goOn(t.Context()), list.goesOn)
	}
}
