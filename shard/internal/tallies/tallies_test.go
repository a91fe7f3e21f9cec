package tallies

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/pace"
	"shortring/internal/testkit"
)

const firstHour = clicks.Hour(21_000 * 24)

func openDB(tb testing.TB, dir string) *DB {
	tb.Helper()
	db, err := Open(dir, disk.StoreOptions{Disk: &disk.Real{}, CacheBytes: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(tb, err)
	tb.Cleanup(func() { testkit.Must(tb, db.Close()) })
	return db
}

func unpaced() *pace.Pacer {
	return pace.New(pace.Schedule{Work: time.Hour})
}

// The test sets rows and sends no batch, so only the log index can show that an entry is a repeat.
func TestEntryThatIsReplayedChangesNothing(t *testing.T) {
	db := openDB(t, testkit.Dir(t))
	for _, index := range []uint64{1, 2, 1} {
		set := func(w *Writer) error {
			return w.Set(summaryKey(nil, "k"), clicks.Summary{Clicks: int64(index)}.AppendTo(nil))
		}
		testkit.Must(t, db.Apply(index, []func(*Writer) error{set}))
	}
	r, err := db.Read()
	testkit.Must(t, err)
	got, err := r.Summary("k")
	testkit.Must(t, err)
	testkit.Must(t, r.Close())
	testkit.Equal(t, "clicks", got.Clicks, 2)
}

// traffic is how some links are clicked. Every click is a new visitor's, and names follow Zipf's law.
type traffic struct {
	links, days, hoursADay, clicksAnHour int
}

func (tr traffic) fill(b *testing.B, db *DB) (keys []string) {
	b.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	// There is one draw for each dimension, in order. These links have no rules, so the last dimension has none.
	var draws []func() string
	for _, kind := range []struct {
		format string
		names  uint64
	}{{"%02x", 200}, {"www.site-%d.example", 10_000}, {"device%d", 4}, {"Browser %d", 30}, {"System %d", 12}} {
		zipf := rand.NewZipf(random, 1.3, 1, kind.names-1)
		draws = append(draws, func() string { return fmt.Sprintf(kind.format, zipf.Uint64()) })
	}
	for i := range tr.links {
		keys = append(keys, fmt.Sprintf("a%06x", i*4099))
	}
	var tally clicks.Tally
	for day := range tr.days {
		batch := clicks.Batch{Prefix: 'a', Sequence: int64(day + 1)}
		for _, key := range keys {
			for at := range tr.hoursADay {
				hour := firstHour + clicks.Hour(day*24+at+random.IntN(25-tr.hoursADay))
				tally.Reset()
				for range tr.clicksAnHour {
					event := clicks.Event{Time: hour.Start().Add(time.Duration(random.IntN(3600)) * time.Second), Visitor: random.Uint64()}
					for dimension, draw := range draws {
						event.Names[dimension] = draw()
					}
					tally.Add(&event)
				}
				batch.Add(key, hour, tally.AppendTo(nil))
			}
		}
		testkit.Must(b, db.Fill(func(w *Writer) error { return w.Add(batch) }))
	}
	return keys
}

// age rolls up the tallies that are old on a given day, moves them into blocks, and then compacts the store.
func age(b *testing.B, db *DB, day int) {
	b.Helper()
	ages := AgesAt((firstHour + clicks.Hour(day*24)).Start(), 0).Encode()
	testkit.Must(b, db.Fill(func(w *Writer) error { return w.Age(nil, ages) }))
	testkit.Must(b, errors.Join(db.FinishAgeing(b.Context(), unpaced()), db.Settle(b.Context(), unpaced())))
	testkit.Must(b, db.MakeBlocks(b.Context(), firstHour+clicks.Hour(day*24), unpaced()))
	testkit.Must(b, db.PurgeRemoved(b.Context(), unpaced()))
	testkit.Must(b, db.Sync())
	testkit.Must(b, db.pebble.Compact(b.Context(), []byte{0}, bytes.Repeat([]byte{0xff}, 2), false))
}

func BenchmarkYearOfABusyLink(b *testing.B) {
	db, busy := openDB(b, b.TempDir()), traffic{links: 1, days: 365, hoursADay: 24, clicksAnHour: 500}
	keys := busy.fill(b, db)
	age(b, db, busy.days)
	var edges []clicks.Hour
	for day := range busy.days + 1 {
		edges = append(edges, firstHour+clicks.Hour(day*24))
	}
	for b.Loop() {
		sum := clicks.NewSum(edges, 0)
		r, err := db.Read()
		testkit.Must(b, err)
		testkit.Must(b, r.AddUp(sum, clicks.SharesOf(keys...), b.Context().Err))
		testkit.Must(b, r.Close())
		sum.Report()
		testkit.Equal(b, "clicks", sum.Total.Clicks, int64(busy.days*busy.hoursADay*busy.clicksAnHour))
	}
}

func BenchmarkBytesForALinkAndDay(b *testing.B) {
	for name, tr := range map[string]traffic{
		"light": {links: 2000, days: 30, hoursADay: 1, clicksAnHour: 1},
		"busy":  {links: 1, days: 30, hoursADay: 24, clicksAnHour: 500},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				db := openDB(b, b.TempDir())
				tr.fill(b, db)
				for i, unit := range []string{"B/day-as-hours", "B/day-rolled-up"} {
					age(b, db, (1+i)*tr.days)
					b.ReportMetric(float64(db.pebble.Metrics().Total().TablesSize)/float64(tr.links*tr.days), unit)
				}
			}
		})
	}
}

// BenchmarkClicksAtThePeak stores 35,000 clicks a second over a million links, which it picks by Zipf's law. One
// operation is the 36 s between two settlings, with the flushes and compactions that they cause.
func BenchmarkClicksAtThePeak(b *testing.B) {
	const links, clicksASend, sends, talliesABatch = 1_000_000, 3 * 35_000, 12, 200
	db := openDB(b, b.TempDir())
	random := rand.New(rand.NewPCG(1, 1))
	var (
		sequence int64
		used     time.Duration
	)
	for b.Loop() {
		var batches []clicks.Batch
		for range sends {
			counts := map[string]int64{}
			for range clicksASend {
				// A rank whose logarithm is uniform follows Zipf's law. The factor scatters the ranks among the keys.
				counts[fmt.Sprintf("a%06x", int(math.Pow(links, random.Float64()))*4099%(1<<24))]++
			}
			for keys := range slices.Chunk(slices.Sorted(maps.Keys(counts)), talliesABatch) {
				sequence++
				batch := clicks.Batch{Prefix: 'a', Sequence: sequence}
				for _, key := range keys {
					batch.Add(key, firstHour, tallyOf(counts[key]))
				}
				batches = append(batches, batch)
			}
		}
		before := cpuTime(b)
		for _, batch := range batches {
			testkit.Must(b, db.Fill(func(w *Writer) error { return w.Add(batch) }))
		}
		testkit.Must(b, errors.Join(db.Settle(b.Context(), unpaced()), db.Sync()))
		used += cpuTime(b) - before
	}
	b.ReportMetric(float64(used.Nanoseconds())/float64(b.N*sends*clicksASend), "CPU-ns/click")
}

func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
