package state

import (
	"fmt"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestListByKeyStartPagesNewestFirst(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	records := []link.Record{newRecord("a/1", 1), newRecord("a/2", 1), newRecord("a/3", 1), newRecord("ab", 1)}
	for i := range maxKeysUnder + 1 {
		records = append(records, newRecord(fmt.Sprint("k/", i), 1))
	}
	s.create(records...)
	testkit.Equal(t, "links under a start that has too many to sort", len(s.listed(link.Filter{KeyStart: "k/"})), maxKeysUnder+1)

	query := wire.Query{Filter: link.Filter{KeyStart: "a/"}, Limit: 2, Prefixes: "ak"}
	for _, want := range []string{"[a/3 a/2]", "[a/1]"} {
		page, err := s.view().List(t.Context(), query)
		testkit.Must(t, err)
		var keys []string
		for _, record := range page.Records {
			keys = append(keys, record.Key)
		}
		testkit.Equal(t, "page", fmt.Sprint(keys), want)
		query.After = page.Next
	}
	testkit.Equal(t, "the list has ended", query.After == nil, true)
}
