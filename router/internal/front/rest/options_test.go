package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/router"
)

// optioned returns the body of a create with this alias and these further JSON fields.
func optioned(alias, fields string) string {
	return fmt.Sprintf(`{"alias": %q, "url": "https://example.com/p?id=1#top", %s}`, alias, fields)
}

// arrive visits a path as a browser, and returns the status and the Location.
func (c caller) arrive(method, path string, headers ...string) string {
	c.t.Helper()
	reply := c.node.Do(method, path, "", append([]string{"User-Agent", firefox}, headers...)...)
	return strings.TrimSpace(fmt.Sprint(reply.Status, " ", strings.TrimPrefix(reply.Header.Get("Location"), "https://example.com")))
}

func (c caller) arrivals(want map[string]string) {
	c.t.Helper()
	for path, outcome := range want {
		testkit.Equal(c.t, path, c.arrive(http.MethodGet, path), outcome)
	}
}

func TestEachOptionOnCreateBulkAndEdit(t *testing.T) {
	t.Parallel()
	admin := start(t)
	for i, c := range []struct{ name, value, empty, path, want string }{
		{"redirect_code", "308", "302", "", "308 /p?id=1#top"},
		{"cache_seconds", "60", "0", "", "302 /p?id=1#top"},
		{"forward_query", "true", "false", "?utm_source=mail", "302 /p?id=1&utm_source=mail#top"},
		{"forward_path", "true", "false", "/a/b", "302 /p/a/b?id=1#top"},
		{"utm", `{"source":"a b&c","term":"é+"}`, "{}", "", "302 /p?id=1&utm_source=a%20b%26c&utm_term=%C3%A9%2B#top"},
		{"starts_at", `"2099-01-01T00:00:00Z"`, `""`, "", "403"},
		{"expired_url", `"https://example.com/over"`, `""`, "", "302 /p?id=1#top"},
		{"max_clicks", "5", "0", "", "302 /p?id=1#top"},
		{"rules", `[{"device":"windows","url":"https://example.com/w"}]`, "[]", "", "302 /w"},
	} {
		field := fmt.Sprintf("%q:%s", c.name, c.value)
		made, bulk, edited := fmt.Sprint("made", i), fmt.Sprint("bulk", i), fmt.Sprint("edited", i)
		admin.create(optioned(made, field))
		admin.call("POST /links/bulk", `{"links": [`+optioned(bulk, field)+`]}`).says(http.StatusOK, field)
		admin.create(optioned(edited, `"title": "t"`))
		plain := admin.arrive(http.MethodGet, "/"+edited+c.path)
		admin.edit(edited, "{"+field+"}")
		admin.call("POST /links", optioned("", field+`, "reuse": true`)).says(http.StatusOK, field)
		for key, off := range map[string]string{made: "null", bulk: c.empty, edited: "null"} {
			admin.call("PATCH /links/"+key, `{"title": "kept"}`).says(http.StatusOK, field)
			admin.arrivals(map[string]string{"/" + key + c.path: c.want})
			testkit.Equal(t, c.name+" once off", toJSON(admin.edit(key, fmt.Sprintf("{%q: %s}", c.name, off)).ShownOptions), "{}")
			admin.arrivals(map[string]string{"/" + key + c.path: plain})
		}
	}
}

func TestRedirectCodesAndHowLongTheyAreKept(t *testing.T) {
	t.Parallel()
	admin := start(t)
	expiry := time.Date(2099, time.January, 1, 0, 0, 0, 0, time.UTC)
	cases := []struct {
		code, seconds int
		kept, post    string
	}{
		{302, 0, "no-store", "405"}, {307, 0, "no-store", "307"}, {301, 0, "private, max-age=300", "405"},
		{308, 0, "private, max-age=300", "308"}, {302, 3600, "public, max-age=3600", "405"}, {301, 86400, "public, max-age=86400", "405"},
	}
	for i, c := range cases {
		key := fmt.Sprint("k", i)
		admin.create(optioned(key, fmt.Sprintf(`"redirect_code": %d, "cache_seconds": %d, "expires_at": %s`, c.code, c.seconds, toJSON(expiry))))
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			reply := admin.with("").send(method, "/"+key, "")
			reply.is(c.code)
			testkit.Equal(t, key, reply.Header.Get("Cache-Control"), c.kept)
		}
		testkit.Equal(t, "POST to "+key, admin.arrive(http.MethodPost, "/"+key)[:3], c.post)
	}
	for i := 2; i < len(cases); i++ {
		admin.node.SetClock(expiry.Add(-200 * time.Second))
		kept, seconds := admin.visit(fmt.Sprint("k", i)).Header.Get("Cache-Control"), 0
		_, err := fmt.Sscanf(kept[strings.Index(kept, " ")+1:], "max-age=%d", &seconds)
		testkit.Equal(t, kept+" ends before the expiry", err == nil && seconds > 0 && seconds < 200, true)
		admin.node.SetClock(expiry)
		testkit.Equal(t, "once expired", admin.visit(fmt.Sprint("k", i)).Header.Get("Cache-Control"), "no-store")
	}
}

func TestForwardedPathsAndQueries(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(`{"alias": "docs", "url": "https://example.com/d/?v=1&utm_source=x#f", "forward_path": true, "forward_query": true, "utm": {"source": "s"}}`)
	admin.create(`{"alias": "docs/api", "url": "https://example.com", "forward_path": true}`)
	admin.create(`{"alias": "docs/plain", "url": "https://example.com/plain"}`)
	const tail = "?v=1&utm_source=s#f"
	admin.arrivals(map[string]string{
		"/docs": "302 /d/" + tail, "/docs/": "302 /d/" + tail, "/DOCS/A/b/": "302 /d/A/b/" + tail, "/docs/a%2fb%20c.": "302 /d/a%2fb%20c." + tail,
		"/docs/api/v2?q": "302 /v2", "/docs/api": "302", "/docs/plain?q": "302 /plain", "/docs/plain/x": "302 /d/plain/x" + tail,
		"/docs/*/x": "302 /d/*/x" + tail, "/docs/api./x": "302 /d/api./x" + tail, "/docs/c++": "302 /d/c++" + tail, "/docs/a=b/c": "302 /d/a=b/c" + tail,
		"/docs/1/2/3/4/5/6/7/8/9": "302 /d/1/2/3/4/5/6/7/8/9" + tail, "/docs/api///other.example": "302 /other.example", `/docs/api/\other.example`: "302 /%5Cother.example",
		"/docs/../x": "400", "/docs/a/%2e%2E/b": "400", "/docs/..%2fx": "400", "/docs/..;/x": "400", "/docsx/a": "404",
		"/docs/a?v=%2f+2&ids[]=a|b&flag&utm_source=": "302 /d/a?v=%2f+2&ids[]=a|b&flag&utm_source=#f",
	})
	admin.delete("docs/api")
	admin.arrivals(map[string]string{"/docs/api/v2": "410"})
	admin.counted("/links/docs/stats", 11, 0)
}

func TestALinkOpensAndThenFallsBack(t *testing.T) {
	t.Parallel()
	admin := start(t)
	made := admin.create(optioned("sale", `"starts_at": "2099-01-01", "expires_at": "2099-01-01", "expired_url": "example.com/over", "redirect_code": 308`))
	admin.node.SetClock(made.StartsAt.Add(-time.Hour))
	admin.visit("sale").refused(http.StatusForbidden, "", "not open yet")
	admin.arrivals(map[string]string{"/sale+": "403"})
	admin.node.SetClock(made.StartsAt)
	admin.arrivals(map[string]string{"/sale": "308 /p?id=1#top"})
	admin.node.SetClock(*made.ExpiresAt)
	admin.arrivals(map[string]string{"/sale": "302 /over", "/sale+": "410"})
	testkit.Equal(t, "PUT", admin.arrive(http.MethodPut, "/sale"), "303 /over")
	admin.delete("sale")
	admin.arrivals(map[string]string{"/sale": "410"})
}

func TestOptionsThatCannotBeHonouredAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	admin := start(t, func(config *router.Config) { config.Schemes = []string{"mailto"} })
	admin.alias("old")
	rules := func(each ...string) string {
		return `"rules": [{` + strings.Join(each, `, "url": "example.com"}, {`) + `, "url": "example.com"}]`
	}
	big := `"url": "example.com/` + strings.Repeat("a", 12_000) + `"}`
	for _, c := range [][3]string{
		{`"redirect_code": 303`, "redirect_code", "301, 302, 307 or 308"},
		{`"redirect_code": "301"`, "redirect_code", "a whole number"},
		{`"redirect_code": 301, "max_clicks": 1`, "redirect_code", "max_clicks"},
		{`"redirect_code": 307, "password": "p"`, "redirect_code", "password"},
		{`"cache_seconds": -1`, "cache_seconds", "from 1 to"},
		{`"cache_seconds": 1, "max_clicks": 1`, "cache_seconds", "max_clicks"},
		{`"cache_seconds": 1, "password": "p"`, "cache_seconds", "password"},
		{`"cache_seconds": 1, ` + rules(`"device": "ios"`), "cache_seconds", "rules"},
		{`"max_clicks": 1.5`, "max_clicks", "a whole number"},
		{`"starts_at": "soon"`, "starts_at", "neither a date"},
		{`"starts_at": "2099-01-02", "expires_at": "2099-01-01"`, "starts_at", "never open"},
		{`"utm": {"utm_source": "a"}`, "utm", `"utm_source", and takes source, medium`},
		{`"utm": {"term": "a\nb"}`, "utm", "term that holds the control"},
		{`"utm": {"term": 1}`, "utm.term", "a string"},
		{`"utm": {"term": "a"}, "url": "mailto:a@example.com"`, "utm", "http or https"},
		{`"forward_path": true, "rules": [{"device": "ios", "url": "mailto:a@example.com"}]`, "forward_path", "http or https"},
		{rules(`"device": "ios", "os": "ios"`), "rules", `"os", and takes name, device`},
		{rules(`"device": "iphone"`), "rules", `"iphone" is none of android`},
		{rules(`"country": "DE"`), "rules", "--geoip-db"},
		{rules(`"country": "EU"`), "rules", "no code"},
		{rules(`"country": "Germany"`), "rules", "no code"},
		{rules(`"language": "german"`), "rules", "no tag"},
		{rules(`"name": "a"`), "rules", "no device, country, language or weight"},
		{rules(`"name": "(other)", "device": "ios"`), "rules", "brackets"},
		{rules(`"weight": 50`), "rules", "shared with no other"},
		{rules(`"weight": -1`), "rules", "not from 1"},
		{rules(`"device": "mac"`, `"device": "macOS"`), "rules", "give both a weight"},
		{rules(`"weight": 1`, `"weight": 1`, `"device": "ios"`), "rules", "number 3, that no visit reaches"},
		{rules(strings.Split(strings.Repeat(`"weight": 1|`, link.MaxRules)+`"weight": 1`, "|")...), "rules", "limit is 100"},
		{`"rules": [{"device": "ios"}]`, "rules", "url is empty"},
		{`"rules": [{"weight": 1, ` + big + `, {"weight": 1, ` + big + `, {"weight": 1, ` + big + `]`, "rules", "32 KiB"},
	} {
		body := `{"url": "example.com", ` + c[0] + `}`
		admin.call("POST /links", body).refused(http.StatusBadRequest, c[1], c[2])
		admin.call("PATCH /links/old", body).refused(http.StatusBadRequest, c[1], c[2])
		admin.call("POST /links/bulk", `{"links": [`+body+`]}`).says(http.StatusOK, `"field":"`+c[1]+`"`)
	}
	sameList(t, "links", admin.keys(""), "old")
	testkit.Equal(t, "revision", admin.get("old").Revision, 1)

	admin.edit("old", `{"max_clicks": 1}`)
	admin.call("PATCH /links/old", `{"cache_seconds": 1}`).refused(http.StatusBadRequest, "cache_seconds", "max_clicks")
}

func TestEveryDestinationPassesTheSameChecks(t *testing.T) {
	t.Parallel()
	admin := start(t, func(config *router.Config) { config.Schemes, config.Public = []string{"tel", "ftp"}, true })
	admin.block("bad.example", false)
	for field, form := range map[string]string{"url": `"url": %q`, "expired_url": `"expired_url": %q`, "rules": `"rules": [{"device": "tv", "url": %q}]`} {
		for url, cause := range map[string]string{
			"https://www.BAD.example./": "blocked", "ftp://bad.example/": "blocked", "JavaScript:alert(1)": "scheme", "mailto:a@example.com": "scheme",
			"http://10.0.0.1/": "private", admin.node.URL + "/a": "itself", `https://a.example\@b.example`: "backslash",
		} {
			admin.call("POST /links", optioned("", fmt.Sprintf(form, url))).refused(http.StatusBadRequest, field, cause)
		}
		host := strings.ReplaceAll(field, "_", "") + ".example"
		admin.create(optioned(field, fmt.Sprintf(form, "ftp://"+host+"/")))
		admin.visit(field).is(http.StatusFound)
		sameList(t, "links to "+host, admin.keys("host="+host), field)
		admin.block(host, false)
		admin.visit(field).gone("blocked")
	}

	admin.create(toJSON(api.NewLink{URL: " tel:+1 555 0100 ", Alias: "call"}))
	admin.visit("call").leadsTo("tel:+1%20555%200100")
	admin.browse("call+").says(http.StatusOK, "<p>tel:")
}
