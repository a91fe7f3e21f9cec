package rest_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// startUnchanging returns the admin of a node with the link "kept" and the user
// "ann", and fails the test if anything is stored from then on.
func startUnchanging(t *testing.T) caller {
	t.Helper()
	admin := start(t)
	admin.create(aliased("kept"))
	admin.newUser("ann", "author")
	before := admin.records()
	t.Cleanup(func() { testkit.Equal(t, "nothing was stored", maps.Equal(admin.records(), before), true) })
	return admin
}

func TestBadLinkFields(t *testing.T) {
	admin := startUnchanging(t)
	var manyTags []string
	for i := range 65 {
		manyTags = append(manyTags, fmt.Sprint(i))
	}
	for _, c := range []struct{ field, value, cause string }{
		{"long_url", `""`, "is empty"},
		{"long_url", `null`, "is empty"},
		{"long_url", `"ftp://example.com/"`, `scheme "ftp"`},
		{"long_url", `"javascript:alert(1)"`, `scheme "javascript"`},
		{"long_url", `"mailto:help@example.org"`, `scheme "mailto"`},
		{"long_url", `"help@example.org"`, "must start with http"},
		{"long_url", `"plans"`, "must start with http"},
		{"long_url", `"//example.org"`, "must start with http"},
		{"long_url", `"https:example.org"`, `needs "//"`},
		{"long_url", `"https:///path"`, "no host"},
		{"long_url", `"https://exa mple.org/"`, "invalid host"},
		{"long_url", `"https://example.org:99999/"`, "invalid host or port"},
		{"long_url", `"https://example.org/\r\nX-Other: 1"`, "control character U+000D"},
		{"long_url", `"https://example.org/\u0000"`, "control character U+0000"},
		{"long_url", toJSON(somewhere + strings.Repeat("x", 16385-len(somewhere))), "limit is 16384"},
		{"long_url", toJSON(admin.node.URL + "/kept"), "this shortener"},
		{"long_url", toJSON(strings.Replace(admin.node.URL, "127.0.0.1", "LOCALHOST", 1)), "this shortener"},
		{"long_url", toJSON(strings.Replace(admin.node.URL, "127.0.0.1", "[::ffff:127.0.0.1]", 1)), "this shortener"},
		{"long_url", `7`, "number where a string"},
		{"url", `"plans"`, "must start with http"},
		{"expires_at", `"2001-01-01T00:00:00Z"`, "in the past"},
		{"expires_at", `"tomorrow"`, "neither a date"},
		{"expires_at", `"2091-02-30"`, "neither a date"},
		{"expires_at", `"2091-01-01T10:00:00"`, "no time zone"},
		{"expires_at", `"9999-12-31T23:59:59-01:00"`, "year 9999"},
		{"expires_at", `4000000000`, "number where a string"},
		{"title", `"two\nlines"`, "control character"},
		{"title", toJSON(strings.Repeat("x", 2049)), "limit is 2048"},
		{"tags", `"one"`, "string where an array"},
		{"tags", `[1]`, "number where a string"},
		{"tags", `["a\tb"]`, "control character"},
		{"tags", toJSON([]string{strings.Repeat("x", 256)}), "limit is 255"},
		{"tags", toJSON(manyTags), "more than 64"},
		{"expiry", `"2091-01-01"`, "expires_at"},
	} {
		// The good field beside the bad one must not be stored either.
		good := `"url": "example.org"`
		if strings.HasSuffix(c.field, "url") {
			good = `"title": "good"`
		}
		body := fmt.Sprintf(`{%s, %q: %s}`, good, c.field, c.value)
		admin.call("POST /links", body).refused(http.StatusBadRequest, c.field, c.cause)
		admin.call("PATCH /links/kept", body).refused(http.StatusBadRequest, c.field, c.cause)
	}
}

func TestBadAliases(t *testing.T) {
	admin := startUnchanging(t)
	causes := map[string]string{
		"two words": "holds ' '", "a=b": "holds '='", "=catalog": "holds '='", "a!b": "holds '!'", "a?b": "holds '?'", "50%": "holds '%'",
		"a\u200db": "holds", "/": "is empty", "a//b": "segment", "a/": "segment", "../a": "segment",
		"1/2/3/4/5/6/7/8/9": "more than 8 segments", strings.Repeat("é", 101): "limit is 200",
	}
	for _, name := range strings.Fields("api API/x admin Login healthz readyz robots.txt favicon.ico .well-known/x rest v4 yourls-api.php") {
		causes[name] = "reserved"
	}
	for _, field := range []string{"alias", "custom_alias"} {
		create := func(alias string) answer {
			return admin.call("POST /links", fmt.Sprintf(`{"url": "example.org", %q: %s}`, field, toJSON(alias)))
		}
		for alias, cause := range causes {
			create(alias).refused(http.StatusBadRequest, field, cause)
		}
		for _, alias := range []string{"kept", "/kept"} {
			create(alias).refused(http.StatusConflict, field, "taken")
		}
	}
}

func TestBadBodies(t *testing.T) {
	admin := startUnchanging(t)
	for _, request := range []string{"POST /links", "PATCH /links/kept", "POST /users", "PATCH /users/ann", "POST /tokens"} {
		for body, cause := range map[string]string{
			"": "JSON object", "null": "JSON object", "[]": "JSON object", `"text"`: "JSON object",
			`{"url": `: "not valid JSON", "url=example.org": "JSON object", "{} {}": "more than one", "{\"url\": \"\xff\"}": "UTF-8",
			`{"url": "example.org/\ud83d"}`: "surrogate", `{"url": "example.org/\\\uDE80\ud83d\ude80"}`: "surrogate",
		} {
			admin.call(request, body).refused(http.StatusBadRequest, "body", cause)
		}
		admin.call(request, `{"colour": "red"}`).refused(http.StatusBadRequest, "colour", "not a field")
		admin.call(request, "{}"+strings.Repeat(" ", 64<<10-1)).refused(http.StatusRequestEntityTooLarge, "body", "64 KiB")
	}
	admin.edit("kept", "{}"+strings.Repeat(" ", 64<<10-2))
}

func TestBadRequests(t *testing.T) {
	admin := startUnchanging(t)
	long := strings.Repeat("x", 129)
	for _, c := range []struct {
		request, body string
		status        int
		field, cause  string
	}{
		{"POST /links", `{}`, 400, "long_url", "is empty"},
		{"POST /links", `{"url": "example.org", "long_url": "example.net"}`, 400, "url", "differ"},
		{"POST /links", `{"url": "example.org", "alias": "a", "custom_alias": "b"}`, 400, "alias", "differ"},
		{"POST /links", `{"url": "example.org", "reuse": "yes"}`, 400, "reuse", "true or false"},
		{"POST /links?reuse=true", aliased(""), 400, "reuse", "not a parameter"},
		{"PATCH /links/kept", `{"url": "example.org", "long_url": "example.net"}`, 400, "url", "differ"},
		{"PATCH /links/kept", `{"disabled": 1}`, 400, "disabled", "true or false"},
		{"PATCH /links/kept", `{"key": "other"}`, 400, "key", "cannot be edited"},
		{"PATCH /links/kept", `{"new_key": "other"}`, 400, "new_key", "cannot be edited"},
		{"PATCH /links/kept", `{"url": "example.org", "custom_alias": "other"}`, 400, "custom_alias", "cannot be edited"},
		{"DELETE /links/kept?site=example.org", "", 400, "site", "not a parameter"},
		{"GET /links?tags=a", "", 400, "tags", "tag, q, owner"},
		{"GET /links?owner=a&owner=b", "", 400, "owner", "more than once"},
		{"GET /links?limit=0", "", 400, "limit", "1 to 1000"},
		{"GET /links?limit=1001", "", 400, "limit", "1 to 1000"},
		{"GET /links?limit=ten", "", 400, "limit", "1 to 1000"},
		{"GET /links?state=erased", "", 400, "state", "active, expired, disabled or deleted"},
		{"GET /links?cursor=2", "", 400, "cursor", "not one that a list returned"},
		{"POST /users", `{}`, 400, "name", "is empty"},
		{"POST /users", `{"name": "a\nb"}`, 400, "name", "control character"},
		{"POST /users", toJSON(api.UserFields{Name: long}), 400, "name", "limit is 128"},
		{"POST /users", `{"name": "bo", "role": "owner"}`, 400, "role", "admin, editor, contributor, author or viewer"},
		{"POST /users", `{"name": "ANN"}`, 409, "name", "taken"},
		{"POST /users", toJSON(api.UserFields{Name: admin.me().ID}), 409, "name", "taken"},
		{"PATCH /users/ann", `{"name": "admin", "role": "editor"}`, 409, "name", "taken"},
		{"PATCH /users/nobody", `{}`, 404, "user", "does not exist"},
		{"DELETE /users/nobody", "", 404, "user", "does not exist"},
		{"POST /tokens", `{"user": "nobody"}`, 404, "user", "does not exist"},
		{"POST /tokens", toJSON(api.NewToken{Name: long}), 400, "name", "limit is 128"},
	} {
		admin.call(c.request, c.body).refused(c.status, c.field, c.cause)
	}
	admin.call("POST /links", aliased(""), idempotencyKey, long+long).refused(http.StatusBadRequest, idempotencyKey, "limit is 255")
	admin.call("POST /links", `{"url": "sho.example/kept"}`, "Host", "sho.example").refused(http.StatusBadRequest, "url", "this shortener")
}

func TestLargeBodyIsRefusedOnRoutesThatTakeNone(t *testing.T) {
	admin := startUnchanging(t)
	admin.call("POST /links/kept/erase", strings.Repeat(" ", 64<<10+1)).refused(http.StatusRequestEntityTooLarge, "body", "64 KiB")
}
