package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const salvagedKeys = 3000

// history is a closed store that was written at random. Pebble's default merger joins the operands of a key, and each
// write is a word of its own, so a value shows which writes it holds, how often and in which order.
type history struct {
	t    *testing.T
	dir  string
	want map[string]string
	// obsolete holds the content of the tables that a compaction has replaced, by path.
	obsolete map[string][]byte
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func writeHistory(t *testing.T) *history {
	t.Helper()
	h := &history{t: t, dir: t.TempDir(), want: map[string]string{}, obsolete: map[string][]byte{}}
	options := StoreOptions{Disk: &Real{}, Logger: slog.New(slog.DiscardHandler), GuardManifest: true, SpareManifest: true}
	store, err := options.OpenWith(h.dir, "test", func(settings *pebble.Options) { settings.DisableAutomaticCompactions = true })
	h.must(err)
	random := rand.New(rand.NewPCG(1, 2))
	keyOf := func(i int) string { return fmt.Sprintf("k%05d", i) }
	for round := range 6 {
		for i := range salvagedKeys {
			key, word := keyOf(i), fmt.Sprintf("%d-%x ", round, random.Uint64())
			switch random.IntN(10) {
			case 0:
				h.must(store.Delete([]byte(key), pebble.NoSync))
				delete(h.want, key)
			case 1:
				h.must(store.Set([]byte(key), []byte(word), pebble.NoSync))
				h.want[key] = word
			default:
				h.must(store.Merge([]byte(key), []byte(word), pebble.NoSync))
				h.want[key] += word
			}
		}
		from, to := keyOf(round*100), keyOf(round*100+10)
		h.must(store.DeleteRange([]byte(from), []byte(to), pebble.NoSync))
		maps.DeleteFunc(h.want, func(key, _ string) bool { return from <= key && key < to })
		h.must(store.Flush())
		if round == 2 {
			for _, path := range h.files("*.sst") {
				h.obsolete[path], err = os.ReadFile(path)
				h.must(err)
			}
			h.must(store.Compact(t.Context(), []byte("k"), []byte("l"), false))
		}
	}
	h.must(store.Close())
	return h
}

func (h *history) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(h.dir, pattern))
	h.must(err)
	if len(paths) == 0 {
		h.t.Fatal("no file matches " + pattern)
	}
	return paths
}

// flip changes one bit of a file. A negative offset counts from the end.
func (h *history) flip(path string, offset int) {
	content, err := os.ReadFile(path)
	h.must(err)
	content[(offset+len(content))%len(content)] ^= 4
	h.must(os.WriteFile(path, content, 0o600))
}

func (h *history) remove(pattern string) {
	for _, path := range h.files(pattern) {
		h.must(os.Remove(path))
	}
}

// lastTable returns the path and the layout of the table that the last flush wrote.
func (h *history) lastTable() (string, *sstable.Layout) {
	path := slices.Max(h.files("*.sst"))
	reader, err := openReader((&Real{}).Pebble(), path, "")
	h.must(err)
	layout, err := reader.Layout()
	h.must(errors.Join(err, reader.Close()))
	return path, layout
}

// salvage returns how many keys have a wrong value. It fails the test if a value holds a write twice or out of order.
func (h *history) salvage() (wrong int) {
	for path, content := range h.obsolete {
		h.must(os.WriteFile(path, content, 0o600))
	}
	got := map[string]string{}
	h.must(Salvage((&Real{}).Pebble(), h.dir, "", func(key []byte, writes []Version) error {
		for _, write := range writes {
			got[string(key)] += string(write.Value)
		}
		return nil
	}))
	for key, value := range got {
		words := strings.Fields(value)
		if !slices.IsSorted(words) || len(slices.Compact(slices.Clone(words))) != len(words) {
			h.t.Fatalf("%s is %q", key, value)
		}
		if h.want[key] == "" {
			wrong++
		}
	}
	for key, value := range h.want {
		if got[key] != value {
			wrong++
		}
	}
	return wrong
}

func TestSalvageLosesOnlyWhatTheDamageHit(t *testing.T) {
	const inABlock, deletedAsRange = 250, 10
	cases := map[string]struct {
		harm        func(h *history, table string, layout *sstable.Layout)
		least, most int
	}{
		"a data block": {func(h *history, table string, layout *sstable.Layout) {
			h.flip(table, int(layout.Data[1].Offset)+9)
		}, 1, inABlock},
		"the index":  {func(h *history, table string, layout *sstable.Layout) { h.flip(table, int(layout.Index[0].Offset)) }, 0, 0},
		"the footer": {func(h *history, table string, _ *sstable.Layout) { h.flip(table, -20) }, 0, deletedAsRange},
		"a table cut short": {func(h *history, table string, layout *sstable.Layout) {
			h.must(os.Truncate(table, int64(layout.Data[len(layout.Data)-1].Offset)+9))
		}, 1, inABlock},
		"a table removed": {func(h *history, table string, _ *sstable.Layout) { h.must(os.Remove(table)) }, 1, salvagedKeys},
		"the manifest":    {func(h *history, _ string, _ *sstable.Layout) { h.flip(h.files("MANIFEST-*")[0], 70) }, 0, 0},
		"its spare":       {func(h *history, _ string, _ *sstable.Layout) { h.flip(h.files("SPARE-*")[0], 70) }, 0, 0},
		"its marker":      {func(h *history, _ string, _ *sstable.Layout) { h.remove("marker.manifest.*") }, 0, 0},
		"the options":     {func(h *history, _ string, _ *sstable.Layout) { h.flip(h.files("OPTIONS-*")[0], 1) }, 0, 0},
		"both manifests":  {func(h *history, _ string, _ *sstable.Layout) { h.remove("*MANIFEST-*") }, 1, salvagedKeys},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := writeHistory(t)
			table, layout := h.lastTable()
			c.harm(h, table, layout)
			wrong := h.salvage()
			if wrong < c.least || wrong > c.most {
				t.Errorf("%d keys are wrong, want %d to %d", wrong, c.least, c.most)
			}
		})
	}
}
