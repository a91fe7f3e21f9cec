package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// kindsOfLink each turn a plain link into another kind.
var kindsOfLink = []func(r *link.Record){
	func(*link.Record) {},
	func(r *link.Record) { r.URL += "/é" },
	func(r *link.Record) { r.URL += strings.Repeat("/long", 400) },
	func(r *link.Record) { r.Title = `"options"` },
	func(r *link.Record) { r.Expires = time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC) },
	func(r *link.Record) { r.Options.Analytics = link.NoAnalytics },
	func(r *link.Record) { r.Options.Password = "a hash" },
	func(r *link.Record) { r.Options.Rules = []link.Rule{{Country: "DE", URL: r.URL + "/de"}} },
	func(r *link.Record) { r.Options.MaxClicks, r.Spent = 1, 1 },
	func(r *link.Record) { r.State = link.Disabled },
	func(r *link.Record) { r.State, r.TakenDown = link.Disabled, link.Active },
	func(r *link.Record) { r.State, r.StateBefore = link.Deleted, link.Active },
	func(r *link.Record) { r.State, r.URL = link.Erased, "" },
}

// model is a shard and its change stream. It also knows what a cache in front of it may answer.
type model struct {
	t      *testing.T
	cache  *Cache
	random *rand.Rand

	records map[string]link.Record
	// fetched holds the record that each key's last fetch read, until the cache is told of an edit of the key.
	fetched  map[string]link.Record
	streamID uint64
	down     bool
	// racing makes the next read be overtaken by a write.
	racing bool
}

func newModel(t *testing.T, seed uint64, cacheBytes int64) *model {
	t.Helper()
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), records: map[string]link.Record{}, fetched: map[string]link.Record{}, streamID: 1,
	}
	var err error
	m.cache, err = New(m, cacheBytes, prometheus.NewRegistry())
	testkit.Must(t, err)
	t.Cleanup(m.cache.Close)
	return m
}

func (m *model) StreamID(byte) uint64 {
	return m.streamID
}

func (m *model) Peek(_ context.Context, keys []string) ([]wire.Result, error) {
	if m.down {
		return nil, wire.ErrUnavailable
	}
	record, exists := m.records[keys[0]]
	m.fetched[keys[0]] = record
	if m.racing {
		m.write(keys[0])
	}
	if !exists {
		return []wire.Result{{Err: wire.ErrAbsent}}, nil
	}
	data, err := record.Encode()
	return []wire.Result{{Data: data}}, err
}

// write creates or changes a link. The cache hears of that only while the change stream runs.
func (m *model) write(key string) {
	revision := m.records[key].Revision + 1
	record := link.Record{Key: key, URL: fmt.Sprintf("https://example.com/%s/%d", key, revision), Revision: revision, State: link.Active}
	if m.random.IntN(2) == 0 {
		kindsOfLink[m.random.IntN(len(kindsOfLink))](&record)
	}
	m.records[key] = record
	if m.streamID == 0 {
		return
	}
	m.cache.Invalidate(key, revision)
	if revision > 1 {
		delete(m.fetched, key)
	}
}

// visit looks a key up as a visit does, checks the answer, and returns where the answer came from.
func (m *model) visit(key string) (origin string) {
	want := m.records[key]
	origin = "hit"
	entry := m.cache.Peek([]byte(key))
	if entry == nil {
		origin = "fetch"
		var err error
		entry, err = m.cache.Fetch(key)
		if err != nil {
			testkit.Equal(m.t, "the shard is down", m.down, true)
			return "failure"
		}
		if m.down {
			origin = "stale"
			want = m.fetched[key]
			testkit.Equal(m.t, "a stale answer is a link that is not known to have changed", want.Revision != 0, true)
		}
	}
	location, plan := want.Plan()
	if want.State != link.Active {
		location = ""
	}
	if entry.Key() != key || entry.State != want.State || entry.Location != location || !entry.Expires.Equal(want.Expires) ||
		!reflect.DeepEqual(entry.Options, plan) || (entry.Options == link.NoPlan) != (plan == link.NoPlan) {
		m.t.Fatalf("a %s of %q gave %+v, want %+v", origin, key, entry, want)
	}
	return origin
}

func TestCacheAgreesWithAModel(t *testing.T) {
	for seed, size := range []int64{32 << 10, 64 << 10, 1 << 20} {
		t.Run(strconv.Itoa(int(size)), func(t *testing.T) {
			m := newModel(t, uint64(seed), size)
			random := m.random
			origins := map[string]int{}
			for step := range uint64(20_000) {
				// Each key is on the default domain and on an added one.
				key := link.Stored("k"+strconv.Itoa(random.IntN(1<<random.IntN(10))), []string{link.DefaultDomain, "brand"}[random.IntN(2)])
				draw := random.IntN(1000)
				switch {
				case draw < 2:
					m.streamID = 0
				case draw < 4:
					m.down = true
				case draw < 8:
					m.down = false
				case draw < 30 && m.streamID == 0:
					m.streamID = step<<32 | 1 // The ids of streams differ only in their high bits.
				case draw < 30:
				case draw < 35 && m.streamID == 0:
					delete(m.records, key) // A restore from a backup has lost the link.
				case draw < 100:
					m.write(key)
				default:
					m.racing = draw < 130
					origins[m.visit(key)]++
					m.cache.entries.Wait()
				}
			}
			for _, origin := range []string{"hit", "fetch", "stale", "failure"} {
				testkit.Equal(t, "some answers were a "+origin, origins[origin] > 0, true)
			}
		})
	}
}

func TestStaleLinkIsServedOnlyWhileItsShardIsDown(t *testing.T) {
	m := newModel(t, 1, 1<<20)
	visitAll := func(want string) {
		for number := range 100 {
			testkit.Equal(t, "the answer's origin", m.visit(strconv.Itoa(number)), want)
		}
	}
	for number := range 100 {
		m.write(strconv.Itoa(number))
	}
	visitAll("fetch")
	visitAll("hit")
	m.streamID = 0
	visitAll("fetch")
	visitAll("fetch")
	m.down = true
	visitAll("stale")
	m.streamID = 2
	visitAll("stale")
	m.down = false
	visitAll("fetch")
	visitAll("hit")
}

// risingLinks is a shard whose keys are numbers. Each link's URL names its key and its revision.
type risingLinks [300]atomic.Uint64

func (*risingLinks) StreamID(byte) uint64 { return 1 }

func (l *risingLinks) Peek(_ context.Context, keys []string) ([]wire.Result, error) {
	number, _ := strconv.Atoi(keys[0])
	edits := l[number].Load()
	url := fmt.Sprintf("https://example.com/%d/%d/%s", number, edits, strings.Repeat("u", int(edits%3*100)))
	data, err := link.Record{URL: url, Revision: 1 + edits, State: link.Active}.Encode()
	return []wire.Result{{Data: data}}, err
}

func TestConcurrentVisitsSeeEveryAcknowledgedEdit(t *testing.T) {
	var links risingLinks
	var acknowledged [len(links)]atomic.Uint64
	c, err := New(&links, 32<<10, prometheus.NewRegistry())
	testkit.Must(t, err)
	defer c.Close()
	const clients = 4
	var group sync.WaitGroup
	for client := range clients {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(client), 0))
			for range 10_000 {
				number := random.IntN(1 + random.IntN(len(links)))
				key := strconv.Itoa(number)
				if number%clients == client && random.IntN(5) == 0 {
					edits := links[number].Add(1)
					c.Invalidate(key, 1+edits)
					acknowledged[number].Store(edits)
				}
				least := acknowledged[number].Load()
				entry := c.Peek([]byte(key))
				if entry == nil {
					entry, _ = c.Fetch(key) // This source never fails.
				}
				parts := strings.Split(entry.Location, "/")
				edits, _ := strconv.ParseUint(parts[4], 10, 64)
				if parts[3] != key || edits < least || len(parts[5]) != int(edits%3*100) {
					t.Errorf("the key %s leads to %s after %d edits", key, entry.Location, least)
					return
				}
			}
		})
	}
	group.Wait()
}
