package console_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestRevertShowsWhatWillChangeAndChangesOnlyThat(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.create(s.Token, api.NewLink{LongURL: "https://example.com/first", CustomAlias: "a/b", Title: "<x-x>One"})
	s.editLink("a/b", api.LinkEdit{LongURL: api.Some("https://example.com/second")})
	const history, revert = "/admin/link/history?key=a%2Fb", "/admin/link/revert?key=a%2Fb"

	viewer := s.signedIn(s.member("viv", "viewer").Secret)
	page := viewer.get(history).is(http.StatusOK)
	page.says("was https://example.com/first")
	page.says("now https://example.com/second")
	page.says("Destination")
	page.says("<x-x>One")
	testkit.Equal(t, "a viewer's buttons", len(page.values("revision")), 0)
	viewer.post(revert, "revision=1&confirmed=2").is(http.StatusForbidden)

	b := s.signedIn(s.Token)
	testkit.Equal(t, "an admin's buttons", len(b.get(history).values("revision")), 1)
	refused := b.post(revert, "revision=2").is(http.StatusConflict)
	testkit.Equal(t, "how often the refusal is shown", strings.Count(refused.Body, "would change nothing"), 1)
	b.post(revert, "revision=one").is(http.StatusBadRequest).says("a whole number")
	asked := b.post(revert, "revision=1").is(http.StatusOK)
	asked.says("was https://example.com/second")
	testkit.Equal(t, "the revision before the answer", s.link("a/b").Revision, 2)

	s.editLink("a/b", api.LinkEdit{Notes: api.Some("Meanwhile")})
	asked = b.submit(asked.formWith("confirmed")).is(http.StatusConflict)
	asked.says("was Meanwhile")
	for range 2 {
		b.submit(asked.formWith("confirmed")).leadsTo("/admin/link/history?done=reverted&key=a%2Fb")
	}
	testkit.Equal(t, "the destination", s.link("a/b").LongURL, "https://example.com/first")
	testkit.Equal(t, "the revision", s.link("a/b").Revision, 4)
	b.get(history).says("revert to 1")
}

func TestOnlyAnAdminIsOfferedAnErasedAlias(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.create(s.Token, api.NewLink{LongURL: original, CustomAlias: "sale"})
	testkit.Must(t, s.Client.EraseLink(t.Context(), "sale"))
	const create = "long_url=https://example.org/new&custom_alias=sale"

	editor := s.signedIn(s.member("ed", "editor").Secret)
	testkit.Equal(t, "an editor's offer", editor.get("/admin/link?key=sale").is(http.StatusGone).href("Reclaim this alias"), "")
	testkit.Equal(t, "an editor's offer", editor.post("/admin/links", create).is(http.StatusConflict).href("Reclaim the erased alias"), "")
	editor.get("/admin/link/reclaim?key=sale").is(http.StatusForbidden)
	editor.post("/admin/link/reclaim?key=sale", "long_url=example.org").is(http.StatusForbidden)

	b := s.signedIn(s.Token)
	b.follow(b.get("/admin/link?key=sale").is(http.StatusGone), "reclaim").says("Reclaim sale")
	b.post("/admin/link/reclaim?key=sale", "long_url=ftp://example.org").is(http.StatusBadRequest).says("Destination")
	offer := b.follow(b.post("/admin/links", create).is(http.StatusConflict), "reclaim")
	for range 2 {
		b.submit(offer.formWith("long_url")).leadsTo("/admin/link?done=reclaimed&key=sale")
	}
	testkit.Equal(t, "the destination", s.link("sale").LongURL, "https://example.org/new")
	testkit.Equal(t, "the last event", s.events("")[0], "reclaim link")
}
