package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// story is a day's work in the console. Each step builds on those before it.
type story struct {
	*tab
	server
	// site is the URL of a server to which the links lead. Its pages show the address that was asked for.
	site string
	key  string
}

func TestADayInTheConsole(t *testing.T) {
	s := story{server: serve(t)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "<title>Tea &amp; cake</title><h1>Arrived</h1>")
	}))
	t.Cleanup(site.Close)
	s.site = site.URL
	s.tab = newTab(t, s.url, "Asia/Tokyo")
	for _, step := range []func(){
		s.signInCreateAndCopyByKeyboard, s.followAndSeeStats, s.editByKeyboard, s.addRules, s.correctAMistake, s.useTheBookmarklet,
		s.changeInBulk, s.lookAsAViewer, s.deleteAndErase, s.openAndSeal,
	} {
		step()
	}
}

func (s *story) signInCreateAndCopyByKeyboard() {
	s.open("/admin")
	s.tabTo("#token")
	s.press(s.token)
	s.enter()
	s.awaitFocus("#long_url")
	s.press(s.site + "/first")
	s.enter()
	short := s.text("#short")
	s.key = strings.TrimPrefix(short, s.url+"/")
	testkit.Equal(s.t, "destination", s.link(s.t, s.key).LongURL, s.site+"/first")

	_, err := chromedp.CallBrowser(s.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
		BrowserContextID: chromedp.FromContext(s.ctx).BrowserContextID,
	})
	testkit.Must(s.t, err)
	s.awaitFocus(".made [data-copy]")
	s.press(kb.Enter)
	s.await(fmt.Sprintf(`navigator.clipboard.readText().then(text => window.pasted = text), window.pasted == %q`, short))
}

func (s *story) followAndSeeStats() {
	s.follow("#short")
	testkit.Equal(s.t, "where the link led", eval[string](s.tab, "location.href"), s.site+"/first")
	s.awaitClicks(s.t, api.StatsQuery{Key: s.key}, 1)
	s.open("/admin/overview")
	testkit.Equal(s.t, "links and clicks in the overview", s.text("#links")+" "+s.text("#clicks"), "1 1")
	s.follow(".shares a")
	s.follow(`.tabs a[href*="7d"]`)
	testkit.Equal(s.t, "clicks", s.text("#clicks"), "1")
	testkit.Equal(s.t, "bars", s.count(".chart rect"), 7)
	s.shows(".columns", "Chrome")
	s.click(`.chart rect:not([height="0"])`)
	s.shows("#readout", ": 1")
	testkit.Equal(s.t, "the QR code is drawn", eval[bool](s.tab, s.of(".qr img")+".naturalWidth > 0"), true)
	if csv := eval[string](s.tab, `fetch(`+s.of(`[href*="clicks.csv"]`)+`.href).then(reply => reply.text())`); !strings.Contains(csv, "Chrome") {
		s.t.Errorf("the CSV lacks the click:\n%s", csv)
	}
}

func (s *story) editByKeyboard() {
	s.tabTo(`[href="#edit"]`)
	s.press(kb.Enter)
	s.tabTo("#long_url")
	s.press(kb.End + "-2" + kb.Tab + "Launch" + kb.Tab + "news")
	s.tabTo("#edit summary")
	s.press(kb.Enter)
	s.tabTo("#expires_at")
	s.press("07012099" + kb.Tab + "0930A")
	s.enter()
	s.shows(".notice", "Saved")
	s.shows(".head", "expires 1 Jul 2099, 09:30")
	link := s.link(s.t, s.key)
	testkit.Equal(s.t, "the edited link", fmt.Sprintln(link.LongURL, link.Title, link.Tags, link.ExpiresAt.UTC().Format(time.RFC3339)),
		s.site+"/first-2 Launch [news] 2099-07-01T00:30:00Z\n")
}

func (s *story) addRules() {
	s.click("details:has(> .stack > .rule) > summary")
	s.fill("[name=rule_device]", "ios")
	s.fill("[name=rule_url]", s.site+"/ios")
	s.click("[data-add-rule]")
	s.press("android")
	s.fill(".rule + .rule [name=rule_url]", s.site+"/android")
	s.enter()
	want := []api.Rule{{Device: "ios", URL: s.site + "/ios"}, {Device: "android", URL: s.site + "/android"}}
	testkit.Equal(s.t, "rules", fmt.Sprint(s.link(s.t, s.key).Rules), fmt.Sprint(want))
}

func (s *story) correctAMistake() {
	s.open("/admin/links")
	s.fill("#long_url", s.site+"/sale")
	s.click("#options > summary")
	s.click("details:has(> .fields #utm_source) > summary")
	s.fill("#utm_source", "newsletter")
	s.fill("#custom_alias", "big sale")
	s.enter()
	s.awaitFocus(`#custom_alias[aria-invalid=true][aria-describedby=custom_alias-note]`)
	s.shows("#custom_alias + .error", "Alias ")
	testkit.Equal(s.t, "errors", s.count("[role=alert]"), 1)
	testkit.Equal(s.t, "what was typed", s.value("#long_url")+" "+s.value("#custom_alias")+" "+s.value("#utm_source"), s.site+"/sale big sale newsletter")
	s.fill("#custom_alias", "sale")
	s.enter()
	s.follow("#short")
	testkit.Equal(s.t, "where the link led", eval[string](s.tab, "location.href"), s.site+"/sale?utm_source=newsletter")

	s.open("/admin/links?cursor=torn") // No field of the page shows the cursor.
	s.shows("[role=alert]", "Cursor is not one")
}

func (s *story) useTheBookmarklet() {
	s.open("/admin/account")
	script, err := url.PathUnescape(strings.TrimPrefix(eval[string](s.tab, s.of("#bookmarklet")+".href"), "javascript:"))
	testkit.Must(s.t, err)
	page := s.site + "/read?a=1&b=%20#part"
	s.open(page)
	s.leaveBy(`window.open = url => location.assign(url); ` + script)
	testkit.Equal(s.t, "the form", s.value("#long_url")+" "+s.value("#title"), page+" Tea & cake")
}

func (s *story) changeInBulk() {
	s.open("/admin/links")
	all := s.count(".links li")
	s.click("[data-tick-all]")
	s.shows("#ticked", fmt.Sprint(all, " selected"))
	s.follow("[value=tag]")
	s.shows("#bulk_tags + .error", "Tags are needed")
	s.fill("#bulk_tags", "winter")
	s.enter()
	s.follow(`.links [href$="tag=winter"]`)
	testkit.Equal(s.t, "links with the tag", s.count(".links li"), all)

	s.click(`[name=link][value$="/sale"]`)
	s.follow("[value=disable]")
	testkit.Equal(s.t, "the ticked link and another", s.link(s.t, "sale").State+" "+s.link(s.t, s.key).State, "disabled active")
	s.fill("#q", "launch")
	s.enter()
	testkit.Equal(s.t, "links found", s.count(".links li"), 1)
	s.open("/admin/overview?tag=news")
	testkit.Equal(s.t, "links with a tag in the overview", s.text("#links"), "1")
}

func (s *story) lookAsAViewer() {
	b := newTab(s.t, s.url, "America/New_York")
	b.signIn(s.addUser(s.t, "reports", "viewer").Secret)
	const changes = `main form[method=post] :is(button:not([type=button]), input:not([type=hidden]), select):enabled`
	testkit.Equal(s.t, "a viewer's controls in the list", b.count(changes), 0)
	b.follow(`.links [href$="key=` + s.key + `"]`)
	b.shows(".head", "expires 30 Jun 2099, 20:30")
	testkit.Equal(s.t, "a viewer's controls on a link", b.count(changes), 0)

	eval[bool](b, b.of("#edit > fieldset")+".disabled = false")
	b.fill("#title", "Mine now")
	b.leaveBy(b.of("#edit") + ".submit()")
	b.shows("[role=alert]", "viewer")
	testkit.Equal(s.t, "title", s.link(s.t, s.key).Title, "Launch")
	b.open("/admin/users")
	b.shows("h1", "Forbidden")
}

func (s *story) deleteAndErase() {
	s.open("/admin/link?key=" + s.key)
	s.follow("[value=delete]")
	testkit.Equal(s.t, "status of a deleted link", visit(s.t, s.url+"/"+s.key), http.StatusGone)
	s.open("/admin/links?state=deleted")
	s.click("[name=link]")
	s.follow("[value=restore]")
	testkit.Equal(s.t, "status of a restored link", visit(s.t, s.url+"/"+s.key), http.StatusFound)

	s.open("/admin/links")
	s.click(`[name=link][value$="/sale"]`)
	s.follow("[value=delete]")
	s.open("/admin/link?key=sale")
	s.follow("[value=erase]")
	testkit.Equal(s.t, "state before the answer", s.link(s.t, "sale").State, "deleted")
	s.follow("[name=confirmed]")
	s.shows(".notice", "Erased")
}

func (s *story) openAndSeal() {
	s.addStandby(s.t)
	s.open("/admin/cluster")
	for _, change := range []struct{ action, prefix, question, from, to string }{
		{"open", "b", "Open prefix b?", "standby", "open"},
		{"seal", "a", "Seal prefix a?", "open", "sealed"},
	} {
		button := fmt.Sprintf("[name=%s][value=%s]", change.action, change.prefix)
		s.follow(button)
		s.shows("h1", change.question)
		s.follow("main a.button")
		testkit.Equal(s.t, "state after Cancel", s.stateOf(s.t, change.prefix), change.from)
		s.follow(button)
		s.follow("[name=confirmed]")
		testkit.Equal(s.t, "state after the answer", s.stateOf(s.t, change.prefix), change.to)
	}
}
