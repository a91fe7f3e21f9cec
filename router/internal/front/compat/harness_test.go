package compat_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const browser = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"

// caller sends requests to a real node, with one token or with none. The node's base URL is https://s.example.com.
type caller struct {
	t     *testing.T
	node  *routertest.Node
	token string
}

// start starts a node that also has the domain go.example.org, and returns a caller with the admin's token.
func start(t *testing.T, options ...func(*router.Config)) caller {
	t.Helper()
	t.Parallel()
	setBaseURL := func(c *router.Config) { c.BaseURL = "https://s.example.com" }
	node := routertest.Start(t, shardtest.Start(t), append([]func(*router.Config){setBaseURL}, options...)...)
	_, err := node.Client.AddDomain(t.Context(), api.NewDomain{Host: "go.example.org"})
	testkit.Must(t, err)
	return caller{t: t, node: node, token: node.Token}
}

func (c caller) with(token string) caller {
	c.token = token
	return c
}

func (c caller) newUser(name, role string, domains ...string) caller {
	c.t.Helper()
	_, err := c.node.Client.AddUser(c.t.Context(), api.UserFields{Name: name, Role: role, Domains: api.Some(domains)})
	testkit.Must(c.t, err)
	token, err := c.node.Client.CreateToken(c.t.Context(), api.NewToken{User: name})
	testkit.Must(c.t, err)
	return c.with(token.Secret)
}

// seed imports links. A link that names no owner belongs to the admin.
func (c caller) seed(links ...api.LinkData) {
	c.t.Helper()
	for i := range links {
		if links[i].LongURL == "" {
			links[i].LongURL = "https://example.org/" + links[i].Key
		}
	}
	imported, err := c.node.Client.Import(c.t.Context(), links, api.ImportMode{Update: true})
	testkit.Must(c.t, err)
	for _, result := range imported.Results {
		if result.Error != nil {
			c.t.Fatal(result.Error)
		}
	}
}

// visit visits a link the given numbers of times as a browser and as a bot, and waits until the stats show the visits.
func (c caller) visit(key string, clicks, bots int) {
	c.t.Helper()
	counted := func() int64 {
		stats, err := c.node.Client.Stats(c.t.Context(), api.StatsQuery{Key: key})
		testkit.Must(c.t, err)
		return stats.Clicks + stats.Bots
	}
	before := counted()
	for i := range clicks + bots {
		c.node.Do("GET", "/"+key, "", "User-Agent", map[bool]string{true: browser, false: "curl/8.0"}[i < clicks])
	}
	testkit.Eventually(c.t, "the visits show", func() bool { return counted() == before+int64(clicks+bots) })
}

// call sends a request that is written as "METHOD PATH" or "METHOD PATH BODY". It puts the token where the path's API
// expects it.
func (c caller) call(request string, headers ...string) routertest.Reply {
	c.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	switch {
	case c.token == "":
	case strings.HasPrefix(path, "/yourls-api.php?"):
		path += "&signature=" + c.token
	case strings.Contains(path, "/shorten?"):
		path += "&apiKey=" + c.token
	case strings.HasPrefix(path, "/rest/"):
		headers = append(headers, "X-Api-Key", c.token)
	default:
		headers = append(headers, "Authorization", "Bearer "+c.token)
	}
	return c.node.Do(method, path, body, headers...)
}

// step is a request, the status that it must get, and text that its reply must contain. In that text, "…" matches
// anything.
type step struct {
	request  string
	status   int
	contains string
}

func (c caller) run(steps ...step) {
	c.t.Helper()
	for _, step := range steps {
		c.check(step, c.call(step.request))
	}
}

func (c caller) check(step step, got routertest.Reply) {
	c.t.Helper()
	wanted := regexp.MustCompile("(?s)" + strings.ReplaceAll(regexp.QuoteMeta(step.contains), "…", ".*"))
	if got.Status != step.status || !wanted.MatchString(got.Body) {
		c.t.Errorf("%.200s\n got %d %.900s\nwant %d %s", step.request, got.Status, got.Body, step.status, step.contains)
	}
}

var listedKey = regexp.MustCompile(`"(?:shorturl|shortUrl|link)":"https://[^/]+/([^"]+)"`)

// checkLists sends a GET for each query, and checks that the reply lists exactly the given keys, in order.
func (c caller) checkLists(prefix string, keysByQuery map[string]string) {
	c.t.Helper()
	for query, wanted := range keysByQuery {
		got := c.call("GET " + prefix + query)
		var keys []string
		for _, match := range listedKey.FindAllStringSubmatch(got.Body, -1) {
			keys = append(keys, match[1])
		}
		testkit.Equal(c.t, "status of "+query, got.Status, 200)
		testkit.Equal(c.t, "keys of "+query, strings.Join(keys, " "), wanted)
	}
}

func decode[T any](c caller, request string) (value T) {
	c.t.Helper()
	testkit.Must(c.t, json.Unmarshal([]byte(c.call(request).Body), &value))
	return value
}

func march(day int) time.Time {
	return time.Date(2025, time.March, day, 9, 26, 53, 0, time.UTC)
}

// seedFour creates the links a to d, oldest first, and one deleted link. Link a has 3 clicks, b has 40 imported clicks,
// and c has 2 clicks and 3 visits by bots.
func (c caller) seedFour() {
	c.t.Helper()
	c.seed(
		api.LinkData{Key: "a", CreatedAt: march(1), Title: `<Tom & "Jerry">`, Tags: []string{"red"}},
		api.LinkData{Key: "b", CreatedAt: march(2), Tags: []string{"Red", "blue"}, Clicks: 40},
		api.LinkData{Key: "c", CreatedAt: march(3), Tags: []string{"green"}},
		api.LinkData{Key: "d", CreatedAt: march(4), Domain: "go.example.org", ExpiresAt: march(5)},
		api.LinkData{Key: "gone", CreatedAt: march(5), Tags: []string{"lost"}, Clicks: 1000},
	)
	testkit.Must(c.t, c.node.Client.DeleteLink(c.t.Context(), "gone"))
	c.visit("a", 3, 0)
	c.visit("c", 2, 3)
}
