package state

import (
	"fmt"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestListsReadOnlyTheirOwnLinks(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	var records []link.Record
	for i := range 400 {
		records = append(records, newRecord(fmt.Sprint("k", i), 1))
	}
	rare := newRecord("a", 1) // the last of every list
	rare.URL = "https://RARE.example./x"
	rare.Owner = "u2"
	rare.Tags = []string{"rare"}
	s.create(append(records, rare)...)

	for _, filter := range []link.Filter{{Owner: "u2"}, {Tags: []string{"rare"}}, {Host: "rare.example"}} {
		testkit.Equal(t, fmt.Sprintf("records read for %+v", filter), s.indexEntries(filter), 1)
		testkit.Equal(t, "found", fmt.Sprint(s.listed(filter)), fmt.Sprint([]string{rare.URL}))
	}
}
