package router_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/routertest"
)

// answerOf returns a reply's status and Location.
func answerOf(reply routertest.Reply) string {
	return strings.TrimSpace(fmt.Sprint(reply.Status, " ", reply.Header.Get("Location")))
}

// postJSON sends a body to the API as the admin, and fails the test unless it is accepted.
func postJSON(t *testing.T, node *routertest.Node, path, body string) {
	t.Helper()
	reply := node.Do(http.MethodPost, "/api/v1/"+path, body, "Authorization", "Bearer "+node.Token, "Content-Type", "application/json")
	if reply.Status >= http.StatusBadRequest {
		t.Fatalf("%s: %s", body, reply.Body)
	}
}

func TestVisitsFillTemplates(t *testing.T) {
	t.Parallel()
	node := routertest.Start(t, shardtest.Start(t))
	for alias, fields := range map[string]string{
		"plain":  `"url":"https://example.com/{1}"`,
		"bug":    `"url":"https://example.com/{1}/x?{query}","template":true,"utm":{"source":"{1}"}`,
		"placed": `"url":"https://example.com/{1}?q={query}","template":true,"forward_path":true,"forward_query":true`,
		"passed": `"url":"https://example.com/a?q={query}","template":true,"forward_path":true`,
		"ruled":  `"url":"https://example.com/","template":true,"rules":[{"language":"de","url":"https://example.com/de/{1}"}]`,
		"ended":  `"url":"https://example.com/","template":true,"expires_at":"2090-01-01","expired_url":"https://example.com/old/{1}"`,
		"locked": `"url":"https://example.com/{1}?{query}","template":true,"password":"word"`,
		"bare":   `"url":"https://example.com/?q={path}","template":true,"bare_url":"https://example.com/home?{query}"`,
		"inert":  `"url":"https://example.com/","bare_url":"https://example.com/home"`,
		"long":   `"url":"https://example.com/` + strings.Repeat("{1}", 100) + `","template":true`,
	} {
		postJSON(t, node, "links", `{"custom_alias":"`+alias+`",`+fields+`}`)
	}
	unlocked := node.Do(http.MethodPost, "/locked/a?b", "password=word", "Content-Type", "application/x-www-form-urlencoded")
	testkit.Equal(t, "after a password", answerOf(unlocked), "303 https://example.com/a?b")
	testkit.Equal(t, "the preview has the template", strings.Contains(node.Visit("/placed+").Body, "/{1}?q={query}"), true)
	testkit.Equal(t, "the preview has the bare_url", strings.Contains(node.Visit("/bare+").Body, "/home?{query}"), true)
	node.SetClock(time.Date(2091, 1, 1, 0, 0, 0, 0, time.UTC))
	for path, want := range map[string]string{
		"/plain": "302 https://example.com/{1}", "/plain/a": "404",
		"/bug/7?a=b":    "302 https://example.com/7/x?a=b&utm_source=%7B1%7D",
		"/bug/7":        "302 https://example.com/7/x?utm_source=%7B1%7D",
		"/bug/%2e%2e/a": "400",
		"/placed/a/b?c": "302 https://example.com/a?q=c",
		"/passed/b/c?d": "302 https://example.com/a/b/c?q=d",
		"/bare":         "302 https://example.com/home", "/bare/?a": "302 https://example.com/home?a",
		"/bare/a": "302 https://example.com/?q=a", "/inert": "302 https://example.com/",
		"/ruled/a": "302 https://example.com/de/a",
		"/ended/a": "302 https://example.com/old/a", "/ended/../a": "400",
		"/long/" + strings.Repeat("a", 200): "414",
	} {
		testkit.Equal(t, path, answerOf(node.Do(http.MethodGet, path, "", "Accept-Language", "de")), want)
	}
}

func TestUnsafeTemplatesAreRefused(t *testing.T) {
	t.Parallel()
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.BaseURL = "https://example.org/tools/s" })
	const unsafe = "https://example.com{path}"
	on := api.Some(true)
	wantRefusal := func(field, text string, err error) {
		t.Helper()
		if problem, refused := errors.AsType[*api.Problem](err); !refused || problem.Field != field || !strings.Contains(problem.Detail, text) {
			t.Errorf("got %v, want %q about %s", err, text, field)
		}
	}
	create := func(url string, options api.LinkOptions) error {
		options.Template = on
		_, err := node.Client.CreateLink(t.Context(), api.NewLink{LongURL: url, LinkOptions: options}, "")
		return err
	}
	wantRefusal("long_url", "choose the host", create(unsafe, api.LinkOptions{}))
	wantRefusal("expired_url", "choose the host", create("example.com", api.LinkOptions{ExpiredURL: api.Some(unsafe)}))
	wantRefusal("rules", "choose the host", create("example.com", api.LinkOptions{Rules: api.Some([]api.Rule{{Device: "tv", URL: unsafe}})}))
	wantRefusal("long_url", "itself", create("https://example.org/{path}", api.LinkOptions{}))
	wantRefusal("long_url", "itself", create("https://example.org/to{1}/s/k", api.LinkOptions{}))
	testkit.Must(t, create("https://example.org/wiki/{path}", api.LinkOptions{}))

	postJSON(t, node, "links", `{"custom_alias":"text","url":"`+unsafe+`"}`)
	_, err := node.Client.EditLink(t.Context(), "text", api.LinkEdit{LinkOptions: api.LinkOptions{Template: on}}, 0)
	wantRefusal("long_url", "choose the host", err)

	postJSON(t, node, "links", `{"custom_alias":"safe","url":"https://example.com/{1}","template":true}`)
	_, err = node.Client.Import(t.Context(), []api.LinkData{{Key: "safe", LongURL: unsafe}}, api.ImportMode{Update: true})
	testkit.Must(t, err)
	testkit.Equal(t, "after an import", answerOf(node.Visit("/safe/a")), "302 https://example.com/a")
}

func TestWhoIsOfferedAMissingKey(t *testing.T) {
	t.Parallel()
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.BaseURL = "https://example.org/s" })
	postJSON(t, node, "domains", `{"host":"go"}`)
	postJSON(t, node, "domains", `{"host":"brand.example","not_found_url":"https://example.com/home"}`)
	postJSON(t, node, "links", `{"custom_alias":"wiki","url":"https://example.com/"}`)
	const marker = "shortring-signed-in=1"
	open := func(host, path, cookie string) routertest.Reply {
		return node.Do(http.MethodGet, path, "", "Host", host, "Accept", "text/html", "Cookie", cookie)
	}
	for _, c := range [][4]string{
		{"example.org", "/s/wik", "", "404"},
		{"example.org", "/s/wik/a%20b", marker, "302 /s/admin/missing?key=wik%2Fa+b"},
		{"example.org", "/s/wiki", marker, "302 https://example.com/"},
		{"example.org", "/s/wik+", marker, "404"},
		{"example.org", "/s/" + strings.Repeat("a", 201), marker, "404"},
		{"go", "/wik", marker, "404"},
		{"go", "/wik?shortring-find", "", "302 https://example.org/s/admin/missing?domain=go&key=wik"},
		{"brand.example", "/wik", marker, "302 https://example.com/home"},
	} {
		reply := open(c[0], c[1], c[2])
		testkit.Equal(t, c[0]+c[1], answerOf(reply), c[3])
		testkit.Equal(t, "caching", reply.Header.Get("Cache-Control"), "no-store")
	}
	testkit.Equal(t, "a program with the marker", node.Do(http.MethodGet, "/s/wik", "", "Cookie", marker).Status, http.StatusNotFound)
	testkit.Equal(t, "the page near a link", open("example.org", "/s/wik", "").Body, open("example.org", "/s/zzzz", "").Body)
	for host, want := range map[string]bool{"go": true, "links:8080": true, "example.org": false, "localhost": false, "[::1]": false} {
		testkit.Equal(t, "a link on "+host, strings.Contains(open(host, "/wik", "").Body, `href="?shortring-find"`), want)
	}
}

func TestNothingIsOfferedWithoutAConsoleToGoTo(t *testing.T) {
	t.Parallel()
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.Only = "redirects" })
	reply := node.Do(http.MethodGet, "/wik?shortring-find", "", "Host", "go", "Accept", "text/html")
	testkit.Equal(t, "status", reply.Status, http.StatusNotFound)
	testkit.Equal(t, "the page has a link", strings.Contains(reply.Body, "href"), false)
	testkit.Equal(t, "suggestions", strings.Contains(node.Visit("/.well-known/shortring/opensearch.xml").Body, "suggest"), false)
}

func TestOpenSearch(t *testing.T) {
	t.Parallel()
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.BaseURL = "https://example.org/s" })
	postJSON(t, node, "domains", `{"host":"go.example.com"}`)
	const path = "/.well-known/shortring/opensearch.xml"
	for host, want := range map[string]string{
		"example.org": "[{https://example.org/s/.well-known/shortring/open?q={searchTerms}} " +
			"{https://example.org/s/admin/suggest?q={searchTerms}}]",
		"go.example.com": "[{https://go.example.com/.well-known/shortring/open?q={searchTerms}} " +
			"{https://example.org/s/admin/suggest?domain=go.example.com&q={searchTerms}}]",
	} {
		var description struct {
			URLs []struct {
				Template string `xml:"template,attr"`
			} `xml:"Url"`
		}
		testkit.Must(t, xml.Unmarshal([]byte(node.Do(http.MethodGet, path, "", "Host", host).Body), &description))
		testkit.Equal(t, host, fmt.Sprint(description.URLs), want)
	}
	testkit.Equal(t, "the home page links to it", strings.Contains(node.Visit("/s").Body, `href="/s`+path+`"`), true)
	for terms, want := range map[string]string{
		"docs%2Finstall": "/s/docs/install", "find+two+words": "/s/find/two%20words", "k%3Fa%3D1": "/s/k?a=1", "": "/s/",
		"find+why%3F+how": "/s/find/why%3F%20how",
		"//example.com":   "/s/example.com", "%5Cexample.com": "/s/%5Cexample.com", "../a": "/s/a", "a%0D%0Ab?%0Ac": "/s/a%0D%0Ab?%0Ac",
	} {
		testkit.Equal(t, terms, answerOf(node.Visit("/s/.well-known/shortring/open?q="+terms)), "302 "+want)
	}
}
