package fsstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"shortring/internal/disk"
	"shortring/internal/testkit"
	"shortring/ring"
)

const allPrefixes = ring.Alphabet + string(ring.Other)

var oddKeys = []string{
	"aK3x9Qz", "aK3x9Qy", "AK3x9Qz", "aK3x9Q", "docs", "docs/api", "docs/api/v1", "скидка", "=catalog", "_", "-", "~", ".new", "...",
	strings.Repeat("x", 255),
}

// tier is the methods that the tree and the pack have in common. Writes of the same key must not run concurrently.
type tier interface {
	get(key string) ([]byte, error)
	put(key string, value []byte) error
	delete(key string) error
	// keys visits the keys of one prefix.
	keys(prefix byte, visit func(key string) error) error
	sync() error
	close() error
}

func (p *pack) keys(prefix byte, visit func(key string) error) error {
	return p.walk(prefix, func(key string, _ []byte) error { return visit(key) })
}

// eachTier runs a test on the tree and on the pack. Each call of open closes the tier, if it is open, and reopens it.
func eachTier(t *testing.T, test func(t *testing.T, open func() tier)) {
	t.Helper()
	for name, open := range map[string]func(dir string) (tier, error){
		"tree": func(dir string) (tier, error) { return openTree(&disk.Real{}, dir) },
		"pack": func(dir string) (tier, error) {
			return openPack(dir, Options{Logger: testkit.Logger(t), Disk: &disk.Real{}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Dir(t)
			var current tier
			t.Cleanup(func() { testkit.Must(t, current.close()) })
			test(t, func() tier {
				if current != nil {
					testkit.Must(t, errors.Join(current.sync(), current.close()))
				}
				var err error
				current, err = open(dir)
				testkit.Must(t, err)
				return current
			})
		})
	}
}

func TestTierBehavesAsAMap(t *testing.T) {
	eachTier(t, func(t *testing.T, open func() tier) { //nolint:thelper // the test itself
		store := open()
		random := rand.New(rand.NewPCG(3, 4))
		want := map[string]string{}
		for step := range 3000 {
			key := oddKeys[random.IntN(len(oddKeys))]
			switch random.IntN(3) {
			case 0:
				want[key] = strings.Repeat(fmt.Sprintf("%d\n\x00", step), random.IntN(4)*random.IntN(200))
				testkit.Must(t, store.put(key, []byte(want[key])))
			case 1:
				delete(want, key)
				testkit.Must(t, store.delete(key))
			}
			if step%300 == 0 {
				store = open()
				var keys []string
				for _, prefix := range []byte(allPrefixes) {
					testkit.Must(t, store.keys(prefix, func(key string) error {
						testkit.Equal(t, "prefix of "+key, ring.Prefix(key), prefix)
						keys = append(keys, key)
						return nil
					}))
				}
				slices.Sort(keys)
				testkit.Equal(t, "keys", fmt.Sprint(keys), fmt.Sprint(slices.Sorted(maps.Keys(want))))
			}
			got, err := store.get(key)
			value, stored := want[key]
			if string(got) != value || stored && err != nil || !stored && !errors.Is(err, ErrAbsent) {
				t.Fatalf("step %d: get(%q) = %q, %v, want %q", step, key, got, err, value)
			}
		}
	})
}

func TestTierKeepsValuesOfEverySize(t *testing.T) {
	eachTier(t, func(t *testing.T, open func() tier) { //nolint:thelper // the test itself
		store := open()
		for size := range 2200 {
			value := bytes.Repeat([]byte{'v'}, size)
			testkit.Must(t, store.put("key", value))
			if got, err := store.get("key"); err != nil || !bytes.Equal(got, value) {
				t.Fatalf("%d bytes came back as %d, %v", size, len(got), err)
			}
		}
	})
}

func TestTierNeverShowsHalfAValue(t *testing.T) {
	eachTier(t, func(t *testing.T, open func() tier) { //nolint:thelper // the test itself
		store := open()
		value := func(i byte) []byte { return bytes.Repeat([]byte{i}, 1+7*int(i)) }
		testkit.Must(t, store.put("key", value(0)))
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() {
				for range 1000 {
					if got, err := store.get("key"); err != nil || !bytes.Equal(got, value(got[0])) {
						t.Errorf("got %q, %v", got, err)
						return
					}
				}
			})
		}
		for i := range 1000 {
			testkit.Must(t, store.put("key", value(byte(i))))
		}
		readers.Wait()
	})
}

func TestTierStopsAWalkAtTheFirstError(t *testing.T) {
	eachTier(t, func(t *testing.T, open func() tier) { //nolint:thelper // the test itself
		store := open()
		stop := errors.New("stop")
		visits := 0
		testkit.Must(t, errors.Join(store.put("k1", nil), store.put("k2", nil)))
		err := store.keys('k', func(string) error {
			visits++
			return stop
		})
		testkit.Equal(t, "stopped at once", errors.Is(err, stop) && visits == 1, true)
	})
}
