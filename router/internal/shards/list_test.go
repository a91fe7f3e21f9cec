package shards

import (
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// A search that runs out of time gives a short page. The pages are made by hand, since a test cannot make a real shard
// run out of time.
func TestMergeGoesNoFurtherThanAShortPage(t *testing.T) {
	at := func(key string, second int64) wire.Listed {
		return wire.Listed{Record: link.Record{Key: key, Created: time.Unix(second, 0)}}
	}
	lookedTo := at("b5", 5).Position()
	merged := merge([]wire.Page{{Records: []wire.Listed{at("a9", 9), at("a1", 1)}}, {Next: &lookedTo}}, wire.Query{Limit: 10})
	if len(merged.Records) != 1 || merged.Next == nil {
		t.Fatalf("got %+v, want one link and a cursor", merged)
	}
	testkit.Equal(t, "key", merged.Records[0].Key, "a9")
	testkit.Equal(t, "cursor", *merged.Next, lookedTo)
}
