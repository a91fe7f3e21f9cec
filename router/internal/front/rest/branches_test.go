package rest_test

import (
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"shortring/internal/testkit"
	"shortring/router"
)

func TestTheFirstRuleThatMatchesTakesTheVisit(t *testing.T) {
	t.Parallel()
	file := filepath.Join(testkit.Dir(t), "countries.mmdb")
	testkit.Must(t, os.WriteFile(file, geoIP(t, mmdbtype.Map{"country_code": mmdbtype.String("NZ")}), 0o600))
	const chrome = ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0.0.0 "
	body := optioned("app", `"analytics": "counts", "rules": [
		{"device": "iOS", "url": "example.com/ios"}, {"device": "tablet", "url": "example.com/tablet"}, {"device": "android", "url": "example.com/android"},
		{"device": "mac, linux, chromeos", "url": "example.com/unix", "name": "=unix"},
		{"country": "ch", "language": "fr", "url": "example.com/ch-fr"}, {"country": "NZ,CH", "url": "example.com/far"}, {"language": "fr", "url": "example.com/fr"}]`)
	admin := start(t, func(config *router.Config) {
		config.TrustedProxies, config.CountryHeader, config.GeoIPFile = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, "Country", file
	})
	admin.create(body)
	for _, c := range [][]string{
		{"/ios", "User-Agent", safari, "Country", "CH"},
		{"/android", "User-Agent", "Mozilla/5.0 (Linux; Android 10; K" + chrome + "Mobile Safari/537.36"},
		{"/tablet", "User-Agent", "Mozilla/5.0 (Linux; Android 10; K" + chrome + "Safari/537.36"},
		{"/unix", "User-Agent", "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7" + chrome + "Safari/537.36"},
		{"/unix", "User-Agent", "Mozilla/5.0 (X11; Linux x86_64" + chrome + "Safari/537.36"},
		{"/unix", "User-Agent", "Mozilla/5.0 (X11; CrOS x86_64 14541.0.0" + chrome + "Safari/537.36"},
		{"/ch-fr", "Country", "ch", "Accept-Language", "fr-CH, de;q=0.8"},
		{"/far", "Country", "CH", "Accept-Language", "de, fr;q=0.8"},
		{"/far", "X-Forwarded-For", "203.0.113.9", "Accept-Language", "fr"},
		{"/fr", "X-Forwarded-For", "203.0.113.9", "Country", "FR", "Accept-Language", "fr"},
		{"/fr", "User-Agent", "curl/8.5.0", "Accept-Language", "fr"},
		{"/p?id=1#top"},
	} {
		testkit.Equal(t, toJSON(c), admin.arrive(http.MethodGet, "/app", c[1:]...), "302 "+c[0])
	}
	sameShares(t, "branches", admin.counted("/links/app/stats", 11, 1).Branches,
		"[{=unix 3} {example.com/far 2} {(default) 1} {example.com/android 1} {example.com/ch-fr 1} {example.com/fr 1} {example.com/ios 1} {example.com/tablet 1}]")
	admin.call("GET /links/app/stats?format=csv", "").says(http.StatusOK, "branch,'=unix,3")
	admin.browse("app+").says(http.StatusOK, "<li>https://example.com/far</li>")

	direct := start(t, func(config *router.Config) {
		config.TrustedProxies, config.CountryHeader = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}, "Country"
	})
	direct.create(body)
	testkit.Equal(t, "a visitor's own header", direct.arrive(http.MethodGet, "/app", "Country", "CH"), "302 /p?id=1#top")
}

func TestStatsCountEachSideOfASplit(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(optioned("ab", `"forward_path": true, "forward_query": true, "utm": {"medium": "m"},
		"rules": [{"name": "a", "weight": 1, "url": "example.com/a"}, {"name": "b", "weight": 1, "url": "example.com/b"}]`))
	seen := map[string]int64{}
	for range 100 {
		seen[admin.arrive(http.MethodGet, "/ab/x?q")]++
	}
	branches := admin.counted("/links/ab/stats", 100, 0).Branches
	testkit.Equal(t, "sides", len(branches), 2)
	for _, branch := range branches {
		testkit.Equal(t, branch.Name, branch.Clicks, seen["302 /"+branch.Name+"/x?utm_medium=m&q"])
	}
}
