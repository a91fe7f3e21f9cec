package router_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

func trustNoProxy(config *router.Config) {
	config.TrustedProxies = nil
}

// scan visits keys that do not exist, and returns how many got 404.
func (n *limited) scan(keys int, headers func(i int) []string) (answered int) {
	n.t.Helper()
	for i := range keys {
		if n.Do(http.MethodGet, fmt.Sprint("/guess-", i), "", headers(i)...).Status == http.StatusNotFound {
			answered++
		}
	}
	return answered
}

func (n *limited) warnsOfProxy() bool {
	n.t.Helper()
	status, err := n.Client.Status(n.t.Context())
	testkit.Must(n.t, err)
	return strings.Contains(strings.Join(status.Warnings, " "), "--trusted-proxies")
}

func TestOneVisitorsFailuresCostOthersNothingWhereTheyCannotBeToldApart(t *testing.T) {
	for name, setup := range map[string]struct {
		trusted bool
		headers []string
	}{
		"a local proxy that leaves no trace": {},
		"a NAT, which leaves no trace":       {headers: []string{"Host", "go.example.com"}},
		"a proxy that is not trusted":        {headers: []string{"X-Forwarded-For", "192.0.2.1"}},
		"a trusted proxy that names nobody":  {trusted: true, headers: []string{"X-Real-IP", "192.0.2.1"}},
		"a proxy before the one that is set": {trusted: true, headers: []string{"X-Forwarded-For", "192.0.2.1, 127.0.0.2"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := startLimited(t, func(config *router.Config) {
				if !setup.trusted {
					trustNoProxy(config)
				}
			})
			cold, secret, locked := n.create(api.NewLink{}), n.create(api.NewLink{Unguessable: true}), n.createLocked()
			_, err := n.Client.EditLink(t.Context(), cold[1:], api.LinkEdit{LongURL: api.Some(limitedURL + "new")}, 0)
			testkit.Must(t, err)
			fresh, err := n.Client.CreateToken(t.Context(), api.NewToken{})
			testkit.Must(t, err)
			get := func(path string, more ...string) int {
				return n.Do(http.MethodGet, path, "", append(more, setup.headers...)...).Status
			}

			n.scan(200, func(int) []string { return setup.headers })
			testkit.Equal(t, "one more unknown key", get("/never"), http.StatusTooManyRequests)
			testkit.Equal(t, "a link that is not cached", get(cold), http.StatusFound)
			testkit.Equal(t, "an unguessable link", get(secret), http.StatusFound)

			for range 11 {
				n.try("", locked, cheapGuess, setup.headers...)
			}
			testkit.Equal(t, "the right password", n.try("", locked, rightPassword, setup.headers...), http.StatusSeeOther)

			for range 30 {
				get("/api/v1/tokens", "Authorization", "Bearer wrong")
			}
			testkit.Equal(t, "one more wrong token", get("/api/v1/tokens", "Authorization", "Bearer wrong"), http.StatusTooManyRequests)
			testkit.Equal(t, "a right token that is new here", get("/api/v1/tokens", "Authorization", "Bearer "+fresh.Secret), http.StatusOK)
			testkit.Equal(t, "status warns of a proxy", n.warnsOfProxy(), true)
		})
	}
}

func TestOneScannerBehindACDNLeavesRoomForOthers(t *testing.T) {
	n := startLimited(t)
	secret := n.create(api.NewLink{Unguessable: true})
	through := func(visitor int) []string {
		return []string{"X-Forwarded-For", fmt.Sprintf("192.0.2.%d, 203.0.113.1", visitor), "Connection", "close"}
	}
	testkit.Equal(t, "the scanner's answers", n.scan(300, func(int) []string { return through(1) }), 50)
	testkit.Equal(t, "the scanner at a private link", n.Do(http.MethodGet, secret, "", through(1)...).Status, http.StatusTooManyRequests)
	testkit.Equal(t, "a scanner's headers raise the alarm", n.warnsOfProxy(), false)
	for visitor := 2; visitor < 30; visitor++ {
		testkit.Equal(t, "another visitor", n.Do(http.MethodGet, secret, "", through(visitor)...).Status, http.StatusFound)
	}
	testkit.Equal(t, "status warns of a proxy", n.warnsOfProxy(), true)
}

func TestAVisitThroughAProxyWithAnExhaustedBucketWaitsAndIsServed(t *testing.T) {
	n := startLimited(t)
	n.set("guessing", api.LimitFields{Rate: "100/s", Burst: 40})
	secret := n.create(api.NewLink{Unguessable: true})
	through := func(client int) []string {
		return []string{"X-Forwarded-For", fmt.Sprintf("192.0.2.%d, 203.0.113.1", client), "Connection", "close"}
	}
	testkit.Equal(t, "the scanners' answers", n.scan(42, through), 42)
	for range 25 {
		testkit.Equal(t, "another visitor", n.Do(http.MethodGet, secret, "", through(200)...).Status, http.StatusFound)
	}
	testkit.Equal(t, "status warns of a proxy", n.warnsOfProxy(), true)
}

func TestAClientOfACDNWhoHasNotGuessedWrongGetsIn(t *testing.T) {
	n := startLimited(t)
	n.set("link-passwords", api.LimitFields{Rate: "1/h", Burst: 1})
	locked := n.createLocked()
	try := func(client int, password string) int {
		return n.try("", locked, password, "X-Forwarded-For", fmt.Sprintf("192.0.2.%d, 203.0.113.1", client))
	}
	testkit.Equal(t, "a wrong guess", try(1, cheapGuess), http.StatusForbidden)
	testkit.Equal(t, "the guesser's next", try(1, rightPassword), http.StatusTooManyRequests)
	testkit.Equal(t, "another client", try(2, rightPassword), http.StatusSeeOther)
}

func TestAGuesserGainsNothingByPosingAsAProxy(t *testing.T) {
	n := startLimited(t)
	n.set("guessing", api.LimitFields{Rate: "1/min", Burst: 200})
	secret := n.create(api.NewLink{Unguessable: true})
	for _, guesser := range []string{"203.0.113.1", "10.0.0.5"} {
		posing := func(i int) []string {
			return []string{"X-Forwarded-For", fmt.Sprintf("10.1.%d.%d, %s", i/256, i%256, guesser)}
		}
		testkit.Equal(t, "the guesser's answers", n.scan(300, posing), 200)
		testkit.Equal(t, "a private link", n.Do(http.MethodGet, secret, "", posing(999)...).Status, http.StatusTooManyRequests)
	}
}

func TestACompanysProxyAmongDirectVisitorsRaisesNoAlarm(t *testing.T) {
	n := startLimited(t)
	secret := n.create(api.NewLink{Unguessable: true})
	for i := range 40 {
		n.Do(http.MethodGet, secret, "", "X-Forwarded-For", "10.0.0.1, 203.0.113.2", "Connection", "close")
		n.from(i, http.MethodGet, secret, "", "Connection", "close")
	}
	testkit.Equal(t, "a company's proxy among direct visitors raises the alarm", n.warnsOfProxy(), false)
}
