package router_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

// tappedShard lets a test observe, fail or delay each read.
type tappedShard struct {
	wire.Shard
	beforeGet func(keys []string) error
}

func (s tappedShard) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	return s.Peek(ctx, keys) // With only one replica, Peek gives the same answer as Get.
}

func (s tappedShard) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	if err := s.beforeGet(keys); err != nil {
		return nil, err
	}
	return s.Shard.Peek(ctx, keys)
}

func addAliases(t *testing.T, node *routertest.Node, aliases ...string) {
	t.Helper()
	for _, alias := range aliases {
		_, err := node.Client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/" + alias, CustomAlias: alias}, "")
		testkit.Must(t, err)
	}
}

func TestKeysAsPeopleTypeThem(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t))
	addAliases(t, node, "docs", "docs/api", "Menu", "menu", "MiXed", "etc.", "etc", "café", "скидка", "a+b")
	for path, alias := range map[string]string{
		"/docs": "docs", "/docs?utm=1": "docs", "/%64ocs": "docs", "/docs/": "docs", "/docs.": "docs", "/docs).": "docs",
		"/docs/.": "docs", "/docs%E2%80%9D,": "docs", "/docs%20": "docs", "/DOCS": "docs", "/Docs/!": "docs",
		"/docs/api": "docs/api", "/docs%2Fapi": "docs/api", "/DOCS/API/": "docs/api",
		"/Menu": "Menu", "/Menu.": "Menu", "/MENU": "menu", "/MiXed": "MiXed",
		"/etc.": "etc.", "/etc.)": "etc.", "/ETC.": "etc.", "/etc,": "etc", "/a+b": "a+b",
		"/caf%c3%a9": "caf%C3%A9", "/cafe%CC%81": "caf%C3%A9", "/CAF%C3%89": "caf%C3%A9",
		"/СКИДКА": "%D1%81%D0%BA%D0%B8%D0%B4%D0%BA%D0%B0",
	} {
		for range 2 { // The first visit is answered from the shard, and the second from the cache.
			reply := node.Visit(path)
			testkit.Equal(t, "status of "+path, reply.Status, http.StatusFound)
			testkit.Equal(t, "Location of "+path, reply.Header.Get("Location"), "https://example.com/"+alias)
			testkit.Equal(t, "Cache-Control", reply.Header.Get("Cache-Control"), "no-store")
		}
	}
	for _, path := range []string{
		"/mixed", "/docs/other", "/docs//api", "/x/../docs", "/%2564ocs", "/docs%", "/docs%zz", "/docs%00", "/%FF", "/...", "/api",
		"/=catalog", "/%3Dcatalog", "/docs=label", "/../FORMAT", "/favicon.ico", "/metrics", "/" + strings.Repeat("x", 5000),
	} {
		testkit.Equal(t, "status of "+path, node.Visit(path).Status, http.StatusNotFound)
	}
}

func TestUnansweredStepIs503(t *testing.T) {
	node := routertest.Start(t, tappedShard{shardtest.Start(t), func(keys []string) error {
		if slices.Contains(keys, "Docs") || slices.Contains(keys, "other") {
			return wire.ErrUnavailable
		}
		return nil
	}})
	addAliases(t, node, "docs")
	for _, path := range []string{"/Docs", "/Other", "/other."} {
		reply := node.Visit(path)
		testkit.Equal(t, "status of "+path, reply.Status, http.StatusServiceUnavailable)
		testkit.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	}
}

func TestEachChangeShowsAtOnce(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t))
	ctx, client := t.Context(), node.Client
	expiry := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	edit := func(edit api.LinkEdit) func() error {
		return func() error { _, err := client.EditLink(ctx, "k", edit, 0); return err }
	}
	for _, step := range []struct {
		do     func() error
		status int
		says   string
	}{
		{func() error { return nil }, 404, "no such link"},
		{func() error { addAliases(t, node, "k"); return nil }, 302, "https://example.com/k"},
		{edit(api.LinkEdit{LongURL: api.Some("https://example.com/2")}), 302, "https://example.com/2"},
		{edit(api.LinkEdit{Disabled: api.Some(true)}), 410, "disabled"},
		{edit(api.LinkEdit{Disabled: api.Some(false), ExpiresAt: api.Some(expiry.Format(time.RFC3339))}), 302, "https://example.com/2"},
		{func() error { node.SetClock(expiry); return nil }, 410, "expired"},
		{edit(api.LinkEdit{ExpiresAt: api.Some("")}), 302, "https://example.com/2"},
		{func() error { return client.DeleteLink(ctx, "k") }, 410, "deleted"},
		{func() error { _, err := client.RestoreLink(ctx, "k"); return err }, 302, "https://example.com/2"},
		{func() error { return client.EraseLink(ctx, "k") }, 410, "deleted"},
	} {
		testkit.Must(t, step.do())
		for range 20 { // This many visits get the link cached before the next step.
			reply := node.Visit("/k")
			location := reply.Header.Get("Location")
			if reply.Status != step.status || !strings.Contains(location+reply.Body, step.says) || (location != "") != (step.status == 302) {
				t.Fatalf("got %+v, want %d and %q", reply, step.status, step.says)
			}
		}
	}
}

func TestBrowsersGetAPageAndProgramsAProblem(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t))
	addAliases(t, node, "gone", "here")
	testkit.Must(t, node.Client.DeleteLink(t.Context(), "gone"))
	for path, status := range map[string]int{"/gone": 410, "/<script>": 404} {
		page := node.Do("GET", path, "", "Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
		testkit.Equal(t, "status of the page", page.Status, status)
		testkit.Equal(t, "type of the page", page.Header.Get("Content-Type"), "text/html; charset=utf-8")
		if !strings.Contains(page.Body, "<h1>Link ") || strings.Contains(page.Body, "<script>") {
			t.Errorf("page for %s: %s", path, page.Body)
		}

		reply := node.Do("GET", path, "", "Accept", "*/*")
		var problem api.Problem
		testkit.Must(t, json.Unmarshal([]byte(reply.Body), &problem))
		testkit.Equal(t, "status in the problem", problem.Status, status)
		testkit.Equal(t, "type of the problem", reply.Header.Get("Content-Type"), "application/problem+json")
	}
	testkit.Equal(t, "Location for HEAD", node.Do("HEAD", "/here", "").Header.Get("Location"), "https://example.com/here")
	testkit.Equal(t, "Allow for POST", node.Do("POST", "/here", "").Header.Get("Allow"), "GET, HEAD")
	testkit.Equal(t, "status of /", node.Visit("/").Status, http.StatusOK)
}
