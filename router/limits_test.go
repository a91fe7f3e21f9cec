package router_test

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/mirror"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const (
	limitedURL    = "https://example.com/"
	limitedCreate = `{"long_url": "` + limitedURL + `"}`
)

// limited is a public router behind a proxy. Its clock moves only when the test moves it.
type limited struct {
	*routertest.Node
	t      *testing.T
	passed atomic.Int64
}

func startLimited(t *testing.T, options ...func(*router.Config)) *limited {
	t.Helper()
	t.Parallel()
	n, began := &limited{t: t}, time.Now()
	n.Node = routertest.Start(t, shardtest.Start(t), slices.Insert(options, 0, func(config *router.Config) {
		config.Public, config.TrustedProxies = true, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
		config.Clock = func() time.Time { return began.Add(time.Duration(n.passed.Load())) }
	})...)
	return n
}

// from sends a request for the visitor whose address ends in this number.
func (n *limited) from(visitor int, method, path, body string, headers ...string) routertest.Reply {
	n.t.Helper()
	return n.Do(method, path, body, append([]string{"X-Forwarded-For", fmt.Sprint("192.0.2.", visitor), "Content-Type", "application/json"}, headers...)...)
}

func (n *limited) create(link api.NewLink) string {
	n.t.Helper()
	link.LongURL = limitedURL
	made, err := n.Client.CreateLink(n.t.Context(), link, "")
	testkit.Must(n.t, err)
	return "/" + made.Key
}

func (n *limited) set(name string, fields api.LimitFields) {
	n.t.Helper()
	_, err := n.Client.SetLimit(n.t.Context(), name, fields)
	testkit.Must(n.t, err)
}

// runs checks that the given number of requests get a status, and that the next request gets 429 with this Retry-After.
func (n *limited) runs(times, status int, retryAfter string, send func(i int) routertest.Reply) {
	n.t.Helper()
	for i := range times {
		if got := send(i); got.Status != status {
			n.t.Fatalf("request %d got %d, want %d: %s", i, got.Status, status, got.Body)
		}
	}
	got := send(times)
	testkit.Equal(n.t, "the next one", fmt.Sprint(got.Status, " ", got.Header.Get("Retry-After"), " ", got.Header.Get("X-RateLimit-Remaining")), "429 "+retryAfter+" 0")
}

func TestAnonymousCreatesAreLimitedAndAnAdminsAreNot(t *testing.T) {
	n := startLimited(t)
	create := func(int) routertest.Reply { return n.from(1, http.MethodPost, "/api/v1/links", limitedCreate) }
	first := create(0).Header
	testkit.Equal(t, "limit and remaining", first.Get("X-RateLimit-Limit")+" "+first.Get("X-RateLimit-Remaining"), "20 19")
	n.runs(19, http.StatusCreated, "6", create)
	n.passed.Add(int64(6 * time.Second))
	n.runs(1, http.StatusCreated, "6", create)
	testkit.Equal(t, "another visitor", n.from(2, http.MethodPost, "/api/v1/links", limitedCreate).Status, http.StatusCreated)
	bulk := `{"links": [` + strings.Repeat(limitedCreate+",", 599) + limitedCreate + `]}`
	testkit.Equal(t, "an anonymous bulk call", n.from(2, http.MethodPost, "/api/v1/links/bulk", bulk).Status, http.StatusUnauthorized)
	for range 2 {
		got := n.from(1, http.MethodPost, "/api/v1/links/bulk", bulk, "Authorization", "Bearer "+n.Token)
		testkit.Equal(t, "an admin's, from the refused address", fmt.Sprint(got.Status, got.Header.Get("X-RateLimit-Limit")), "200")
	}
}

func TestBulkCallsCountByItem(t *testing.T) {
	for _, by := range []string{"address", "token"} {
		t.Run(by, func(t *testing.T) {
			n := startLimited(t)
			n.set("creates", api.LimitFields{Route: "create", By: by, Rate: "10/day"})
			for _, step := range []struct{ items, status int }{{6, 200}, {5, 429}, {4, 200}, {1, 429}} {
				body := `{"links": [` + strings.Repeat(limitedCreate+",", step.items-1) + limitedCreate + `]}`
				got := n.from(1, http.MethodPost, "/api/v1/links/bulk", body, "Authorization", "Bearer "+n.Token)
				testkit.Equal(t, fmt.Sprint("the status for ", step.items), got.Status, step.status)
			}
		})
	}
}

func TestFailedLoginsLockOutAllButKnownTokens(t *testing.T) {
	n := startLimited(t)
	fresh, err := n.Client.CreateToken(t.Context(), api.NewToken{})
	testkit.Must(t, err)
	login := func(visitor int, token string) routertest.Reply {
		return n.from(visitor, http.MethodGet, "/api/v1/tokens", "", "Authorization", "Bearer "+token)
	}
	testkit.Equal(t, "a token", login(1, n.Token).Status, http.StatusOK)
	n.runs(30, http.StatusUnauthorized, "6", func(i int) routertest.Reply { return login(1, fmt.Sprint("wrong", i)) })
	testkit.Equal(t, "that token afterwards", login(1, n.Token).Status, http.StatusOK)
	testkit.Equal(t, "a right guess is answered as a wrong one", login(1, fresh.Secret).Body, login(1, "wrong").Body)
	testkit.Equal(t, "the same from elsewhere", login(2, fresh.Secret).Status, http.StatusOK)
}

func TestPasswordsAreLimitedByAddressAndByLink(t *testing.T) {
	n := startLimited(t)
	locked := api.NewLink{LinkOptions: api.LinkOptions{Password: api.Some("open-sesame")}}
	path, other := n.create(locked), n.create(locked)
	try := func(visitor int, path, password string) routertest.Reply {
		return n.from(visitor, http.MethodPost, path, "password="+password, "Content-Type", "application/x-www-form-urlencoded")
	}
	testkit.Equal(t, "the right one, which costs nothing", try(0, path, "open-sesame").Status, http.StatusSeeOther)
	// An empty password fails without the cost of a hash.
	n.runs(10, http.StatusForbidden, "12", func(int) routertest.Reply { return try(0, path, "") })
	testkit.Equal(t, "the right one, too late", try(0, path, "open-sesame").Status, http.StatusTooManyRequests)
	n.runs(90, http.StatusForbidden, "3", func(i int) routertest.Reply { return try(i%45+1, path, "") })
	testkit.Equal(t, "another link", try(1, other, "").Status, http.StatusForbidden)
}

func TestAGuesserGetsOnlyCachedPublicLinks(t *testing.T) {
	n := startLimited(t)
	public, secret := n.create(api.NewLink{}), n.create(api.NewLink{Unguessable: true})
	locked := n.create(api.NewLink{LinkOptions: api.LinkOptions{Password: api.Some("open-sesame")}})
	visit := func(visitor int, path string) routertest.Reply { return n.from(visitor, http.MethodGet, path, "") }
	for range 210 {
		testkit.Equal(t, "an ordinary visit", fmt.Sprint(visit(2, secret).Status, visit(2, "/favicon.ico").Status), "302 404")
	}
	visit(2, locked)
	n.runs(200, http.StatusNotFound, "1", func(i int) routertest.Reply { return visit(1, fmt.Sprint("/guess-", i)) })

	refusal := func(path string) string {
		got := visit(1, path)
		got.Header.Del("Date")
		return fmt.Sprint(got)
	}
	// This key does not exist, and the router has learned that by now.
	want := refusal("/guess-199")
	for _, path := range []string{"/never", "/never+", secret, secret + "+", locked} {
		testkit.Equal(t, "the answer for "+path, refusal(path), want)
	}
	testkit.Eventually(t, "a cached link redirects", func() bool {
		return visit(2, public).Status == http.StatusFound && visit(1, public).Status == http.StatusFound
	})
	cold := n.create(api.NewLink{})
	_, err := n.Client.EditLink(t.Context(), cold[1:], api.LinkEdit{LongURL: api.Some(limitedURL + "new")}, 0)
	testkit.Must(t, err)
	testkit.Equal(t, "the answer for a link that is not cached", refusal(cold), want)
	n.passed.Add(int64(time.Second))
	testkit.Equal(t, "that link a second later", visit(1, cold).Status, http.StatusFound)
}

type watchedRoot struct {
	wire.Shard
	reads atomic.Int64
}

func (r *watchedRoot) Mirror(ctx context.Context, request wire.MirrorRequest) (mirror.Update, error) {
	r.reads.Add(1)
	return r.Shard.Mirror(ctx, request)
}

func TestAFloodOfWrongTokensStaysOffTheRoot(t *testing.T) {
	root := &watchedRoot{}
	n := startLimited(t, func(config *router.Config) { root.Shard, config.Nodes.Local = config.Nodes.Local, root })
	reads := func(tries int) int64 {
		before := root.reads.Load()
		for range tries {
			n.from(1, http.MethodGet, "/api/v1/tokens", "", "Authorization", "Bearer wrong")
		}
		return root.reads.Load() - before
	}
	testkit.Equal(t, "the first 30 have the accounts fetched again", reads(30) >= 30, true)
	testkit.Equal(t, "the next 200 do not", reads(200) < 30, true)
}
