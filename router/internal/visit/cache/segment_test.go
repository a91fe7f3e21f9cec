package cache

import (
	"hash/crc64"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"shortring/internal/testkit"
)

var crcTable = crc64.MakeTable(crc64.ECMA)

// fixedHash is the same in every run, unlike the cache's own hash.
func fixedHash(key []byte) uint64 {
	return crc64.Checksum(key, crcTable)
}

// testedFlat is a flat tier that hashes its keys by itself.
type testedFlat struct {
	*flat
	hash func(key []byte) uint64
}

func openFlat(t *testing.T, maxBytes int, hash func(key []byte) uint64) testedFlat {
	t.Helper()
	f, err := newFlat(maxBytes, hash)
	testkit.Must(t, err)
	t.Cleanup(f.close)
	return testedFlat{flat: f, hash: hash}
}

func (f testedFlat) put(it item) {
	hash := f.hash([]byte(it.key))
	f.segment(hash).put(hash, it)
}

func (f testedFlat) get(key string) (held item, found bool) {
	hash := f.hash([]byte(key))
	held, _, found = f.segment(hash).get(hash, []byte(key))
	return held, found
}

// count returns how many of the keys from first to before end are found.
func (f testedFlat) count(first, end int) (count int) {
	for number := first; number < end; number++ {
		if _, found := f.get(strconv.Itoa(number)); found {
			count++
		}
	}
	return count
}

func (f testedFlat) fill(first, end int) {
	for number := first; number < end; number++ {
		f.put(item{key: strconv.Itoa(number), value: strings.Repeat("u", 100)})
	}
}

func TestFlatTierGivesTheLatestItemOrNothing(t *testing.T) {
	hashes := map[string]func(key []byte) uint64{
		"a good hash":  fixedHash,
		"three hashes": func(key []byte) uint64 { return fixedHash(key) % 3 * (math.MaxUint64 / 3) },
	}
	for name, hash := range hashes {
		for _, size := range []int{1, 5000, 28 << 10} {
			t.Run(name+" in "+strconv.Itoa(size), func(t *testing.T) {
				f := openFlat(t, size, hash)
				random := rand.New(rand.NewPCG(1, uint64(size)))
				latest := map[string]item{}
				for step := range 20_000 {
					key := strconv.Itoa(random.IntN(1 + random.IntN(500)))
					mustHave := false
					switch random.IntN(8) {
					case 0:
						f.segment(hash([]byte(key))).remove(hash([]byte(key)), []byte(key))
						delete(latest, key)
					case 1, 2, 3:
						latest[key] = item{
							key: key, plain: random.IntN(2) == 0, value: strings.Repeat(strconv.Itoa(step), random.IntN(1<<random.IntN(9))),
							stamp: stamp{generation: random.Uint32() >> random.IntN(33), streamID: random.Uint64() >> random.IntN(65)},
						}
						f.put(latest[key])
						mustHave = rowBytes(latest[key]) <= len(f.segments[0].ring)
					}
					held, found := f.get(key)
					if found && held != latest[key] || !found && mustHave {
						t.Fatalf("step %d: got %+v, want %+v", step, held, latest[key])
					}
				}
			})
		}
	}
}

func TestItemThatIsTooLargeRemovesTheOlderOne(t *testing.T) {
	f := openFlat(t, maxSegmentBytes, fixedHash)
	for size, fits := range map[int]bool{maxRowBytes: true, maxRowBytes + 1: false} {
		large := item{key: "k"}
		f.put(large)
		large.value = strings.Repeat("u", size-rowBytes(large))
		f.put(large)
		held, found := f.get("k")
		testkit.Equal(t, "found", found, fits)
		testkit.Equal(t, "whole", held == large, fits)
	}
}

func TestFlatTierUsesAllItsSegments(t *testing.T) {
	f := openFlat(t, 2*maxSegmentBytes, fixedHash)
	f.fill(0, 50_000)
	// The rings have room for 17,500 of these rows.
	testkit.Equal(t, "nearly all of the newest are found", f.count(33_000, 50_000) > 16_800, true)
	testkit.Equal(t, "the oldest", f.count(0, 30_000), 0)
}

func TestScanEvictsOtherLinksBeforeThoseWithHits(t *testing.T) {
	f := openFlat(t, 256<<10, fixedHash) // This holds about 2,200 rows.
	for number := range 50 {
		f.fill(number, number+1)
		f.fill(1000+10*number, 1010+10*number)
	}
	for range 4 {
		f.count(0, 50)
	}
	f.fill(10_000, 15_000)
	testkit.Equal(t, "links with hits", f.count(0, 50), 50)
	testkit.Equal(t, "links without", f.count(1000, 1500), 0)
	f.fill(20_000, 30_000)
	testkit.Equal(t, "links whose hits are long past", f.count(0, 50), 0)
}

func TestFetchingOneLinkAgainAndAgainEvictsNothing(t *testing.T) {
	f := openFlat(t, 64<<10, fixedHash)
	f.fill(0, 100)
	for range 2000 {
		f.fill(0, 1)
	}
	testkit.Equal(t, "links", f.count(0, 100), 100)
}

func TestClosedFlatTierTouchesNoMemory(t *testing.T) {
	f := openFlat(t, 64<<10, fixedHash)
	f.fill(0, 10)
	f.close()
	f.fill(0, 10)
	testkit.Equal(t, "links", f.count(0, 10), 0)
}

func TestConcurrentReadersOfASegmentGetWholeRows(t *testing.T) {
	var s segment
	s.use(make([]byte, 8<<10), fixedHash) // The race detector watches only memory that Go has allocated.
	var items []item
	for number := range 12 { // These do not all fit, so rows are moved and overwritten all the time.
		items = append(items, item{key: strconv.Itoa(number), value: strings.Repeat(string(rune('a'+number)), 1000+number)})
	}
	var group sync.WaitGroup
	for client := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(client, 0))
			for range 20_000 {
				want := items[random.IntN(len(items))]
				hash := fixedHash([]byte(want.key))
				held, _, found := s.get(hash, []byte(want.key))
				if !found {
					s.put(hash, want)
				} else if held != want {
					t.Errorf("the key %s has the item %+v", want.key, held)
					return
				}
			}
		})
	}
	group.Wait()
}
