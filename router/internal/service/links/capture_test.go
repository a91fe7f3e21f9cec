package links

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/ring"
)

// readCounter is a store that counts the calls to Get.
type readCounter struct {
	wire.Records
	reads *int
}

func (c readCounter) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	*c.reads++
	return c.Records.Get(ctx, keys)
}

// beforeKeyStart is a store that acts like a node of an earlier release, whose lists ignore the filter KeyStart.
type beforeKeyStart struct{ wire.Records }

func (b beforeKeyStart) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	query.Filter.KeyStart = ""
	query.Prefixes = ring.Alphabet
	return b.Records.List(ctx, query)
}

func TestGeneratedKeyCapturesNoVisitsAndItsRetryFindsIt(t *testing.T) {
	request := api.NewLink{LongURL: "https://example.com/"}
	create := func(store wire.Records, a, b cluster.PrefixState) string {
		service, admin := newTestService(t, store, a, b)
		made, _, err := service.Create(t.Context(), author(admin, "bob"), request, "order-1")
		testkit.Must(t, err)
		return made.Key
	}
	// Because of the idempotency key, the same keys are drawn in every store.
	firstDraw := create(shardtest.Start(t), cluster.Open, cluster.Standby)
	testkit.Equal(t, firstDraw+" has capitals", hasCapitals(firstDraw), true)

	store := shardtest.Start(t)
	service, admin := newTestService(t, store, cluster.Open, cluster.Standby)
	importAtSameTime(t, service, admin, strings.ToLower(firstDraw))
	key := create(store, cluster.Open, cluster.Standby)
	testkit.Equal(t, "the first draw was passed over", key != firstDraw, true)
	testkit.Equal(t, "the retry's key", create(store, cluster.Open, cluster.Standby), key)
	testkit.Equal(t, "the retry's key once its prefix is sealed", create(store, cluster.Sealed, cluster.Open), key)
}

func TestCreateFailsWhileAKeyThatItCouldCaptureCannotBeRead(t *testing.T) {
	store := shardtest.Start(t)
	service, admin := newTestService(t, store, cluster.Open, cluster.Standby)
	importAtSameTime(t, service, author(admin, "bob"), "Spring")

	service, _ = newTestService(t, prefixDown{Records: store, prefix: 's'}, cluster.Open, cluster.Standby)
	bob := author(admin, "bob")
	_, _, err := service.Create(t.Context(), bob, api.NewLink{LongURL: "https://example.com/", Alias: "Sale"}, "")
	testkit.Equal(t, fmt.Sprint("unavailable: ", err), errors.Is(err, wire.ErrUnavailable), true)
	_, err = wire.Get(t.Context(), store, "Sale")
	testkit.Equal(t, "nothing is stored", errors.Is(err, wire.ErrAbsent), true)
	importAtSameTime(t, service, bob, "Spring") // Repeating an import needs only the link's own key to be readable.
}

func TestCaptureCheckBatchesItsReadsAndSkipsPlainKeys(t *testing.T) {
	reads := 0
	service, admin := newTestService(t, readCounter{Records: shardtest.Start(t), reads: &reads}, cluster.Open, cluster.Standby)
	numbered := func(stem string) (keys []string) {
		for i := range 50 {
			keys = append(keys, fmt.Sprint(stem, i))
		}
		return keys
	}
	importAtSameTime(t, service, admin, numbered("Admins/")...)
	importAtSameTime(t, service, author(admin, "bob"), numbered("plain-")...)
	testkit.Equal(t, "reads for keys that can capture nothing", reads, 0)
	importAtSameTime(t, service, author(admin, "bob"), numbered("Mixed")...)
	testkit.Equal(t, "reads for keys with capitals", reads, 1)
}

func TestNodeOfAnEarlierReleaseFindsTheKeysUnderAForwarder(t *testing.T) {
	service, admin := newTestService(t, beforeKeyStart{shardtest.Start(t)}, cluster.Open, cluster.Standby)
	importAtSameTime(t, service, admin, "docs/install", "my-help/start")
	forwarder := func(key string) captureCheck {
		return captureCheck{field: "alias", key: key, forwards: true}
	}
	errs := service.findCaptures(t.Context(), author(admin, "bob"), []captureCheck{forwarder("Docs"), forwarder("Help")})
	testkit.Equal(t, "Docs is refused", isCapture(errs[0]), true)
	testkit.Must(t, errs[1])
}
