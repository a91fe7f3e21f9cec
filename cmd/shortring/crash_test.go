package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
)

// writer creates links and edits them, one call at a time, until a call fails.
type writer struct {
	name  string
	calls int
	keys  []string
	// acknowledged holds the link that the last successful call returned, for each key.
	acknowledged map[string]api.Link
	// unknown is the call that the crash cut off, which may or may not have happened.
	unknown struct{ key, url string }
	// written holds the keys whose files may have been written since the last checkpoint.
	written map[string]bool
}

func (w *writer) run(ctx context.Context, client *api.Client, done *atomic.Int64) error {
	for {
		w.calls++
		long := fmt.Sprintf("https://example.com/%s/%d", w.name, w.calls)
		var key string
		var link api.Link
		var err error
		switch {
		case w.calls%4 == 0 && len(w.keys) > 0:
			key = w.keys[w.calls/8%len(w.keys)] // This is often a key from before the node's last start.
			link, err = client.EditLink(ctx, key, api.LinkEdit{LongURL: api.Some(long)}, 0)
		case w.calls%4 == 1:
			key = fmt.Sprintf("%s-%d", w.name, w.calls)
			fallthrough
		default:
			link, err = client.CreateLink(ctx, api.NewLink{LongURL: long, CustomAlias: key}, "")
		}
		if err != nil {
			w.unknown.key = key
			w.unknown.url = long
			return err
		}
		if link.Revision == 1 {
			w.keys = append(w.keys, link.Key)
		}
		w.acknowledged[link.Key] = link
		w.written[link.Key] = true
		done.Add(1)
	}
}

func (w *writer) check(t *testing.T, node *process, listed map[string]api.Link) {
	t.Helper()
	visitor := dial(t, node.URL)
	for key, want := range w.acknowledged {
		got := listed[key]
		if key == w.unknown.key && got.Revision == want.Revision+1 {
			want.LongURL = w.unknown.url
			want.Revision = got.Revision
			w.acknowledged[key] = want
		}
		if got.LongURL != want.LongURL || got.Revision != want.Revision {
			t.Fatalf("%s was acknowledged as %q at revision %d, and is now %q at %d", key, want.LongURL, want.Revision, got.LongURL, got.Revision)
		}
		testkit.Equal(t, "a visit to "+key, visitor.get("/"+key), answer{status: http.StatusFound, location: want.LongURL})
	}
}

// writeUntilKilled runs the writers, and kills the node while their writes are under way.
func writeUntilKilled(t *testing.T, node *process, writers []*writer) {
	t.Helper()
	var done atomic.Int64
	var running sync.WaitGroup
	client := node.Client()
	for _, w := range writers {
		running.Go(func() {
			if problem, refused := errors.AsType[*api.Problem](w.run(t.Context(), client, &done)); refused {
				t.Errorf("a write was refused: %v", problem)
			}
		})
	}
	defer running.Wait()
	defer node.Kill()
	node.Await("enough is written", func() bool { return done.Load() >= 300 || t.Failed() })
}

// cutPower removes, truncates or zeroes each file that was written since the last checkpoint, as a power cut may.
func cutPower(t *testing.T, node *process, writers []*writer) {
	t.Helper()
	harms := []func(path string) error{
		os.Remove,
		func(path string) error { return os.Truncate(path, 0) },
		func(path string) error { return os.Truncate(path, 40) },
		func(path string) error { return os.WriteFile(path, make([]byte, 200), 0o600) },
	}
	n := 0
	for _, w := range writers {
		for key := range w.written {
			testkit.Must(t, harms[n%len(harms)](node.Path("data/"+ring.Path(key))))
			n++
		}
	}
}

// checkpoints returns the names of the tables of meta, as one string. The string changes when a checkpoint flushes
// meta, even if that checkpoint does not finish.
func checkpoints(t *testing.T, node *process) string {
	t.Helper()
	names, err := filepath.Glob(node.Path("data/meta/*.sst"))
	testkit.Must(t, err)
	return fmt.Sprint(names)
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for name, powerCut := range map[string]bool{"files kept": false, "unsynced files lost": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := startDaemon(t, "serve")
			writers := make([]*writer, 16)
			for i := range writers {
				writers[i] = &writer{name: fmt.Sprint("w", i), acknowledged: map[string]api.Link{}, written: map[string]bool{}}
			}
			last := checkpoints(t, node)
			// The first crash comes before any checkpoint, the second after a replay of the log, and the third after a
			// checkpoint.
			for round := range 3 {
				writeUntilKilled(t, node, writers)
				if checkpoints(t, node) != last {
					t.Log("a timed checkpoint has synced some files, so none is harmed")
				} else if powerCut {
					cutPower(t, node, writers)
				}
				node.Start()
				listed := allLinks(t, node.Client())
				for _, w := range writers {
					w.check(t, node, listed)
				}
				if round == 1 {
					node.Stop()
					if checkpoints(t, node) == last {
						t.Fatal("a clean stop left no new checkpoint")
					}
					last = checkpoints(t, node)
					for _, w := range writers {
						clear(w.written)
					}
					node.Start()
				}
			}
		})
	}
}
