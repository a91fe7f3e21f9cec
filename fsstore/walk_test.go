package fsstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/testkit"
	"shortring/ring"
)

func TestWalkNeverReturnsAPackedValueThatAFileReplaced(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 100, vfs.NewMem())
	for _, key := range []string{"a1", "a2", "a3"} {
		testkit.Must(t, s.PutPacked(key, []byte("old")))
	}
	// Give two keys a file that differs from their packed value, as after a crash or when an operator has copied files
	// in.
	testkit.Must(t, errors.Join(s.tree.put("a2", []byte("new")), s.tree.put("a3", []byte("new"))))
	var seen []string
	testkit.Must(t, s.Walk('a', func(key string, value []byte, err error) error {
		seen = append(seen, key+"="+string(value))
		// At the first visit, one of these two keys has been visited and the other has not.
		return errors.Join(err, s.Delete("a2"), s.Delete("a3"))
	}))
	testkit.Equal(t, "visits", len(seen), 2)
	testkit.Equal(t, "the file's value", strings.HasSuffix(seen[0], "=new"), true)
	testkit.Equal(t, "the packed key", seen[1], "a1=old")
}

func TestWalkedValuesMayBeKept(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 0, vfs.NewMem())
	keys, want := fill(t, s, 20)
	testkit.Must(t, s.Walk('a', func(_ string, value []byte, err error) error {
		clear(value)
		return err
	}))
	checkContents(t, s, keys, want)
}

func BenchmarkWalkPackedKeys(b *testing.B) {
	const count = 100_000
	s, err := Open(b.TempDir(), Options{})
	testkit.Must(b, err)
	b.Cleanup(func() { testkit.Must(b, s.Close()) })
	value := bytes.Repeat([]byte{'v'}, 200)
	for range count {
		testkit.Must(b, s.Put(ring.Generate('a', rand.Uint64()), value))
	}
	testkit.Must(b, s.Sync())
	for b.Loop() {
		testkit.Must(b, s.Walk('a', func(_ string, _ []byte, err error) error { return err }))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/key")
}
