package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// withAndWithoutScript runs a test twice, each time in a tab where the admin is signed in. In the second run the pages'
// scripts are turned off.
func withAndWithoutScript(t *testing.T, test func(s server, b *tab, scripted bool)) {
	t.Helper()
	for _, scripted := range []bool{true, false} {
		t.Run(fmt.Sprint("script=", scripted), func(t *testing.T) {
			s := serve(t)
			b := newTab(t, s.url, "UTC")
			call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !scripted})
			b.signIn(s.token)
			testkit.Equal(t, "the script has run", eval[bool](b, `typeof countTicked == "function"`), scripted)
			test(s, b, scripted)
		})
	}
}

// back goes back in the tab's history. It fails unless the browser loads the page again, since only then may the
// browser refill a form's fields.
func (b *tab) back() {
	b.t.Helper()
	b.leaveBy(`history.back()`)
}

func (b *tab) reload() {
	b.t.Helper()
	b.load(func() { call(b, cdppage.Reload, cdppage.ReloadParams{}) })
}

// slowNetwork is a proxy that can hold back the answer to a form, so that a second click comes before the answer to the
// first.
type slowNetwork struct {
	*httptest.Server
	// holdNext asks the proxy to hold back the next answer to a form. The proxy clears it once it holds that answer.
	holdNext atomic.Bool
}

func startSlowNetwork(t *testing.T, server string) *slowNetwork {
	t.Helper()
	target, err := url.Parse(server)
	testkit.Must(t, err)
	network, proxy := &slowNetwork{}, httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = direct
	proxy.ModifyResponse = func(answer *http.Response) error {
		if answer.Request.Method == http.MethodPost && network.holdNext.Swap(false) {
			select {
			// The browser has dropped this request for that of the second click.
			case <-answer.Request.Context().Done():
			case <-t.Context().Done():
			}
		}
		return nil
	}
	network.Server = httptest.NewServer(proxy)
	t.Cleanup(network.Close)
	return network
}

// doubleClick presses a button twice. The second press comes when the server has handled the first, but before the
// browser has the answer.
func (b *tab) doubleClick(network *slowNetwork, selector string) {
	b.t.Helper()
	at := eval[[2]float64](b, `(box => [box.x + box.width / 2, box.y + box.height / 2])(`+b.of(selector)+`.getBoundingClientRect())`)
	b.load(func() {
		network.holdNext.Store(true)
		run(b, chromedp.MouseClickXY(at[0], at[1]))
		testkit.Eventually(b.t, "the first press is answered", func() bool { return !network.holdNext.Load() })
		run(b, chromedp.MouseClickXY(at[0], at[1]))
	})
}

// seesError checks that the page has exactly one error, with the text. It waits until all of the error is inside the
// window, and the error or its field has the focus.
func (b *tab) seesError(text string) {
	b.t.Helper()
	testkit.Equal(b.t, "errors", b.count("[role=alert]"), 1)
	b.shows("[role=alert]", text)
	b.awaitFocus("[role=alert], [aria-invalid=true]")
	b.await(`(box => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector("[role=alert]").getBoundingClientRect())`)
}

func (s server) edit(t *testing.T, key string, edit api.LinkEdit) {
	t.Helper()
	_, err := s.EditLink(t.Context(), key, edit, 0)
	testkit.Must(t, err)
}

func TestBackUndoesNoColleaguesChange(t *testing.T) {
	withAndWithoutScript(t, func(s server, b *tab, _ bool) {
		key := s.create(b.t, api.NewLink{LongURL: "https://example.com/"}).Key
		b.open("/admin/link?key=" + key)
		b.fill("#title", "Mine")
		b.enter()
		s.edit(b.t, key, api.LinkEdit{Title: api.Some("Theirs")})
		b.back()
		b.fill("#tags", "later")
		b.enter()
		link := s.link(b.t, key)
		testkit.Equal(b.t, "title and tags", fmt.Sprint(link.Title, link.Tags), "Theirs[later]")

		ann := s.addUser(b.t, "ann", "author")
		b.open("/admin/user?id=" + ann.UserID)
		b.tabTo("#role")
		b.press("Ed")
		b.follow("main .primary")
		b.shows("main table", "editor")
		_, err := s.EditUser(b.t.Context(), "ann", api.UserFields{Role: "viewer"})
		testkit.Must(b.t, err)
		b.back()
		b.fill("#name", "anne")
		b.enter()
		b.shows("main table", "anne\tviewer")
	})
}

func TestBackPutsNoTickOnAnotherRow(t *testing.T) {
	withAndWithoutScript(t, func(s server, b *tab, scripted bool) {
		for _, alias := range []string{"one", "two", "three"} {
			s.create(b.t, api.NewLink{LongURL: "https://example.com/", CustomAlias: alias})
		}
		b.open("/admin/links")
		b.click(`[name=link][value$="/three"]`)
		b.follow("[value=delete]")
		b.back()
		b.click(`[name=link][value$="/one"]`)
		testkit.Equal(b.t, "ticks", b.count("[name=link]:checked"), 1)
		if scripted {
			b.shows("#ticked", "1 selected")
		}
		b.follow("[value=delete]")
		testkit.Equal(b.t, "the link that was never ticked", s.link(b.t, "two").State, "active")
	})
}

func TestADoubleClickAReloadAndBackMakeOneLinkAndOneToken(t *testing.T) {
	withAndWithoutScript(t, func(s server, b *tab, _ bool) {
		network := startSlowNetwork(b.t, s.url)
		b.base = network.URL
		b.signIn(s.token)
		b.fill("#long_url", "https://example.com/")
		b.doubleClick(network, "#create .primary")
		b.reload()
		b.back()
		b.click("#create .primary")
		b.awaitFocus("#long_url:invalid")
		links, err := s.Links(b.t.Context(), api.LinkQuery{})
		testkit.Must(b.t, err)
		testkit.Equal(b.t, "links", len(links.Items), 1)

		b.open("/admin/account")
		b.fill("#name", "deploys")
		b.doubleClick(network, "main .primary")
		secret := b.text("#secret")
		b.reload()
		testkit.Equal(b.t, "the secret after a reload", b.text("#secret"), secret)
		b.back()
		b.click("main .primary")
		b.awaitFocus("#name:invalid")
		client := api.NewClient(s.url, secret)
		defer client.Close()
		tokens, err := client.Tokens(b.t.Context())
		testkit.Must(b.t, err)
		testkit.Equal(b.t, "tokens, with the admin's first", len(tokens.Items), 2)
	})
}

func TestARefusedSaveShowsItsErrorInView(t *testing.T) {
	withAndWithoutScript(t, func(s server, b *tab, _ bool) {
		key := s.create(b.t, api.NewLink{LongURL: "https://example.com/"}).Key
		b.look(narrow, "light")
		b.open("/admin/link?key=" + key)
		b.click("details:has(#cache_seconds) > summary")
		b.fill("#cache_seconds", "-1")
		b.fill("#title", "Mine")
		b.enter()
		b.seesError("Cache time")

		b.fill("#cache_seconds", "60")
		s.edit(b.t, key, api.LinkEdit{Title: api.Some("Theirs"), Tags: api.Some([]string{"theirs"})})
		b.enter()
		b.seesError("Someone else changed")
		b.click("[name=keep_title][value=theirs]")
		b.follow("#conflicts button")
		link := s.link(b.t, key)
		testkit.Equal(b.t, "the link", fmt.Sprintln(link.Title, link.Tags, link.CacheSeconds), "Theirs [theirs] 60\n")

		b.click("details:has(> .stack > .rule) > summary")
		b.fill("[name=rule_url]", "javascript:x")
		b.enter()
		b.seesError("rule")
		testkit.Equal(b.t, "the rule that was typed", b.value("[name=rule_url]"), "javascript:x")

		b.open("/admin/domain?name=default")
		b.fill("#expired_url", "javascript:x")
		b.enter()
		b.seesError("URL for an expired link")

		b.open("/admin/import")
		b.chooseFile("url,created\nhttps://example.com/,2020-01-02 03:04\n")
		b.click("[value=preview]")
		b.await(`(box => box?.top >= 0 && box.top < innerHeight)(document.querySelector(document.activeElement.id == "result" ? "#result .bad" : "[role=alert]")?.getBoundingClientRect())`)
	})
}

func TestTheLargestPagesOfADomainFitItsForm(t *testing.T) {
	s := serve(t)
	b := newTab(t, s.url, "UTC")
	b.signIn(s.token)
	const line = "<p>é & “more” = <a href=\"/?\">\n"
	page := strings.Repeat(line, api.MaxPageBytes/len(line))
	_, err := s.EditDomain(t.Context(), "default", api.DomainFields{NotFoundPage: api.Some(page)})
	testkit.Must(t, err)
	b.open("/admin/domain?name=default")
	eval[bool](b, fmt.Sprintf("%s.value = %q, true", b.of("#expired_page"), page))
	b.follow("main .primary")
	b.shows(".notice", "Saved")
	all, err := s.Domains(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "both pages are as they were given", all.Items[0].NotFoundPage == page && all.Items[0].ExpiredPage == page, true)
}

func TestThePagesOfARefusedSaveAreAccessibleToo(t *testing.T) {
	axe, s := axeSource(t), serve(t)
	b := inspector{newTab(t, s.url, "UTC"), axe}
	b.signIn(s.token)
	long := "https://example.com/?" + strings.Repeat("name=value&", 1480)
	key := s.create(t, api.NewLink{LongURL: long, Title: "Sale"}).Key
	b.open("/admin/link?key=" + key)
	b.fill("#long_url", long+"mine")
	b.fill("#title", "Spring sale")
	s.edit(t, key, api.LinkEdit{LongURL: api.Some(long + "theirs"), Title: api.Some("Summer sale")})
	b.enter()
	testkit.Equal(t, "conflicts", b.count(".conflict"), 2)
	b.check("conflict")

	testkit.Must(t, s.EraseLink(t.Context(), key))
	b.follow("#conflicts button")
	b.seesError("erased")
	testkit.Equal(t, "the title that was typed", b.value("[name=title]"), "Spring sale")
	b.check("not-saved")
}
