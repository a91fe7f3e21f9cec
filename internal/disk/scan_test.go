package disk

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/testkit"
)

// openScanned opens a store whose tables are so small that a scan must open them a few at a time.
func openScanned(t *testing.T) *Store {
	t.Helper()
	options := StoreOptions{Disk: &Real{}, CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)}
	store, err := options.OpenWith(testkit.Dir(t), "test", func(settings *pebble.Options) {
		settings.TargetFileSizes = [7]int64{4096, 4096, 4096, 4096, 4096, 4096, 4096}
	})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, store.Close()) })
	return store
}

func TestScanSeesTheNewestValuesInMemoryAndInAllLevels(t *testing.T) {
	store := openScanned(t)
	random := rand.New(rand.NewPCG(1, 1))
	someKey := func() string { return fmt.Sprintf("k%04d", random.IntN(3000)) }
	want := map[string]string{}
	for round := range 24 {
		for range 300 {
			key := someKey()
			want[key] = fmt.Sprint(round, random.Uint64(), strings.Repeat("x", random.IntN(100)))
			testkit.Must(t, store.Set([]byte(key), []byte(want[key]), pebble.NoSync))
		}
		from, to := someKey(), someKey()
		if from >= to {
			from = "a"
		}
		var got []string
		testkit.Must(t, store.Scan([]byte(from), []byte(to), func(key, value []byte) bool {
			got = append(got, string(key))
			testkit.Equal(t, "the value of "+string(key), string(value), want[string(key)])
			return true
		}))
		inRange := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return key < from || key >= to })
		testkit.Equal(t, "the keys", fmt.Sprint(got), fmt.Sprint(inRange))
		if round%2 == 0 {
			testkit.Must(t, store.Flush())
		}
		if round%10 == 4 {
			testkit.Must(t, store.Compact(t.Context(), []byte("a"), []byte("z"), false))
		}
	}
}

func TestScanReadsPastTheBlockCache(t *testing.T) {
	store := openScanned(t)
	const keys = 1000
	for i := range keys {
		testkit.Must(t, store.Set(fmt.Appendf(nil, "k%04d", i), make([]byte, 100), pebble.NoSync))
	}
	testkit.Must(t, store.Flush())
	visited := 0
	testkit.Must(t, store.Scan([]byte("a"), nil, func(_, _ []byte) bool {
		visited++
		return true
	}))
	testkit.Equal(t, "keys visited", visited, keys)
	cached := store.Metrics().BlockCache.Size
	testkit.Equal(t, fmt.Sprint("the cache holds far less than the values, and not ", cached), cached < keys*100/4, true)
}
