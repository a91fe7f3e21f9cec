package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// search sends a form whose method is GET.
func (b *browser) search(f filled) screen {
	b.t.Helper()
	return b.get(f.action + "?" + f.Encode())
}

// listed returns the keys of the links in the list, in alphabetical order.
func (s screen) listed() string {
	keys := s.values("link")
	for i, value := range keys {
		_, keys[i], _ = strings.Cut(value, "/")
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

// importLinks stores links, which unlike new ones may have any times and states.
func (s site) importLinks(all ...api.LinkData) {
	s.t.Helper()
	results, err := s.Client.Import(s.t.Context(), all, api.ImportMode{})
	testkit.Must(s.t, err)
	for _, result := range results.Results {
		testkit.Equal(s.t, "outcome of an import", result.Outcome, api.ImportCreated)
	}
}

func TestTheFilterPicksTheSameLinksInTheListAndTheOverview(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "go.example.com"})
	testkit.Must(t, err)
	s.create(s.member("ann", "author").Secret, api.NewLink{
		LongURL: "https://shop.example/?utm_source=News&utm_medium=mail&utm_campaign=spring&utm_term=tea&utm_content=top", CustomAlias: "anns",
		Tags: []string{"print", "Paris, Texas"}, Notes: "for the spring fair",
	})
	s.create(s.Token, api.NewLink{LongURL: original, CustomAlias: "branded", Domain: "go.example.com", Tags: []string{"print"}, Title: "Fair spring"})
	lateOnMarch1 := time.Date(2020, 3, 1, 20, 0, 0, 0, time.UTC) // In Tokyo it is 2 March.
	s.importLinks(api.LinkData{Key: "old", LongURL: original, CreatedAt: lateOnMarch1, ExpiresAt: lateOnMarch1.Add(time.Hour)})
	b := s.signedIn(s.Token)
	b.cookies["shortring-zone"] = &http.Cookie{Value: "Asia/Tokyo"}

	for _, row := range []struct {
		fields []string
		want   string
	}{
		{[]string{"q", "spring fair"}, "anns branded"},
		{[]string{"q", `"spring fair"`}, "anns"},
		{[]string{"tags", "print"}, "anns branded"},
		{[]string{"tags", `print, "Paris, Texas"`}, "anns"},
		{[]string{"owner", "ann"}, "anns"},
		{[]string{"domain", "go.example.com"}, "branded"},
		{[]string{"host", "shop.example"}, "anns"},
		{[]string{"state", "active"}, "anns branded"},
		{[]string{"state", "expired"}, "old"},
		{[]string{"created_from", "2020-03-02", "created_to", "2020-03-02"}, "old"},
		{[]string{"utm_source", "news", "utm_medium", "mail", "utm_campaign", "spring", "utm_term", "tea", "utm_content", "top"}, "anns"},
	} {
		what := fmt.Sprint(row.fields)
		list := b.search(b.get("/admin/links").formWith("q").with(row.fields...)).is(http.StatusOK)
		testkit.Equal(t, what, list.listed(), row.want)
		count := map[int]string{1: "1 link", 2: "2 links"}[len(strings.Fields(row.want))]
		testkit.Equal(t, what+": count", textOf(list.byID("count")), count)
		testkit.Equal(t, what+": more filters are shown", has(list.byID("filters"), "open"), row.fields[0] != "q" && row.fields[0] != "tags")

		overview := b.follow(list, "report")
		testkit.Equal(t, what+": count in the overview", textOf(overview.byID("links")), count[:1])
		overview = b.search(overview.formWith("q")).is(http.StatusOK)
		testkit.Equal(t, what+", back from the overview", b.follow(overview, "list").listed(), row.want)
	}
}

func TestTheFormShowsAFilterThatAnAddressSpellsDifferently(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	query := url.Values{"tag": {"print", "Paris, Texas"}, "domain": {"127.0.0.1"}, "created_from": {"2020-03-01T12:00:00Z"}}
	page := s.signedIn(s.Token).get("/admin/links?" + query.Encode()).is(http.StatusOK)
	form := page.formWith("q")
	testkit.Equal(t, "tags", form.Get("tags"), `print, "Paris, Texas"`)
	testkit.Equal(t, "domain", form.Get("domain"), "default")
	testkit.Equal(t, "type of the control that holds a time", attribute(page.byID("created_from"), "type"), "text")
}

func TestAMistakeInTheFilterIsShownAtItsField(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	for _, path := range []string{"/admin/links", "/admin/overview"} {
		for _, name := range []string{"created_to", "owner", "state"} {
			page := b.get(path + "?" + name + "=nonsense")
			testkit.Equal(t, page.asked+": the field with the focus", attribute(page.focus(), "name"), name)
			testkit.Equal(t, page.asked+": says that nothing matches", strings.Contains(page.text, "No link matches"), false)
		}
	}
}

func TestDatesInTheWrongOrderAreNamedByTheirLabels(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.signedIn(s.Token).get("/admin/links?created_from=2020-03-05&created_to=2020-03-01").says("Made from must be no later than “Made until”")
}

func TestAnEmptyOverviewSaysWhetherItsFilterIsTheCause(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	b.get("/admin/overview").says("Share a link")
	s.create(s.Token, api.NewLink{LongURL: original, Tags: []string{"print"}})
	b.get("/admin/overview?tag=print").says("Share a link")
	b.get("/admin/overview?tag=other").says("No link matches this filter")
}

func TestOnlyThoseWhoSeeOthersLinksFilterByOwner(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for role, want := range map[string]bool{"author": false, "viewer": true} {
		b := s.signedIn(s.member(role, role).Secret)
		for _, path := range []string{"/admin/links", "/admin/overview"} {
			testkit.Equal(t, role+" has the field in "+path, b.get(path).formWith("q").Has("owner"), want)
		}
	}
}

func TestAFilteredListPagesBothWaysAndKeepsItsFilter(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	var all []api.LinkData
	for i := range 60 {
		all = append(all, api.LinkData{Key: fmt.Sprint("in", i), LongURL: original, Tags: []string{"a", "b"}},
			api.LinkData{Key: fmt.Sprint("out", i), LongURL: original, Tags: []string{"a"}})
	}
	s.importLinks(all...)
	b := s.signedIn(s.Token)
	for _, sort := range []string{"", "clicks"} {
		first := b.get("/admin/links?tag=a&tag=b&sort=" + sort)
		second := b.get(first.href("Next page"))
		third := b.get(second.href("Next page"))
		testkit.Equal(t, "links on the last page", len(third.values("link")), 10)
		testkit.Equal(t, "count on the last page", textOf(third.byID("count")), "60 links")
		testkit.Equal(t, "links past the ends", first.href("Previous page")+third.href("Next page"), "")
		testkit.Equal(t, "the page before the last", b.get(third.href("Previous page")).listed(), second.listed())
		testkit.Equal(t, "the page before the second", b.get(second.href("Previous page")).listed(), first.listed())
		testkit.Equal(t, "the first page", b.get(third.href("First page")).listed(), first.listed())
		testkit.Equal(t, "the report's address", attribute(third.byID("report"), "href"), "/admin/overview?tags=a%2C+b")
	}

	second := b.get(b.get("/admin/links?tag=a&tag=b").href("Next page"))
	changed := b.submit(second.formWith("link").with("link", second.values("link")[0], "action", "disable")).is(http.StatusSeeOther)
	testkit.Equal(t, "the page after a bulk action", b.get(changed.Header.Get("Location")).listed(), second.listed())
}
