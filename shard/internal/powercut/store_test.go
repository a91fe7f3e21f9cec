package powercut

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"shortring/fsstore"
	"shortring/internal/testkit"
	"shortring/ring"
)

// write is an entry of a log. It removes the key if it has no value.
type write struct {
	key, value string
	bulk       bool
}

// loggedStore drives a store as a shard does: it logs each write first, and replays the log since the last sync.
type loggedStore struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	on     *Disk
	store  *fsstore.Store
	keys   []string
	log    []write
	want   map[string]string
	writes int
}

// All keys are in one ring, and most of them are soon files, so that a start does not list the ring and mend its count.
func TestPowerCutsLeaveTheStoresValuesAndCountRight(t *testing.T) {
	startsWithFilter := 0
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := &loggedStore{t: t, random: random, dir: t.TempDir(), want: map[string]string{}}
		for i := uint64(0); len(l.keys) < 400; i++ {
			if key := ring.Generate('a', i); ring.Of(key) == 0 {
				l.keys = append(l.keys, key)
			}
		}
		opsLeft := 0
		var err error
		l.on, err = New(l.dir, func(Op) bool {
			opsLeft--
			return opsLeft == 0
		})
		testkit.Must(t, err)
		for range 12 {
			opsLeft = 1 + random.IntN(1200)
			l.on.SyncsFileByFile = seed%2 == 0
			l.openAndReplay()
			l.check(seed)
			if l.store.Stats().FilterBytes > 0 {
				startsWithFilter++
			}
			for l.on.On() {
				l.takeRandomStep()
			}
			testkit.Must(t, l.store.Close())
			l.on, err = l.on.Restart(random)
			testkit.Must(t, err)
		}
	}
	testkit.Equal(t, "the filter of keys was in use at some starts", startsWithFilter > 0, true)
}

func (l *loggedStore) openAndReplay() {
	var err error
	l.store, err = fsstore.Open(l.dir, fsstore.Options{LooseLimit: 1000, Disk: l.on, Logger: testkit.Logger(l.t)})
	testkit.Must(l.t, err)
	for _, w := range l.log {
		// Values begin with their serial number, so the later of two is the greater.
		if held, _ := l.store.Get(w.key); w.value != "" && string(held) >= w.value {
			testkit.Must(l.t, l.store.Keep(w.key))
			continue
		}
		// A replay need not send a value where it went the first time.
		w.bulk = l.random.IntN(4) == 0
		l.apply(w)
	}
}

func (l *loggedStore) apply(w write) {
	switch {
	case w.value == "":
		testkit.Must(l.t, l.store.Delete(w.key))
	case w.bulk:
		testkit.Must(l.t, l.store.PutPacked(w.key, []byte(w.value)))
	default:
		testkit.Must(l.t, l.store.Put(w.key, []byte(w.value)))
	}
}

func (l *loggedStore) takeRandomStep() {
	step := l.random.IntN(100)
	switch {
	case step < 1:
		testkit.Must(l.t, l.store.Pack(l.t.Context()))
	case step < 5:
		testkit.Must(l.t, l.store.Sync())
		if l.on.On() {
			l.log = nil
		}
	default:
		l.writes++
		w := write{key: l.keys[l.random.IntN(len(l.keys))], bulk: step < 30}
		if step < 92 {
			// The values are large and do not compress, so that the pack grows enough for its filter to be saved.
			var value strings.Builder
			fmt.Fprintf(&value, "%08d", l.writes)
			for range 500 {
				fmt.Fprintf(&value, "%016x", l.random.Uint64())
			}
			w.value = value.String()
		}
		l.log = append(l.log, w)
		l.want[w.key] = w.value
		l.apply(w)
	}
}

func (l *loggedStore) check(seed uint64) {
	files := int64(0)
	counted := l.store.Stats().Loose
	for _, key := range l.keys {
		value, err := l.store.Get(key)
		if string(value) != l.want[key] || err != nil && !errors.Is(err, fsstore.ErrAbsent) {
			l.t.Fatalf("seed %d: %s is %.8q, %v, want %.8q", seed, key, value, err, l.want[key])
		}
		loose, err := l.store.Loose(key)
		testkit.Must(l.t, err)
		if loose {
			files++
		}
	}
	testkit.Equal(l.t, fmt.Sprint("the count of files, with seed ", seed), counted, files)
}
