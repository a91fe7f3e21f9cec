package tallies

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// modelLink is what a naive store would keep for a link.
type modelLink struct {
	total, imported int64
	visibility      visibility
	// hours and days hold clicks by hour, and by the noon of their day.
	hours, days map[clicks.Hour]int64
}

// model makes random changes to a store and to a naive copy of it.
type model struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	db     *DB
	keys   []string
	links  map[string]*modelLink
	sent   int64
}

const modelDays = 6

func newModel(t *testing.T, seed uint64, links int) *model {
	t.Helper()
	m := &model{t: t, random: rand.New(rand.NewPCG(seed, 0)), dir: testkit.Dir(t), links: map[string]*modelLink{}}
	for i := range links {
		// Some keys begin with others, as "k1" and "k10" do. The longer keys are there to fill several blocks.
		key := fmt.Sprint("k", i, strings.Repeat("-", i/20*30))
		m.links[key] = &modelLink{hours: map[clicks.Hour]int64{}, days: map[clicks.Hour]int64{}}
	}
	m.keys = slices.Sorted(maps.Keys(m.links))
	m.open()
	t.Cleanup(func() { testkit.Must(t, m.db.Close()) })
	return m
}

func (m *model) open() {
	var err error
	m.db, err = Open(m.dir, disk.StoreOptions{Disk: &disk.Real{}, CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(m.t, err)
}

func (m *model) reopen() {
	testkit.Must(m.t, errors.Join(m.db.Sync(), m.db.Close()))
	m.open()
}

func (m *model) fill(change func(*Writer) error) {
	m.t.Helper()
	testkit.Must(m.t, m.db.Fill(change))
}

func (m *model) someKeys() []string {
	share := m.random.Float64()
	return slices.DeleteFunc(slices.Clone(m.keys), func(string) bool { return m.random.Float64() > share })
}

func (m *model) someHour() clicks.Hour {
	return firstHour + clicks.Hour(m.random.IntN(modelDays*hoursPerDay))
}

func tallyOf(count int64) []byte {
	var tally clicks.Tally
	for visitor := range count {
		tally.Add(&clicks.Event{Time: firstHour.Start(), Visitor: uint64(1 + visitor), Names: [clicks.Dimensions]string{"DE"}})
	}
	return tally.AppendTo(nil)
}

// click counts a batch, and sends it twice.
func (m *model) click() {
	m.sent++
	batch := clicks.Batch{Prefix: 'k', Sequence: m.sent, Made: firstHour}
	for _, key := range m.someKeys() {
		for hour := m.someHour(); hour < firstHour+modelDays*hoursPerDay; hour += 1 + clicks.Hour(m.random.IntN(200)) {
			count := 1 + m.random.Int64N(3)
			batch.Add(key, hour, tallyOf(count))
			if of := m.links[key]; of.visibility != erased {
				of.total += count
				of.hours[hour] += count
			}
		}
	}
	m.fill(func(w *Writer) error { return errors.Join(w.Add(batch), w.Add(batch)) })
	m.fill(func(w *Writer) error { return w.Add(batch) })
}

func (m *model) mark() {
	key := m.keys[m.random.IntN(len(m.keys))]
	of := m.links[key]
	if of.visibility == erased {
		return
	}
	of.visibility = visibility(m.random.IntN(3))
	of.imported = m.random.Int64N(3)
	if of.visibility == erased {
		*of = modelLink{visibility: erased}
	}
	mark := Mark{key: []byte(key), summary: summary{visibility: of.visibility, imported: of.imported}}
	m.fill(func(w *Writer) error { return w.ApplyMarks(mark) })
}

func (m *model) age() {
	if m.db.Unmoved() {
		return
	}
	ages := Ages{RollUp: m.someHour().Midnight(), Drop: m.someHour().Midnight() - modelDays/2*hoursPerDay}
	m.fill(func(w *Writer) error { return w.Age(nil, ages.Encode()) })
	testkit.Must(m.t, m.db.FinishAgeing(m.t.Context(), unpaced()))
	for _, of := range m.links {
		for hour, count := range of.hours {
			if hour < max(ages.RollUp, ages.Drop) {
				of.days[hour.Noon()] += count
				delete(of.hours, hour)
			}
		}
		maps.DeleteFunc(of.days, func(noon clicks.Hour, _ int64) bool { return noon < ages.Drop })
	}
}

func (m *model) makeBlocks() {
	before := m.someHour().Midnight() + hoursPerDay
	testkit.Must(m.t, m.db.MakeBlocks(m.t.Context(), before, unpaced()))
	testkit.Must(m.t, m.db.reading(func(r *Reader) error {
		hasLoose, err := r.HasLooseBefore(before)
		testkit.Equal(m.t, "loose tallies are left", hasLoose && !m.db.Unmoved(), false)
		return err
	}))
}

func (m *model) settle() {
	testkit.Must(m.t, m.db.Settle(m.t.Context(), unpaced()))
	var got, want []link.Position
	for key, of := range m.links {
		if rank := of.total + of.imported; rank > 0 {
			want = append(want, link.Position{Clicks: rank, Key: key})
		}
	}
	slices.SortFunc(want, func(a, b link.Position) int {
		return slices.Compare(rankKey(nil, b.Clicks, b.Key), rankKey(nil, a.Clicks, a.Key))
	})
	testkit.Must(m.t, m.db.reading(func(r *Reader) error {
		return r.Ranked(nil, false, func(at link.Position) bool {
			got = append(got, at)
			return true
		})
	}))
	testkit.Equal(m.t, "the ranks", fmt.Sprint(got), fmt.Sprint(want))
}

func (m *model) dump() (keys, values [][]byte) {
	testkit.Must(m.t, m.db.reading(func(r *Reader) error {
		return r.Rows(cluster.AllPrefixes, func(key, value []byte) error {
			keys = append(keys, slices.Clone(key))
			values = append(values, slices.Clone(value))
			_, err := Check(key, value)
			return err
		})
	}))
	for i := 1; i < len(keys); i++ {
		testkit.Equal(m.t, "the dump's rows are in order, and none comes twice", slices.Compare(keys[i-1], keys[i]), -1)
	}
	return keys, values
}

// copyOver stores the store's own dump again, as a repeated handover or else as a restore does.
func (m *model) copyOver() {
	keys, values := m.dump()
	store := (*Writer).Set
	if m.random.IntN(2) == 0 {
		m.fill((*Writer).Clear)
		store = (*Writer).Copy
	}
	m.fill(func(w *Writer) (err error) {
		for i, key := range keys {
			err = errors.Join(err, store(w, key, values[i]))
		}
		return err
	})
}

// toFormat1 rewrites the store in the layout of format 1.
func (m *model) toFormat1() {
	keys, values := m.dump()
	m.fill((*Writer).Clear)
	m.fill(func(w *Writer) (err error) {
		for i, key := range keys {
			if at, isOfLink := parseRow(key); isOfLink && at.span != 0 {
				w.set(key, values[i])
				continue
			}
			err = errors.Join(err, w.Copy(key, values[i]))
		}
		return err
	})
	testkit.Must(m.t, m.db.pebble.Set(stateKey, make([]byte, binary.Size(shortState{})), pebble.NoSync))
	m.reopen()
	testkit.Equal(m.t, "tallies are to be moved", m.db.Unmoved(), true)
}

// moveSome does one write of the migration from format 1, or else all of it.
func (m *model) moveSome() {
	var stop error
	if m.random.IntN(3) > 0 {
		stop = errEnough
	}
	err := m.db.MoveTallies(func(int) error { return stop })
	testkit.Equal(m.t, "the migration went well", err == nil || errors.Is(err, errEnough), true)
}

// check compares the summaries and tallies of some links over some hours, and the list of all visited links.
func (m *model) check(r *Reader) error {
	from, to := m.someHour()-hoursPerDay, m.someHour()+hoursPerDay
	got, want := map[string]int64{}, map[string]int64{}
	keys := m.someKeys()
	for _, key := range keys {
		of := m.links[key]
		stored, err := r.Summary(key)
		testkit.Must(m.t, err)
		testkit.Equal(m.t, "the clicks of "+key, stored.Clicks, of.total)
		for _, counts := range []map[clicks.Hour]int64{of.hours, of.days} {
			for hour, count := range counts {
				if from <= hour && hour < to {
					want[fmt.Sprint(key, "@", hour)] += count
				}
			}
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return m.links[key].visibility == erased })
	testkit.Must(m.t, r.tallies(clicks.LinksOf(keys...), from, to, func(link int, at row, encoded []byte) error {
		var tally clicks.Tally
		_, err := tally.Merge(encoded)
		got[fmt.Sprint(keys[link], "@", at.hour)] += tally.Top(0, 1)[0].Clicks
		return err
	}))
	if !maps.Equal(got, want) {
		m.t.Fatalf("the tallies from %d to %d are %v, want %v", from, to, got, want)
	}
	shownKeys := slices.DeleteFunc(slices.Clone(m.keys), func(key string) bool {
		return m.links[key].visibility != shown || m.links[key].total == 0
	})
	links, err := r.VisitedAfter("", len(m.keys))
	testkit.Equal(m.t, "the visited links", fmt.Sprint(links), fmt.Sprint(shownKeys))
	return errors.Join(err, m.checkEachRankedOnce(r))
}

// checkEachRankedOnce wants a link to have exactly the rank row that Rank tells of, however far the ranks lag.
// That is how a list by clicks reaches every link.
func (m *model) checkEachRankedOnce(r *Reader) error {
	rows := map[string][]int64{}
	err := r.Ranked(nil, false, func(at link.Position) bool {
		rows[at.Key] = append(rows[at.Key], at.Clicks)
		return true
	})
	for _, key := range m.keys {
		rank, err := r.Rank(key)
		testkit.Must(m.t, err)
		want := slices.DeleteFunc([]int64{rank}, func(rank int64) bool { return rank == 0 })
		testkit.Equal(m.t, "the rank rows of "+key, slices.Equal(rows[key], want), true)
	}
	return err
}

func TestStoreAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed, []int{3, 20, 20, 150}[seed])
			compact := func() { testkit.Must(t, m.db.pebble.Compact(t.Context(), []byte{0}, []byte{0xff}, false)) }
			steps := []func(){
				m.click, m.click, m.click, m.mark, m.mark, m.age, m.settle, m.copyOver, m.reopen, compact, m.moveSome, m.moveSome,
				m.makeBlocks, m.makeBlocks, m.makeBlocks,
			}
			for step := range 80 {
				if step == 30 {
					m.toFormat1()
				}
				steps[m.random.IntN(len(steps))]()
				testkit.Must(t, m.db.reading(m.check))
			}
			testkit.Must(t, m.db.reading(verifyAll))
		})
	}
}

func verifyAll(r *Reader) (err error) {
	for from := []byte{0}; from != nil && err == nil; {
		from, err = r.Verify(from, func() error { return nil })
	}
	return err
}
