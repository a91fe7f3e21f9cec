package main

import (
	"os"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestConfirmOnTheCommandLine(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	node.runClient(0, "", "link", "add", "example.com/a", "--alias", "once", "--max-clicks", "1")
	node.runClient(0, "", "link", "add", "example.com/b", "--alias", "off", "--max-clicks", "1", "--no-confirm")
	node.runClient(0, "", "link", "add", "example.com/c", "--alias", "always", "--confirm")
	node.runClient(0, "key,url,max_clicks\nrow,example.com/d,1\n", "link", "add", "--from", "-")
	exported := node.Path("links.jsonl")
	node.runClient(0, "", "export", exported)
	other := startDaemon(t, "serve")
	other.runClient(0, "", "import", exported)
	for key, want := range map[string]bool{"once": true, "off": false, "always": true, "row": true} {
		for _, server := range []*process{node, other} {
			made, err := server.Client().Link(t.Context(), key)
			testkit.Must(t, err)
			testkit.Equal(t, "confirm of "+key, made.Confirm, want)
		}
	}

	node.runClient(0, "", "export", node.Path("links.conf"))
	forNginx, err := os.ReadFile(node.Path("links.conf"))
	testkit.Must(t, err)
	testkit.Equal(t, "nginx is told a destination", strings.Contains(string(forNginx), "example.com/"), false)
	testkit.Equal(t, "the file says why", strings.Contains(string(forNginx), "left out: /always has confirm"), true)
}

func TestAnOldOneTimeLinkIsFoundAgainDuringAndAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	box, router, client := startFirstRelease(t)
	oneTime := func(url, idempotencyKey string, reuse bool) api.Link {
		t.Helper()
		request := api.NewLink{LongURL: url, Reuse: reuse, LinkOptions: api.LinkOptions{MaxClicks: api.Some[int64](1)}}
		made, err := client.CreateLink(t.Context(), request, idempotencyKey)
		testkit.Must(t, err)
		return made
	}
	repeat := func() [2]string {
		return [2]string{oneTime("example.com/retried", "k", false).Key, oneTime("example.com/reused", "", true).Key}
	}
	first := repeat()

	upgradeNode(t, router)
	testkit.Equal(t, "the keys under format 1", repeat(), first)
	testkit.Equal(t, "confirm under format 1", oneTime("example.com/new", "", false).Confirm, false)
	_, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "example.com", LinkOptions: api.LinkOptions{Confirm: api.Some(true)}}, "")
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("asking for confirm under format 1 got %v, want a refusal that names the upgrade", err)
	}

	upgradeNode(t, box)
	router.Await("a new one-time link has confirm", func() bool {
		request := api.NewLink{LongURL: "example.com/new", LinkOptions: api.LinkOptions{MaxClicks: api.Some[int64](1)}}
		made, err := client.CreateLink(t.Context(), request, "")
		return err == nil && made.Confirm
	})
	testkit.Equal(t, "the keys after the upgrade", repeat(), first)
}
