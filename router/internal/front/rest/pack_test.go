package rest_test

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

// unpackable answers a request to pack as a shard under --loose-limit=off does.
type unpackable struct{ wire.Shard }

func (unpackable) Pack(context.Context) error { return wire.ErrNeverPacks }

func refusingToPack(config *router.Config) {
	config.Nodes.Local = unpackable{config.Nodes.Local}
}

func (c caller) fill() *api.Fill {
	c.t.Helper()
	return decode[api.List[api.Prefix]](c.call("GET /prefixes", ""), http.StatusOK).Items[0].Fill
}

func (c caller) tier(key string) string {
	c.t.Helper()
	return decode[api.Location](c.call("GET /links/"+url.PathEscape(key)+"/location", ""), http.StatusOK).Tier
}

func (c caller) pack() {
	c.t.Helper()
	c.call("POST /prefixes/a/pack", "").is(http.StatusAccepted)
	testkit.Eventually(c.t, "the pack is done", func() bool { return !c.fill().Packing })
	testkit.Equal(c.t, "files left", c.fill().Loose, 0)
}

// onBothTiers runs a test twice. In the first run moveToTier does nothing, so links stay in the tree. In the second it
// moves all links to the pack.
func onBothTiers(t *testing.T, test func(admin caller, moveToTier func())) {
	t.Helper()
	t.Run("tree", func(t *testing.T) { test(start(t), func() {}) })
	t.Run("pack", func(t *testing.T) {
		admin := start(t)
		test(admin, admin.pack)
	})
}

func TestPackChangesOnlyTheTier(t *testing.T) {
	admin := start(t)
	made := admin.create(aliased("docs/api"))
	testkit.Equal(t, "tier", admin.tier(made.Key), "tree")
	admin.pack()
	testkit.Equal(t, "tier", admin.tier(made.Key), "pack")
	testkit.Equal(t, "the tier of an absent key", admin.tier("absent"), "")
	testkit.Equal(t, "link", toJSON(admin.get(made.Key)), toJSON(made))
	testkit.Equal(t, "links", admin.fill().Links, 1)
	admin.visit("Docs/API").leadsTo(somewhere)

	admin.call("POST /prefixes/b/pack", "").refused(http.StatusNotFound, "prefix", "has no node")
	admin.call("POST /prefixes/ab/pack", "").refused(http.StatusBadRequest, "prefix", "one character")
}

// unanswering is a shard that fails reads of the key "unknown".
type unanswering struct{ wire.Shard }

func (s unanswering) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	if keys[0] == "unknown" {
		return nil, wire.ErrUnavailable
	}
	return s.Shard.Get(ctx, keys)
}

func TestKeyOfUnknownStateHasNoTier(t *testing.T) {
	admin := start(t, func(config *router.Config) { config.Nodes.Local = unanswering{config.Nodes.Local} })
	testkit.Equal(t, "tier", admin.tier("unknown"), "")
}

func TestListByHost(t *testing.T) {
	onBothTiers(t, func(admin caller, moveToTier func()) {
		t := admin.t
		for key, long := range map[string]string{
			"plain": "https://example.org/", "upper": "HTTP://EXAMPLE.Org?q", "port": "https://example.org:8443/", "dot": "https://example.org./",
			"user": "https://example.net@example.org/", "sub": "https://www.example.org/", "longer": "https://example.org.uk/example.org",
			"unicode": "https://bücher.example/", "punycode": "https://xn--bcher-kva.example/", "six": "http://[2001:DB8::1]:81/",
		} {
			admin.create(toJSON(api.NewLink{URL: long, Alias: key}))
		}
		moveToTier()
		finds := func(host string, want ...string) {
			t.Helper()
			sameSet(t, "links to "+host, admin.keys("limit=2&host="+url.QueryEscape(host)), want)
		}
		for _, host := range []string{"example.org", "Example.ORG", "example.org:81", "example.org.", " https://example.org/path "} {
			finds(host, "plain", "upper", "port", "dot", "user")
		}
		finds("BÜCHER.example", "unicode", "punycode")
		finds("xn--bcher-kva.example", "unicode", "punycode")
		finds("[2001:db8:0::1]", "six")
		finds("example.net")

		admin.edit("plain", `{"url": "example.net/moved"}`)
		admin.delete("upper")
		moveToTier()
		finds("example.org", "port", "dot", "user")
		finds("example.net", "plain")
		sameList(t, "deleted links", admin.keys("host=example.org&state=deleted"), "upper")
		sameList(t, "an author's links", admin.newUser("ann", "author").keys("host=example.org"))
		for _, host := range []string{".", "a+b"} {
			admin.call("GET /links?host="+host, "").refused(http.StatusBadRequest, "host", "host")
		}
	})
}
