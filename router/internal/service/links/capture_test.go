package links

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/ring"
)

// counted is a store that counts its calls to read.
type counted struct {
	wire.Records
	reads *int
}

func (c counted) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	*c.reads++
	return c.Records.Get(ctx, keys)
}

// beforeKeyStart is a node of a release whose lists do not know the filter KeyStart.
type beforeKeyStart struct{ wire.Records }

func (b beforeKeyStart) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	query.Filter.KeyStart = ""
	query.Prefixes = ring.Alphabet
	return b.Records.List(ctx, query)
}

func TestDrawnKeyTakesNobodysVisitsAndItsRetryFindsIt(t *testing.T) {
	request := api.NewLink{LongURL: "https://example.com/"}
	create := func(store wire.Records, a, b cluster.PrefixState) string {
		service, admin := serviceUnder(t, store, a, b)
		made, _, err := service.Create(t.Context(), author(admin, "bob"), request, "order-1")
		testkit.Must(t, err)
		return made.Key
	}
	// The idempotency key makes the draws the same in every store.
	firstDraw := create(shardtest.Start(t), cluster.Open, cluster.Standby)
	testkit.Equal(t, firstDraw+" has capitals", hasCapitals(firstDraw), true)

	store := shardtest.Start(t)
	service, admin := serviceUnder(t, store, cluster.Open, cluster.Standby)
	importTied(t, service, admin, strings.ToLower(firstDraw))
	key := create(store, cluster.Open, cluster.Standby)
	testkit.Equal(t, "the first draw was passed over", key != firstDraw, true)
	testkit.Equal(t, "the retry's key", create(store, cluster.Open, cluster.Standby), key)
	testkit.Equal(t, "the retry's key once its prefix is sealed", create(store, cluster.Sealed, cluster.Open), key)
}

func TestKeyIsNotGivenWhileItsRivalCannotBeRead(t *testing.T) {
	store := shardtest.Start(t)
	service, admin := serviceUnder(t, store, cluster.Open, cluster.Standby)
	importTied(t, service, author(admin, "bob"), "Spring")

	service, _ = serviceUnder(t, without{Records: store, prefix: 's'}, cluster.Open, cluster.Standby)
	bob := author(admin, "bob")
	_, _, err := service.Create(t.Context(), bob, api.NewLink{LongURL: "https://example.com/", Alias: "Sale"}, "")
	testkit.Equal(t, fmt.Sprint("unavailable: ", err), errors.Is(err, wire.ErrUnavailable), true)
	_, err = wire.Get(t.Context(), store, "Sale")
	testkit.Equal(t, "nothing is stored", errors.Is(err, wire.ErrAbsent), true)
	importTied(t, service, bob, "Spring") // A repeat needs only its own key.
}

func TestRivalsAreReadTogetherAndOnlyWhereThereAreAny(t *testing.T) {
	reads := 0
	service, admin := serviceUnder(t, counted{Records: shardtest.Start(t), reads: &reads}, cluster.Open, cluster.Standby)
	numbered := func(stem string) (keys []string) {
		for i := range 50 {
			keys = append(keys, fmt.Sprint(stem, i))
		}
		return keys
	}
	importTied(t, service, admin, numbered("Admins/")...)
	importTied(t, service, author(admin, "bob"), numbered("plain-")...)
	testkit.Equal(t, "reads for keys that can capture nothing", reads, 0)
	importTied(t, service, author(admin, "bob"), numbered("Mixed")...)
	testkit.Equal(t, "reads for keys with capitals", reads, 1)
}

func TestNodeOfAnEarlierReleaseFindsTheKeysUnderAForwarder(t *testing.T) {
	service, admin := serviceUnder(t, beforeKeyStart{shardtest.Start(t)}, cluster.Open, cluster.Standby)
	importTied(t, service, admin, "docs/install", "my-help/start")
	forwarder := func(key string) claim {
		return claim{field: "alias", record: link.Record{Key: key, Settings: link.Settings{Options: link.Options{ForwardPath: true}}}}
	}
	verdicts := service.findCaptures(t.Context(), author(admin, "bob"), []claim{forwarder("Docs"), forwarder("Help")})
	testkit.Equal(t, "Docs is refused", isCapture(verdicts[0]), true)
	testkit.Must(t, verdicts[1])
}
