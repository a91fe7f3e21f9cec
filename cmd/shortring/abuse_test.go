package main

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestBlocksAndTakedownsReachAnotherRoutersCache(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	other, client := c.startRouter(), c.client()
	_, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://www.BAD.example./", CustomAlias: "link"}, "")
	testkit.Must(t, err)
	visitor := dial(t, other.URL)
	becomes := func(status int, text string) {
		t.Helper()
		other.Await("a visit gets "+http.StatusText(status)+" "+text, func() bool {
			got := visitor.ask("GET /link HTTP/1.1\r\nHost: short.example\r\nAccept: text/html\r\n\r\n")
			return got.status == status && strings.Contains(got.body, text) && (got.location != "") == (status == http.StatusFound)
		})
	}
	becomes(http.StatusFound, "")

	_, err = client.AddBlock(t.Context(), api.NewBlock{Host: "bad.example"})
	testkit.Must(t, err)
	becomes(http.StatusGone, "<h1>Warning")
	if _, err := c.clientOf(other).CreateLink(t.Context(), api.NewLink{LongURL: "bad.example"}, ""); err == nil || !strings.Contains(err.Error(), "blocked") {
		t.Errorf("a create on the other router: got %v, want it blocked", err)
	}
	testkit.Must(t, client.RemoveBlock(t.Context(), "bad.example"))
	becomes(http.StatusFound, "")

	for _, step := range []struct {
		lift   bool
		status int
		text   string
	}{{false, http.StatusGone, "disabled"}, {true, http.StatusFound, ""}} {
		_, err = client.TakeDown(t.Context(), api.Takedown{Host: "www.bad.example", Lift: step.lift})
		testkit.Must(t, err)
		becomes(step.status, step.text)
	}

	_, err = client.EditLink(t.Context(), "link", api.LinkEdit{LinkOptions: api.LinkOptions{Password: api.Some("secret")}}, 0)
	testkit.Must(t, err)
	becomes(http.StatusOK, "<form")
}
