package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestAnyoneShortensOnThePublicFrontPage(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	b := s.signedOutBrowser()
	b.get("/").is(http.StatusOK).says("Shorten a link")
	shorten := func() string {
		return attribute(b.post("/admin/shorten", "long_url=example.com/page&custom_alias=mine").is(http.StatusOK).byID("short"), "href")
	}
	short := shorten()
	testkit.Equal(t, "the link when the page is loaded again", shorten(), short)
	link, err := s.Client.Link(t.Context(), strings.TrimPrefix(short, s.URL+"/"))
	testkit.Must(t, err)
	testkit.Equal(t, "owner and destination", link.Owner+" "+link.LongURL, "public https://example.com/page")
	testkit.Equal(t, "it has the alias", link.Key == "mine", false)

	b.post("/admin/shorten", "long_url=http://printer.local/").is(http.StatusBadRequest).says("Destination ")
	testkit.Eventually(t, "the public's limit applies", func() bool {
		return b.post("/admin/shorten", "long_url=example.com").Status == http.StatusTooManyRequests
	})
}

func TestThereIsNoFrontPageUnlessPublic(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	testkit.Equal(t, "the home page has a form", strings.Contains(s.Visit("/").Body, "<form"), false)
	s.signedOutBrowser().post("/admin/shorten", "long_url=example.com").is(http.StatusNotFound)
}

func TestTheBookmarkletFillsInTheFormAndMakesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	script, err := url.PathUnescape(attribute(s.signedIn(s.Token).get("/admin/account").byID("bookmarklet"), "href"))
	testkit.Must(t, err)
	testkit.Equal(t, "the script", script,
		"javascript:void open('"+s.URL+"/admin/links?new_url='+encodeURIComponent(location.href)+'&new_title='+encodeURIComponent(document.title))")

	const page = "https://example.com/?a=1&b=%20#c"
	b := s.signedOutBrowser()
	opened := "/admin/links?" + url.Values{"new_url": {page}, "new_title": {markup}}.Encode()
	next := b.get(b.get(opened).Header.Get("Location")).values("next")
	b.post("/admin/sign-in", url.Values{"token": {s.Token}, "next": next}.Encode()).leadsTo(opened)
	form := b.get(opened, "Sec-Fetch-Site", "cross-site").is(http.StatusOK)
	testkit.Equal(t, "destination", attribute(form.byID("long_url"), "value"), page)
	testkit.Equal(t, "title", attribute(form.byID("title"), "value"), markup)
	links, err := s.Client.Links(t.Context(), api.LinkQuery{})
	testkit.Must(t, err)
	testkit.Equal(t, "links", len(links.Items), 0)
}
