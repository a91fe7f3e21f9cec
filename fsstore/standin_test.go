package fsstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/testkit"
	"shortring/ring"
)

func TestKeyThatIsBeingCreatedIsNeverReportedGone(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 1000, vfs.NewMem())
	const keys = 500
	var made atomic.Int64
	var readers sync.WaitGroup
	readers.Go(func() {
		for made.Load() < keys {
			// Read many keys at once, so that time passes between a key's lookup in the tree and its lookup in the
			// pack.
			next := make([]string, 50)
			for i := range next {
				next[i] = fmt.Sprint("k", made.Load()+int64(i))
			}
			s.GetAll(next, func(i int, value []byte, err error) {
				if !errors.Is(err, ErrAbsent) && string(value) != "value" {
					t.Errorf("%s: %q, %v", next[i], value, err)
				}
			})
		}
	})
	for ; made.Load() < keys; made.Add(1) {
		if err := s.Put(fmt.Sprint("k", made.Load()), []byte("value")); err != nil {
			t.Error(err)
		}
	}
	readers.Wait()
}

func TestWalkVisitsAKeyWhoseFileComesBackMeanwhile(t *testing.T) {
	dir := testkit.Dir(t)
	s := openIdleStore(t, dir, 1000, vfs.NewMem())
	testkit.Must(t, errors.Join(s.PutPacked("k1", []byte("packed")), s.Put("k2", []byte("lost")), s.Put("k3", []byte("lost"))))
	testkit.Must(t, os.RemoveAll(filepath.Join(dir, "k")))
	var visits []string
	testkit.Must(t, s.Walk('k', func(key string, value []byte, err error) error {
		visits = append(visits, fmt.Sprintf("%s %s %v", key, value, errors.Is(err, ErrGone)))
		return s.Put("k2", []byte("repaired"))
	}))
	testkit.Equal(t, "visits", fmt.Sprint(visits), "[k1 packed false k2 repaired false k3  true]")
}

func TestKeepFinishesAWriteThatReachedOnlyTheFile(t *testing.T) {
	dir := testkit.Dir(t)
	s := openIdleStore(t, dir, 1000, vfs.NewMem())
	testkit.Must(t, s.PutPacked("edited", []byte("old")))
	for _, key := range []string{"edited", "made"} {
		testkit.Must(t, errors.Join(s.tree.put(key, []byte("new")), s.Keep(key)))
		testkit.Must(t, os.Remove(filepath.Join(dir, ring.Path(key))))
	}
	value, err := s.Get("edited")
	testkit.Must(t, err)
	testkit.Equal(t, "the value that the pack has", string(value), "new")
	_, err = s.Get("made")
	testkit.Equal(t, "the new key is gone, and not absent", errors.Is(err, ErrGone), true)
}
