package console

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const maxPageBytes = 100_000

var pictures = flag.String("pictures", "", "a `folder` for a picture of every page, in each width and scheme")

// axeSource returns the script of axe-core, the accessibility checker, from the folder where .ci/run installs it.
func axeSource(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile("testdata/axe/node_modules/axe-core/axe.min.js")
	if err != nil {
		testkit.Missing(t, "axe-core is not installed; run .ci/run install")
	}
	return string(source)
}

// inspector checks the page that its tab is on.
type inspector struct {
	*tab
	axe string
}

func (b inspector) check(name string) {
	b.t.Helper()
	// The weight is the size of the page and of all that it loads, before compression and as if nothing were cached.
	weight := eval[int](b.tab, `(async () => {
		let bytes = performance.getEntriesByType("navigation")[0].decodedBodySize;
		bytes += new Blob([document.getElementById("result")?.innerHTML ?? ""]).size; // an import's comes later
		for (const url of new Set([...document.querySelectorAll("link[href]:not([rel=expect], [rel=search]), [src]")].map(e => e.href ?? e.src))) {
			if (!url.startsWith("data:")) bytes += (await (await fetch(url)).blob()).size;
		}
		return bytes;
	})()`)
	b.t.Logf("%s weighs %d bytes", name, weight)
	if weight == 0 || weight >= maxPageBytes {
		b.t.Errorf("%s weighs %d bytes, want under %d", name, weight, maxPageBytes)
	}
	eval[bool](b.tab, b.axe+`; for (const fold of document.querySelectorAll("details")) fold.open = true; true`)
	for _, look := range []struct {
		width  int64
		scheme string
		// rules limits which of axe's rules run. It is empty, for all rules, unless an earlier case had the same width.
		rules string
	}{
		{narrow, "dark", ""}, {narrow, "light", `runOnly: "color-contrast"`},
		{wide, "light", ""}, {wide, "dark", `runOnly: "color-contrast"`},
	} {
		b.look(look.width, look.scheme)
		where := fmt.Sprintf("%s-%d-%s", name, look.width, look.scheme)
		if over := eval[int](b.tab, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
			b.t.Errorf("%s scrolls sideways, by %d px", where, over)
		}
		for _, fault := range eval[[]string](b.tab, `axe.run({resultTypes: ["violations"], preload: false, `+look.rules+`}).then(found =>
			found.violations.map(rule => rule.id + ": " + rule.nodes[0].html + "\n" + rule.nodes[0].failureSummary))`) {
			b.t.Errorf("%s: %s", where, fault)
		}
		if *pictures != "" {
			testkit.Must(b.t, os.WriteFile(filepath.Join(*pictures, where+".png"), run(b.tab, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

type page struct{ name, path, heading string }

func (b inspector) visit(pages ...page) {
	b.t.Helper()
	for _, page := range pages {
		b.open(page.path)
		b.shows("h1", page.heading)
		b.check(page.name)
	}
}

func TestEveryPageIsAccessibleLightAndFitsAPhone(t *testing.T) {
	axe, s := axeSource(t), serve(t, "--public", "--trusted-proxies", "127.0.0.0/8", "--country-header", "Country")
	b := inspector{newTab(t, s.url, "America/Argentina/Buenos_Aires"), axe}

	b.visit(page{"front", "/", "Shorten"})
	b.signIn(s.token)
	b.shows(".empty", "No links yet")
	b.check("no-links")

	heavy, viewer := fillForPages(t, s)
	beginSession(t, s, s.token)
	beginSession(t, s, viewer.Secret)
	b.visit(
		page{"links", "/admin/links", "Links"},
		page{"link", "/admin/link?range=90d&key=" + heavy, heavy[:20]},
		page{"overview", "/admin/overview?range=90d", "Overview"},
		page{"groups", "/admin/overview?range=90d&group_by=link&compare=previous&tag=spring&state=active", "Overview"},
		page{"tags", "/admin/tags", "Tags"},
		page{"import", "/admin/import", "Import"},
		page{"tokens", "/admin/account", "Your account"},
		page{"users", "/admin/users", "Users"},
		page{"user-search", "/admin/users?user=nobody", "Users"},
		page{"user", "/admin/user?id=" + viewer.UserID, "reports"},
		page{"domains", "/admin/domains", "Domains"},
		page{"domain", "/admin/domain?name=go.example.com", "go.example.com"},
		page{"blocks", "/admin/blocks", "Blocked"},
		page{"audit", "/admin/audit", "Audit"},
		page{"cluster", "/admin/cluster", "Cluster"},
	)
	b.follow("[name=seal]")
	b.check("confirm")

	b.open("/admin/import")
	b.chooseFile(oldLinks)
	b.sendFile("preview")
	b.check("import-mistake")
	b.fill("#timezone", "UTC")
	b.sendFile("preview")
	b.shows("#result", "Rejects")
	b.check("import-preview")

	b.open("/admin/links?q=options&new=options")
	b.fill("#long_url", "not a URL")
	b.enter()
	b.check("mistake")
	b.follow("[rel=next]")
	testkit.Equal(t, "links on the second page", b.count(".links li"), 3)
	b.click("[name=link]")
	b.check("second-page")
	b.open("/admin/links?new=options&q=" + s.url + "/options")
	b.shows("#named", "/options")
	b.check("made")

	b.follow(".top form button")
	b.shows("h1", "Sign in")
	b.check("sign-in")
	b.visit(
		page{"problem", "/admin/nothing", "Not Found"},
		page{"not-found", "/nothing", "not found"},
		page{"expired", "/expired", "expired"},
		page{"blocked", "/blocked", "blocked"},
		page{"preview", "/" + heavy + "+", "Where"},
		page{"password", "/options", "Password"},
	)
	b.fill("#password", "a guess")
	b.enter()
	b.shows(".error", "not the password")
	b.check("wrong-password")
}

func TestThePagesOfTeamsAndHistoryAreAccessibleToo(t *testing.T) {
	axe, s := axeSource(t), serve(t)
	b := inspector{newTab(t, s.url, "UTC"), axe}
	team, err := s.Teams().Add(t.Context(), api.TeamFields{Name: "Sales"})
	testkit.Must(t, err)
	invitation, err := s.Invite(t.Context(), api.NewInvitation{User: "guest", Team: team.Name})
	testkit.Must(t, err)
	s.create(t, api.NewLink{LongURL: "https://example.com/", CustomAlias: "plan", Team: team.Name})
	b.visit(page{"invitation", strings.TrimPrefix(invitation.URL, s.url), "password"})
	b.signIn(s.token)
	b.visit(
		page{"team", "/admin/team?id=" + team.ID, "Sales"},
		page{"pass-on", "/admin/pass-on?team=" + team.ID, "Pass on"},
		page{"history", "/admin/link/history?key=plan", "History"},
		page{"missing", "/admin/missing?key=plna", "not found"},
	)
}

func TestThePlainHomePageAndThePageForBotsAreAccessibleToo(t *testing.T) {
	axe, s := axeSource(t), serve(t)
	b := inspector{newTab(t, s.url, "UTC"), axe}
	s.create(t, api.NewLink{LongURL: "https://example.com/", CustomAlias: "few", LinkOptions: api.LinkOptions{MaxClicks: api.Some[int64](1)}})
	call(b.tab, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "Slackbot-LinkExpanding 1.0"})
	b.visit(page{"home", "/", "shortring"}, page{"open", "/few", "Open this link"})
}

// beginSession signs in from outside the browser, so that the pages have another session to show.
func beginSession(t *testing.T, s server, token string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/admin/sign-in", strings.NewReader("token="+token))
	testkit.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("User-Agent", agent)
	response, err := direct.RoundTrip(request)
	testkit.Must(t, err)
	testkit.Must(t, response.Body.Close())
	testkit.Equal(t, "the status of a sign-in", response.StatusCode, http.StatusSeeOther)
}

// fillForPages stores enough links to fill a page, with every field long, and one example of everything else that the
// console shows. It returns the key of a link that has clicks, and a viewer's token.
func fillForPages(t *testing.T, s server) (heavy string, viewer api.Token) {
	t.Helper()
	s.create(t, api.NewLink{LongURL: "https://example.com/", CustomAlias: "expired", LinkOptions: api.LinkOptions{
		MaxClicks: api.Some[int64](1), Confirm: api.Some(false), Analytics: api.Some("off"),
	}})
	visit(t, s.url+"/expired", "User-Agent", agent)
	s.create(t, api.NewLink{LongURL: "https://bad.example/", CustomAlias: "blocked"})
	_, err := s.AddBlock(t.Context(), api.NewBlock{Host: "bad.example", Reason: "phishing"})
	testkit.Must(t, err)
	_, err = s.AddDomain(t.Context(), api.NewDomain{Host: "go.example.com"})
	testkit.Must(t, err)
	rules := api.Some([]api.Rule{{Device: "ios", URL: "https://example.com/ios"}, {Country: "DE", URL: "https://example.com/de"}})
	s.create(t, api.NewLink{
		LongURL: "https://example.com/spring", CustomAlias: "options", Title: "Spring sale", Tags: []string{"spring", "email"},
		ExpiresAt: time.Now().AddDate(1, 0, 0).Format(time.RFC3339), LinkOptions: api.LinkOptions{Password: api.Some("open sesame"), Rules: rules},
	})
	const perPage = 25
	for i := range perPage {
		heavy = fmt.Sprintf("%s%d", strings.Repeat("w", 190), i)
		s.create(t, api.NewLink{
			LongURL: "https://example.com/?" + strings.Repeat("name=value&", 1480), CustomAlias: heavy, Title: strings.Repeat("Ünbroken", 220),
			Tags: []string{"spring", "newsletter", strings.Repeat("é", 120), "partners", "social"}, Notes: strings.Repeat("A line of notes.\n", 12),
			LinkOptions: api.LinkOptions{Rules: rules},
		})
	}
	countries := strings.Fields("US GB FR BR IN JP CA AU NL SE ES")
	for i, country := range countries {
		visit(t, fmt.Sprintf("%s/%s%d", s.url, strings.Repeat("w", 190), i), "User-Agent", agent)
		visit(t, s.url+"/"+heavy, "User-Agent", agent, "Country", country, "Referer", fmt.Sprintf("https://%s%d.example.com/", strings.Repeat("r", 60), i))
	}
	s.awaitClicks(t, api.StatsQuery{}, 2*int64(len(countries)))
	return heavy, s.addUser(t, "reports", "viewer")
}
