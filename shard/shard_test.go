package shard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

// open opens a shard, which stop or the end of the test closes.
func open(t *testing.T, dir string) (s *replica, stop func()) {
	t.Helper()
	s, stop, err := tryOpen(t, dir)
	testkit.Must(t, err)
	return s, stop
}

func tryOpen(t *testing.T, dir string) (s *replica, stop func(), err error) {
	t.Helper()
	folder, err := cluster.OpenFolder(dir)
	testkit.Must(t, err)
	if folder.Empty() {
		testkit.Must(t, folder.Found())
	}
	config := Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry()}
	s, err = openReplica(t.Context(), config)
	if err != nil {
		return nil, nil, errors.Join(err, folder.Close())
	}
	stop = sync.OnceFunc(func() { testkit.Must(t, errors.Join(s.Close(), folder.Close())) })
	t.Cleanup(stop)
	return s, stop, nil
}

// remember copies a folder that is at rest, and returns a function that puts the copy back.
func remember(t *testing.T, dir string) (rewind func()) {
	t.Helper()
	copied := testkit.Dir(t)
	testkit.Must(t, os.CopyFS(copied, os.DirFS(dir)))
	return func() {
		testkit.Must(t, os.RemoveAll(dir))
		testkit.Must(t, os.CopyFS(dir, os.DirFS(copied)))
	}
}

func newRecord(key string, revision uint64) link.Record {
	return link.Record{
		Key: key, URL: fmt.Sprintf("https://example.com/%s/%d", key, revision), Revision: revision,
		State: link.Active, Owner: "u1", Created: time.Unix(1_900_000_000, 0).UTC(),
	}
}

func put(t *testing.T, s *replica, record link.Record) {
	t.Helper()
	putWrite(t, s, wire.Write{Record: record})
}

func putWrite(t *testing.T, s *replica, write wire.Write) {
	t.Helper()
	_, err := wire.PutOne(t.Context(), s, write)
	testkit.Must(t, err)
}

// peek reads as a visit does.
func peek(t *testing.T, s *replica, key string) (link.Record, error) {
	t.Helper()
	results, err := s.Peek(t.Context(), []string{key})
	testkit.Must(t, err)
	if results[0].Err != nil {
		return link.Record{}, results[0].Err
	}
	return link.Decode(key, results[0].Data)
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

// listed returns the URLs of a whole list, read in small pages.
func listed(t *testing.T, s *replica, filter link.Filter) []string {
	t.Helper()
	var urls []string
	for query := (wire.Query{Filter: filter, Limit: 3, Prefixes: cluster.AllPrefixes}); ; {
		page, err := s.List(t.Context(), query)
		testkit.Must(t, err)
		for _, record := range page.Records {
			urls = append(urls, record.URL)
		}
		query.After = page.Next
		if page.Next == nil {
			return urls
		}
	}
}

func TestPutTakesOnlyTheNextRevision(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	rival := newRecord("k", 1)
	rival.URL = "https://example.org/rival"
	records := []link.Record{
		newRecord("k", 2), newRecord("k", 1), rival, newRecord("k", 1), newRecord("k", 3), newRecord("k", 2), newRecord("k", 1),
	}
	results, err := s.Put(t.Context(), wire.Writes(records...))
	testkit.Must(t, err)
	for i, want := range []error{wire.ErrAbsent, nil, wire.ErrConflict, nil, wire.ErrConflict, nil, wire.ErrConflict} {
		wantError(t, fmt.Sprint("record ", i), results[i].Err, want)
	}
	stored, err := wire.Put(t.Context(), s, rival)
	wantError(t, "a later rival", err, wire.ErrConflict)
	testkit.Equal(t, "the record in its way", stored.URL, "https://example.com/k/2")
	testkit.Equal(t, "links", s.state.Figures().Totals.Links, 1)
}

func TestOneOfManyRivalsWinsEachRevision(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	for revision := uint64(1); revision <= 20; revision++ {
		var winners atomic.Int32
		var group sync.WaitGroup
		for rival := range 16 {
			group.Go(func() {
				record := newRecord("k", revision)
				record.Title = fmt.Sprint(rival)
				if _, err := wire.Put(t.Context(), s, record); err == nil {
					winners.Add(1)
				}
			})
		}
		group.Wait()
		testkit.Equal(t, "winners", winners.Load(), 1)
	}
}

// Each round writes at random and then crashes in one of several ways. Records,
// lists and counts must match a plain map afterwards.
func TestCrashesLoseNothingAndCountNothingTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	want := map[string]link.Record{}
	dir := testkit.Dir(t)
	_, stop := open(t, dir)
	stop()
	for round := range 12 {
		rewindMeta := remember(t, filepath.Join(dir, "meta"))
		s, stop := open(t, dir)
		var written []string
		for range 40 {
			key := fmt.Sprint("k", random.IntN(30))
			record := newRecord(key, want[key].Revision+1)
			record.State = []link.State{link.Active, link.Active, link.Disabled, link.Deleted, link.Erased}[random.IntN(5)]
			record.Tags = []string{fmt.Sprint("tag", random.IntN(2))}
			put(t, s, record)
			want[key] = record
			written = append(written, key)
		}
		// Undoing the checkpoint of a clean stop leaves what a crash would.
		rewindLog := remember(t, filepath.Join(dir, "log"))
		stop()
		rewindLog()
		if round%4 != 1 { // else meta is ahead of the checkpoint
			rewindMeta()
		}
		switch round % 4 {
		case 0, 1: // a power cut: files written since the checkpoint are gone or torn
			for i, key := range written {
				path := filepath.Join(dir, ring.Path(key))
				testkit.Must(t, os.RemoveAll(path))
				if i%2 == 0 {
					testkit.Must(t, os.WriteFile(path, []byte("https://exa"), 0o600))
				}
			}
		case 2:
			testkit.Must(t, os.RemoveAll(filepath.Join(dir, "meta")))
		}
		s, stop = open(t, dir)
		checkHolds(t, s, want)
		stop() // takes the checkpoint that the next round starts from
		findings, err := checkFolder(t, dir, CheckOptions{})
		testkit.Must(t, err)
		testkit.Equal(t, "what a check finds", fmt.Sprint(findings), "[]")
	}
}

func checkHolds(t *testing.T, s *replica, want map[string]link.Record) {
	t.Helper()
	for key, record := range want {
		got, err := peek(t, s, key)
		testkit.Must(t, err)
		testkit.Equal(t, key, got.URL, record.URL)
	}
	testkit.Equal(t, "records", s.state.Figures().Totals.Records, int64(len(want)))
	for i, filter := range []link.Filter{{}, {Tags: []string{"TAG0"}}, {Owner: "u1"}, {State: link.Deleted}} {
		var picked []link.Record
		for _, record := range want {
			if filter.Matches(record) {
				picked = append(picked, record)
			}
		}
		slices.SortFunc(picked, func(a, b link.Record) int { return a.Position().Compare(b.Position()) })
		var urls []string
		for _, record := range picked {
			urls = append(urls, record.URL)
		}
		testkit.Equal(t, fmt.Sprintf("list %+v", filter), strings.Join(listed(t, s, filter), " "), strings.Join(urls, " "))
		testkit.Equal(t, "index entries", indexEntries(t, s, filter), max(1, len(picked)))
		if i == 0 {
			testkit.Equal(t, "links", s.state.Figures().Totals.Links, int64(len(picked)))
			wantRings(t, s, picked...)
		}
	}
}

func TestDamagedRecordIsNeitherAbsentNorFree(t *testing.T) {
	dir := testkit.Dir(t)
	s, _ := open(t, dir)
	put(t, s, newRecord("good", 1))
	put(t, s, newRecord("bad", 1))
	testkit.Must(t, os.Truncate(filepath.Join(dir, ring.Path("bad")), 10))

	_, err := wire.Get(t.Context(), s, "bad")
	wantError(t, "Get", err, wire.ErrUnreadable)
	_, err = wire.Put(t.Context(), s, newRecord("bad", 1))
	wantError(t, "Put", err, wire.ErrUnreadable)
	page, err := s.List(t.Context(), wire.Query{Limit: 10, Prefixes: cluster.AllPrefixes})
	testkit.Must(t, err)
	testkit.Equal(t, "links listed", len(page.Records), 1)
	testkit.Equal(t, "keys reported", strings.Join(page.Unreadable, " "), "bad")
}

func TestFailedWriteStopsWritesButNotReads(t *testing.T) {
	dir := testkit.Dir(t)
	s, stop := open(t, dir)
	put(t, s, newRecord("old", 1))
	obstacle := filepath.Join(dir, ring.Path("new")[:len("n/00")], ".new")
	testkit.Must(t, os.MkdirAll(obstacle, 0o700))

	_, err := wire.Put(t.Context(), s, newRecord("new", 1))
	wantError(t, "the write", err, wire.ErrUnavailable)
	_, err = wire.Put(t.Context(), s, newRecord("later", 1))
	testkit.Equal(t, "a later write may be tried elsewhere", wire.Refused(err), true)
	_, err = wire.Get(t.Context(), s, "new")
	wantError(t, "reading a key that is in the log alone", err, wire.ErrNoLeader)
	_, err = wire.Get(t.Context(), s, "old")
	wantError(t, "reading a stored key", err, nil)

	stop()
	testkit.Must(t, os.Remove(obstacle))
	s, _ = open(t, dir)
	checkHolds(t, s, map[string]link.Record{"old": newRecord("old", 1), "new": newRecord("new", 1)})
}

// onLogFiles returns a function that spoils each file of a folder's log whose name fits a pattern.
func onLogFiles(pattern string, spoil func(path string) error) func(dir string) error {
	return func(dir string) error {
		paths, err := filepath.Glob(filepath.Join(dir, logDir, pattern))
		for _, path := range paths {
			err = errors.Join(err, spoil(path))
		}
		return err
	}
}

func TestUnsafeFoldersAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(dir string) error
		cause string
	}{
		"no log":                 {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "log")) }, "is missing"},
		"no segment of the log":  {onLogFiles("segment-*", os.Remove), "is missing"},
		"no manifest of the log": {onLogFiles("manifest-*", os.Remove), "shortring recover"},
		"a segment cut short":    {onLogFiles("segment-*", func(path string) error { return os.Truncate(path, 50) }), "shortring recover"},
		"no pack":                {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "pack")) }, "pack is missing"},
	} {
		dir := testkit.Dir(t)
		s, stop := open(t, dir)
		put(t, s, newRecord("k", 1))
		stop()
		// The log of the second run has both a checkpoint and later entries.
		_, stop = open(t, dir)
		rewindLog := remember(t, filepath.Join(dir, logDir))
		stop()
		rewindLog()
		testkit.Must(t, c.spoil(dir))
		for range 2 {
			if _, _, err := tryOpen(t, dir); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Fatalf("%s: %v, want a refusal that says %q", name, err, c.cause)
			}
		}
	}
}

func TestSearchOutOfTimeReturnsACursor(t *testing.T) {
	s, _ := open(t, testkit.Dir(t))
	for _, key := range []string{"k1", "k2", "k3"} {
		put(t, s, newRecord(key, 1))
	}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	query := wire.Query{Filter: link.Filter{Text: "K1"}, Limit: 10, Prefixes: cluster.AllPrefixes}
	for _, want := range []int{0, 0, 1} {
		page, err := s.List(late, query)
		testkit.Must(t, err)
		testkit.Equal(t, "links found", len(page.Records), want)
		testkit.Equal(t, "ended", page.Next == nil, want == 1)
		query.After = page.Next
	}
}
