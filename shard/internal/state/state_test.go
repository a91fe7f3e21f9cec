package state

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/volume"
)

// testState is the stores of a root with no raft. A test applies log entries to them itself.
type testState struct {
	*State
	t *testing.T
	// stop closes the stores and the folder. The end of the test does so too.
	stop func()
}

// openState opens the stores in a folder, which it founds if the folder is empty. change may alter their settings.
func openState(t *testing.T, dir string, change func(*Config)) testState {
	t.Helper()
	folder, err := cluster.OpenFolder(dir)
	testkit.Must(t, err)
	if folder.Empty() {
		testkit.Must(t, folder.Found())
	}
	config := Config{
		Folder: folder, Catalog: &cluster.Copy{}, Volume: volume.New(dir, 0), Logger: testkit.Logger(t),
		CacheBytes: 1 << 20, Now: time.Now,
	}
	if change != nil {
		change(&config)
	}
	s := New(config)
	stop := sync.OnceFunc(func() { testkit.Must(t, errors.Join(s.Close(), folder.Close())) })
	t.Cleanup(stop)
	testkit.Must(t, s.Open(t.Context()))
	return testState{State: s, t: t, stop: stop}
}

// apply applies commands as the next log entry.
func (s testState) apply(commands Commands) {
	s.t.Helper()
	testkit.Must(s.t, s.Apply(s.Applied()+1, commands))
}

// view returns a view that stays good for as long as the test keeps the stores open.
func (s testState) view() View {
	return View{state: s.State}
}

// create stores new records in the pack, in one log entry.
func (s testState) create(records ...link.Record) {
	s.t.Helper()
	var commands Commands
	for _, record := range records {
		commands = commands.Write(record.Key, nil, encoded(s.t, record), true)
	}
	s.apply(commands)
}

// listed returns the URLs of a complete list, which it reads in small pages.
func (s testState) listed(filter link.Filter) []string {
	s.t.Helper()
	var urls []string
	query := wire.Query{Filter: filter, Limit: 3, Prefixes: cluster.AllPrefixes}
	for {
		page, err := s.view().List(s.t.Context(), query)
		testkit.Must(s.t, err)
		for _, record := range page.Records {
			urls = append(urls, record.URL)
		}
		if page.Next == nil {
			return urls
		}
		query.After = page.Next
	}
}

// indexEntries counts the entries in the index that a filter uses.
func (s testState) indexEntries(filter link.Filter) (count int) {
	s.t.Helper()
	testkit.Must(s.t, s.indexes.Scan(filter, nil, false, func(link.Position, bool) bool {
		count++
		return true
	}))
	return count
}

func newRecord(key string, revision uint64) link.Record {
	return link.Record{
		Key: key, URL: fmt.Sprintf("https://example.com/%s/%d", key, revision), Revision: revision,
		State: link.Active, Owner: "u1", Created: time.Unix(1_900_000_000, 0).UTC(),
	}
}

func encoded(tb testing.TB, record link.Record) []byte {
	tb.Helper()
	data, err := record.Encode()
	testkit.Must(tb, err)
	return data
}

func TestReplayNeverTakesALinkBack(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	first := Commands{}.Write("k", nil, encoded(t, newRecord("k", 1)), false)
	s.apply(first)
	s.apply(Commands{}.Write("k", encoded(t, newRecord("k", 1)), encoded(t, newRecord("k", 2)), false))

	s.aheadUntil.Store(2)
	testkit.Must(t, s.Apply(1, first))
	record, err := s.readRecord("k")
	testkit.Must(t, err)
	testkit.Equal(t, "revision", record.Revision, 2)
	testkit.Equal(t, "the list", fmt.Sprint(s.listed(link.Filter{})), "[https://example.com/k/2]")
	testkit.Equal(t, "entries for the old URL", s.indexEntries(link.Filter{URL: "https://example.com/k/1"}), 0)
	testkit.Equal(t, "records", s.totals().Records, 1)
	testkit.Equal(t, "links", s.totals().Links, 1)
}
