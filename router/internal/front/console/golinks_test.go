package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router/internal/front/session"
)

// cookiePath returns the path that a cookie must have. Only the marker, which holds no secret, is sent with visits.
func cookiePath(cookie *http.Cookie) string {
	if cookie.Name == session.MarkerName && len(cookie.Value) <= 1 {
		return "/"
	}
	return "/admin"
}

func TestAMissingKeyOffersMatchesAndAForm(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.create(s.Token, api.NewLink{LongURL: "https://example.com/", CustomAlias: "handbook", Title: markup})
	b := s.signedIn(s.Token)
	marker := b.cookies[session.MarkerName]
	if marker == nil {
		t.Fatal("a sign-in sets no marker")
	}
	visit := s.Do(http.MethodGet, "/handbuok", "", "Accept", "text/html", "Cookie", marker.Name+"="+marker.Value)
	address := visit.Header.Get("Location")
	page := b.get(address).is(http.StatusOK)
	page.says("/handbuok was not found")
	testkit.Equal(t, "the match is offered", strings.Contains(textOf(page.byID("similar")), "/handbook"), true)
	testkit.Equal(t, "the alias", attribute(page.byID("custom_alias"), "value"), "handbuok")

	fields := url.Values{"custom_alias": page.values("custom_alias"), "long_url": {"example.com/{1}"}, "template": {"on"}}
	b.post("/admin/links", fields.Encode()).is(http.StatusSeeOther)
	testkit.Equal(t, "the new link", s.Visit("/handbuok/a").Header.Get("Location"), "https://example.com/a")
	b.get(address).says("exists now")
	b.get("/admin/missing?key=" + url.QueryEscape(markup)).is(http.StatusOK)

	viewed := s.signedIn(s.member("reader", "viewer").Secret).get("/admin/missing?key=other").is(http.StatusOK)
	testkit.Equal(t, "a viewer's forms", len(viewed.values("custom_alias")), 0)

	b.post("/admin/sign-out", "")
	testkit.Equal(t, "the marker after signing out", b.cookies[session.MarkerName], nil)
	b.cookies[marker.Name] = marker
	b.get(address).leadsTo("/admin/sign-in?next=" + url.QueryEscape(address))
	testkit.Equal(t, "a marker without a session", b.cookies[session.MarkerName], nil)
}

func TestMatchesAndSuggestionsHoldOnlyWhatOneMayRead(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	author := s.member("writer", "author").Secret
	for _, alias := range []string{"wiki", "wiki-old", "On-Call", "Team-Map", "gone"} {
		s.create(author, api.NewLink{LongURL: "https://example.com/", CustomAlias: alias})
	}
	testkit.Must(t, s.Client.DeleteLink(t.Context(), "gone"))
	s.create(s.Token, api.NewLink{LongURL: "https://example.com/", CustomAlias: "wika", Title: "Payroll dates"})
	secret := s.create(author, api.NewLink{LongURL: "https://example.com/", Unguessable: true, Title: "Salaries"}).Key

	for _, c := range [][3]string{
		{s.Token, "wik", "wika wiki wiki-old"}, {author, "wik", "wiki wiki-old"},
		{s.Token, "vika", "wika"}, {author, "vika", ""}, {author, "iwki", "wiki"},
		{author, "oncall", "On-Call"}, {author, "wiki/page", "wiki"}, {author, "bone", ""}, {author, "wkii/page/1", "wiki"},
		{s.Token, "payroll", "wika"}, {author, "payroll", ""},
		{author, "salaries", secret}, {s.Token, "salaries", ""}, {s.Token, secret[:21], ""},
	} {
		similar, err := s.clientOf(c[0]).SimilarLinks(t.Context(), c[1])
		testkit.Must(t, err)
		var keys []string
		for _, link := range similar.Items {
			keys = append(keys, link.Key)
		}
		testkit.Equal(t, "links like "+c[1], strings.Join(keys, " "), c[2])
	}

	suggested := func(b *browser, typed string) string {
		reply := b.get("/admin/suggest?q=" + url.QueryEscape(typed)).is(http.StatusOK)
		testkit.Equal(t, "the type", reply.Header.Get("Content-Type"), "application/x-suggestions+json")
		var lists []json.RawMessage
		testkit.Must(t, json.Unmarshal([]byte(reply.Body), &lists))
		return string(lists[1])
	}
	admin := s.signedIn(s.Token)
	writer := s.signedIn(author)
	testkit.Equal(t, "for an admin", suggested(admin, "WI"), `["wika","wiki","wiki-old"]`)
	testkit.Equal(t, "for an author", suggested(writer, "wi"), `["wiki","wiki-old"]`)
	testkit.Equal(t, "a key with capitals", suggested(writer, "team-m"), `["Team-Map"]`)
	s.editLink("On-Call", api.LinkEdit{FurtherKeys: api.Some([]string{"pager"})})
	testkit.Equal(t, "a further key", suggested(writer, "pag"), `["pager"]`)
	writer.get("/admin/missing?key=pager").says("exists now")
	testkit.Equal(t, "for a stranger", suggested(s.signedOutBrowser(), "wi"), `[]`)
	for _, typed := range []string{secret, "", "=", "\xff", "\x00", "🍕", strings.Repeat("w", 300)} {
		testkit.Equal(t, "for "+typed, suggested(admin, typed), `[]`)
	}
}

func TestMatchesAreFoundAmongManyNewerLinks(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	rows := []api.LinkData{{Key: "handbook", LongURL: "https://example.com/", CreatedAt: s.Now().AddDate(-1, 0, 0)}}
	for i := range 250 {
		rows = append(rows, api.LinkData{Key: fmt.Sprint("ha-", i), LongURL: "https://example.com/"})
	}
	_, err := s.Client.Import(t.Context(), rows, api.ImportMode{})
	testkit.Must(t, err)
	for _, typed := range []string{"handbuok", "andbook", "hnadbook", "book", "handbook/leave"} {
		similar, err := s.Client.SimilarLinks(t.Context(), typed)
		testkit.Must(t, err)
		testkit.Equal(t, typed+" finds it", len(similar.Items) > 0 && similar.Items[0].Key == "handbook", true)
	}
	similar, err := s.Client.SimilarLinks(t.Context(), "ha-1")
	testkit.Must(t, err)
	testkit.Equal(t, "matches of many", len(similar.Items), 10)
}
