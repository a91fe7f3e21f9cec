package disk

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/testkit"
)

func TestPurgeRewritesATableThatWouldOnlyBeMoved(t *testing.T) {
	options := PebbleOptions(&Real{}, 1<<20, slog.Default())
	// In a table this small, automatic compactions would also drop the deletion, at unpredictable times.
	options.DisableAutomaticCompactions = true
	db, err := pebble.Open(testkit.Dir(t), options)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, db.Close()) }()
	testkit.Must(t, db.Set([]byte("a-kept"), nil, pebble.NoSync))
	testkit.Must(t, db.Delete([]byte("b-secret"), pebble.NoSync))
	testkit.Must(t, Purge(t.Context(), db, []Span{{Start: []byte("b"), End: []byte("c")}}))
	levels, err := db.SSTables(pebble.WithProperties())
	testkit.Must(t, err)
	var entries uint64
	for _, tables := range levels {
		for _, table := range tables {
			entries += table.Properties.NumEntries
		}
	}
	testkit.Equal(t, "entries in all tables", entries, 1)
}
