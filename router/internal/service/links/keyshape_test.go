package links

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/ring"
)

const destination = "https://example.com/"

var shortReadable = api.NewLink{LongURL: destination, KeyLength: link.MinKeyLength, Readable: new(true)}

// crowdedStore is a store in which a stranger has a share of all keys of the shortest length. Storing so many links
// would take minutes, so a hash of the key says whether the stranger has it. All other keys are in a real shard.
type crowdedStore struct {
	wire.Records
	percent uint64
	// writes counts the calls to Put, and keysRead counts the keys of all calls to Get.
	writes, keysRead atomic.Int64
}

// strangersLink returns the stranger's record for a key, or nil if the stranger does not have that key.
func (s *crowdedStore) strangersLink(key string) []byte {
	if len(key) != link.MinKeyLength || xxhash.Sum64String(key)%100 >= s.percent {
		return nil
	}
	return []byte("https://example.com/other\n" + `{"rev":1,"state":"active","owner":"stranger"}`)
}

func (s *crowdedStore) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	s.keysRead.Add(int64(len(keys)))
	results, err := s.Records.Get(ctx, keys)
	for i := range results {
		data := s.strangersLink(keys[i])
		if data != nil {
			results[i] = wire.Result{Data: data}
		}
	}
	return results, err
}

func (s *crowdedStore) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	s.writes.Add(1)
	isTaken := func(write wire.Write) bool { return s.strangersLink(write.Key) != nil }
	results, err := s.Records.Put(ctx, slices.DeleteFunc(slices.Clone(writes), isTaken))
	if err != nil {
		return nil, err
	}
	for i, write := range writes {
		if isTaken(write) {
			results = slices.Insert(results, i, wire.Result{Data: s.strangersLink(write.Key), Err: wire.ErrConflict})
		}
	}
	return results, nil
}

func createOne(t *testing.T, service *Service, caller Caller, request api.NewLink, idempotencyKey string) string {
	t.Helper()
	made, _, err := service.Create(t.Context(), caller, request, idempotencyKey)
	testkit.Must(t, err)
	return made.Key
}

// createMany makes count links in one bulk call, and returns their keys.
func createMany(t *testing.T, service *Service, caller Caller, request api.NewLink, count int, idempotencyKey string) []string {
	t.Helper()
	outcomes, err := service.CreateAll(t.Context(), caller, slices.Repeat([]Wanted{{Link: request}}, count), idempotencyKey)
	testkit.Must(t, err)
	var keys []string
	for _, outcome := range outcomes {
		testkit.Must(t, outcome.Err)
		keys = append(keys, outcome.Link.Key)
	}
	return keys
}

// changeCatalog gives the service a newer catalog.
func changeCatalog(t *testing.T, service *Service, change func(*cluster.Catalog)) {
	t.Helper()
	catalog, err := service.catalog.Current().Clone()
	testkit.Must(t, err)
	catalog.Revision++
	change(catalog)
	service.catalog.Adopt(catalog)
}

func setDefaultShape(t *testing.T, service *Service, shape link.KeyShape) {
	t.Helper()
	changeCatalog(t, service, func(catalog *cluster.Catalog) {
		domain := catalog.Domains[link.DefaultDomain]
		domain.SetKeyShape(shape)
		catalog.Domains = map[string]cluster.Domain{link.DefaultDomain: domain}
	})
}

func isOtherFieldsError(err error) bool {
	problem, refused := errors.AsType[*api.Problem](err)
	return refused && problem.Status == http.StatusUnprocessableEntity
}

// A retry may reach a router of the first release. That release made the nth key with ring.Generate, from the first 64
// bits of a hash, and made an unguessable key by appending the keys of the later bits.
func TestDefaultKeysAreThoseOfTheFirstRelease(t *testing.T) {
	seeded := draws{seed: []byte("seed")}
	usual := keySequence{draws: seeded, prefix: 'a', shape: link.DefaultKeyShape}
	long := keySequence{draws: seeded, prefix: 'a', shape: link.KeyShape{Length: link.MaxKeyLength}}
	for n := range deterministicDraws {
		want := "a"
		for part := range slices.Chunk(keyedHash(seeded.seed, string(rune(n))), 8) {
			want += ring.Generate('a', binary.BigEndian.Uint64(part))[1:]
		}
		for _, keys := range []*keySequence{&usual, &long} {
			key, _ := keys.next()
			keys.skip(true)
			testkit.Equal(t, fmt.Sprint("draw ", n), key, want[:keys.shape.Length])
		}
	}
}

// The manual gives the number of readable keys of each length. A guess would hit more often than that number says if
// some characters, or some pairs of them, were likelier than others.
func TestReadableKeysUseEveryPairOfCharactersEqually(t *testing.T) {
	const (
		pairs       = len(link.ReadableAlphabet) * len(link.ReadableAlphabet)
		keysPerPair = 40
	)
	var counts [link.MaxKeyLength]map[string]int
	for position := range counts {
		counts[position] = map[string]int{}
	}
	for i := range pairs * keysPerPair {
		key := draws{seed: fmt.Append(nil, i)}.nth(0).key('a', link.KeyShape{Length: link.MaxKeyLength, Readable: true})
		for position := 2; position < len(key); position++ {
			counts[position][key[position-1:position+1]]++
		}
	}
	for position := 2; position < len(counts); position++ {
		testkit.Equal(t, "the different pairs", len(counts[position]), pairs)
		chiSquare := 0
		for _, count := range counts[position] {
			chiSquare += (count - keysPerPair) * (count - keysPerPair)
		}
		// The statistic has a mean of 960 and a standard deviation of 44.
		if chiSquare/keysPerPair > 1200 {
			t.Errorf("the pairs that end at %d are uneven: chi-square is %d", position, chiSquare/keysPerPair)
		}
	}
}

func TestCrowdedLengthGrowsByOneAndRetriesFindTheirLinks(t *testing.T) {
	const count = 500
	for percent, longer := range map[uint64]struct{ least, most int }{0: {0, 0}, 50: {30, 110}, 100: {count, count}} {
		store := &crowdedStore{Records: shardtest.Start(t), percent: percent}
		service, admin := newTestService(t, store, cluster.Open, cluster.Standby)
		keys := createMany(t, service, admin, shortReadable, count, "order-1")
		byLength := map[int]int{}
		for _, key := range keys {
			byLength[len(key)]++
		}
		if byLength[5]+byLength[6] != count || byLength[6] < longer.least || byLength[6] > longer.most {
			t.Errorf("at %d%% full, the keys have the lengths %v", percent, byLength)
		}
		testkit.Equal(t, "the writes are few", store.writes.Load() <= collisionsPerLength+1, true)

		// Only the first retry can find its links by writing. The second has to search a prefix that is sealed.
		testkit.Equal(t, "a retry", slices.Equal(createMany(t, service, admin, shortReadable, count, "order-1"), keys), true)
		service, _ = newTestService(t, store, cluster.Sealed, cluster.Open)
		testkit.Equal(t, "a later retry", slices.Equal(createMany(t, service, admin, shortReadable, count, "order-1"), keys), true)
	}
}

func TestReuseFindsAGrownKeyAndDeletedLinksGrowNoKey(t *testing.T) {
	request := shortReadable
	request.Reuse = true
	service, admin := newTestService(t, &crowdedStore{Records: shardtest.Start(t), percent: 100}, cluster.Open, cluster.Standby)
	grown := createOne(t, service, admin, request, "")
	testkit.Equal(t, "the length at a full length", len(grown), 6)
	testkit.Equal(t, "the reused key", createOne(t, service, admin, request, ""), grown)

	service, admin = newTestService(t, shardtest.Start(t), cluster.Open, cluster.Standby)
	for range 2 * collisionsPerLength {
		key := createOne(t, service, admin, request, "")
		testkit.Equal(t, "the length after deletes", len(key), 5)
		testkit.Must(t, service.Delete(t.Context(), admin, Target{Key: key}))
	}
}

func TestIdempotencyKeyWithAnotherShapeIsRefused(t *testing.T) {
	requests := []api.NewLink{
		{LongURL: destination}, {LongURL: destination, Unguessable: true}, shortReadable,
		{LongURL: destination, KeyLength: 5}, {LongURL: destination, KeyLength: 12}, {LongURL: destination, KeyLength: 22},
		{LongURL: destination, Readable: new(true)}, {LongURL: destination, Readable: new(false)},
	}
	service, admin := newTestService(t, &crowdedStore{Records: shardtest.Start(t), percent: 100}, cluster.Open, cluster.Standby)
	for i, first := range requests {
		single := fmt.Sprint("single ", i)
		bulk := fmt.Sprint("bulk ", i)
		createOne(t, service, admin, first, single)
		createMany(t, service, admin, first, 3*sampledLinks, bulk)
		for j, second := range requests {
			what := fmt.Sprintf("request %d after request %d gets 422", j, i)
			_, _, err := service.Create(t.Context(), admin, second, single)
			testkit.Equal(t, what, isOtherFieldsError(err), i != j)
			outcomes, err := service.CreateAll(t.Context(), admin, slices.Repeat([]Wanted{{Link: second}}, 3*sampledLinks), bulk)
			testkit.Must(t, err)
			for _, outcome := range outcomes {
				testkit.Equal(t, what+" in bulk", isOtherFieldsError(outcome.Err), i != j)
			}
		}
	}
}

func TestNewBulkCallSearchesForOnlyASampleOfItsLinks(t *testing.T) {
	store := &crowdedStore{Records: shardtest.Start(t)}
	service, admin := newTestService(t, store, cluster.Open, cluster.Joining)
	createMany(t, service, admin, api.NewLink{LongURL: destination}, 500, "")
	testkit.Equal(t, "keys read with no idempotency key", store.keysRead.Load(), 0)
	createMany(t, service, admin, api.NewLink{LongURL: destination}, 500, "order-1")
	testkit.Equal(t, "few keys are read", store.keysRead.Load() <= int64(sampledLinks*(len(everyShape)+2)), true)
}

func TestRetriesAndImportsFindTheirLinksAfterTheDefaultChanges(t *testing.T) {
	service, admin := newTestService(t, &crowdedStore{Records: shardtest.Start(t), percent: 70}, cluster.Open, cluster.Joining)
	shapes := []link.KeyShape{link.DefaultKeyShape, {Length: 5, Readable: true}, {Length: 9}, link.DefaultKeyShape, {Length: 5}}
	var (
		rows    []Row
		wanted  []Wanted
		earlier [2][]string
	)
	for _, shape := range shapes {
		setDefaultShape(t, service, shape)
		// Each call repeats the links of the call before, and adds so many that the sample can miss the old ones.
		old := len(rows)
		for range 1 + 10*min(old, 4) {
			url := fmt.Sprint(destination, len(rows))
			rows = append(rows, Row{Link: api.LinkData{LongURL: url}})
			wanted = append(wanted, Wanted{Link: api.NewLink{LongURL: url}})
		}
		dry, err := Importer{service}.Import(t.Context(), admin, rows, api.ImportMode{DryRun: true})
		testkit.Must(t, err)
		imported, err := Importer{service}.Import(t.Context(), admin, rows, api.ImportMode{})
		testkit.Must(t, err)
		created, err := service.CreateAll(t.Context(), admin, wanted, "order-1")
		testkit.Must(t, err)
		for i, result := range imported.Results {
			testkit.Must(t, created[i].Err)
			testkit.Equal(t, "the row is new", result.Outcome == api.ImportCreated, i >= old)
			testkit.Equal(t, "the dry run's outcome", dry.Results[i].Outcome, result.Outcome)
			for kind, key := range []string{path.Base(result.ShortURL), created[i].Link.Key} {
				if i < old {
					testkit.Equal(t, "the key of a repeated link", key, earlier[kind][i])
					continue
				}
				earlier[kind] = append(earlier[kind], key)
				hasLength := len(key) == shape.Length || shape.Length == 5 && len(key) == 6
				testkit.Equal(t, fmt.Sprint(key, " has the shape ", shape), hasLength && (!shape.Readable || link.IsReadable(key)), true)
			}
		}
	}
}

func TestReadableKeyNeverBeginsWithALookAlike(t *testing.T) {
	for _, open := range []byte("iloAIO01") {
		service, admin := newTestService(t, shardtest.Start(t), cluster.Open, cluster.Open)
		changeCatalog(t, service, func(catalog *cluster.Catalog) {
			catalog.SetState('a', cluster.Sealed, time.Now().Add(-2*retryWindow))
			catalog.SetState('b', cluster.Sealed, time.Now().Add(-2*retryWindow))
			catalog.SetState(open, cluster.Open, time.Now())
		})
		testkit.Equal(t, "the prefix of a usual key", createOne(t, service, admin, api.NewLink{LongURL: destination}, "")[0], open)
		keys := createMany(t, service, admin, shortReadable, 20, "order-1")
		testkit.Equal(t, fmt.Sprint(keys, " are readable"), link.IsReadable(strings.Join(keys, "")), true)

		changeCatalog(t, service, func(catalog *cluster.Catalog) {
			catalog.SetState(open, cluster.Sealed, time.Now())
			catalog.SetState('c', cluster.Open, time.Now())
		})
		testkit.Equal(t, "a retry", slices.Equal(createMany(t, service, admin, shortReadable, 20, "order-1"), keys), true)
		testkit.Equal(t, "the prefix once a readable one is open", createOne(t, service, admin, shortReadable, "")[0], 'c')
	}
}

func TestShortKeyIsNeverReserved(t *testing.T) {
	var number uint64
	for _, character := range slices.Backward([]byte("dMin")) {
		number = number*uint64(len(ring.Alphabet)) + uint64(strings.IndexByte(ring.Alphabet, character))
	}
	for label, reserved := range map[string]bool{link.DefaultDomain: true, "go.example.com": false} {
		keys := keySequence{draws: draws{first: &draw{number}, label: label}, prefix: 'a', shape: link.KeyShape{Length: 5}}
		key, _ := keys.next()
		testkit.Equal(t, "adMin is skipped on "+label, key != link.Stored("adMin", label), reserved)
	}
}

func TestShortKeyTakesNoVisitsEvenFromTheCallersOwnLink(t *testing.T) {
	request := api.NewLink{LongURL: destination, KeyLength: 5}
	service, admin := newTestService(t, shardtest.Start(t), cluster.Open, cluster.Standby)
	// Because of the idempotency key, the same keys are drawn in every store.
	firstDraw := createOne(t, service, admin, request, "order-2")
	testkit.Equal(t, firstDraw+" has capitals", hasCapitals(firstDraw), true)

	store := shardtest.Start(t)
	service, admin = newTestService(t, store, cluster.Open, cluster.Standby)
	importAtSameTime(t, service, admin, strings.ToLower(firstDraw))
	key := createOne(t, service, admin, request, "order-2")
	testkit.Equal(t, "the first draw was passed over", key != firstDraw, true)
	service, _ = newTestService(t, store, cluster.Sealed, cluster.Open)
	testkit.Equal(t, "the retry's key", createOne(t, service, admin, request, "order-2"), key)
}
