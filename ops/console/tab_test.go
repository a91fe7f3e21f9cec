package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"shortring/internal/testkit"
)

const (
	wide   = 1200
	narrow = 360

	// stepTimeout limits each step in the browser. It is long because only a test that fails waits that long.
	stepTimeout = time.Minute
)

// tab is one person's browser tab, with cookies of its own. A script error or a violation of the page's
// Content-Security-Policy fails the test.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func newTab(t *testing.T, base, zone string) *tab {
	t.Helper()
	shared, err := browser()
	testkit.Must(t, err)
	ctx, closeTab := chromedp.NewContext(shared, chromedp.WithNewBrowserContext())
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs an error for any page with an error status, but the console gives that status
			// deliberately when it refuses something.
			refusal := message.Source == "network" && !strings.Contains(message.URL, "/static/") && !strings.Contains(message.URL, "/qr?")
			if message.IsException() || message.Type == chromedp.ConsoleError && !refusal {
				t.Errorf("the browser logged, of %s: %s", message.URL, message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-watched
	})
	b := &tab{t: t, ctx: ctx, base: base}
	call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.look(wide, "light")
	return b
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	testkit.Must(b.t, err)
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, stepTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.Must(b.t, err)
	return result
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (b *tab) look(width int64, scheme string) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, 800))
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// await waits until a script evaluates to true. Pages may load meanwhile.
func (b *tab) await(script string) {
	b.t.Helper()
	testkit.Eventually(b.t, script, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		return holds
	})
}

// load runs a step that leads to another page, and waits until that page has loaded in the viewer's time zone. A page
// of progress does not count.
func (b *tab) load(step func()) {
	b.t.Helper()
	eval[bool](b, `window.left = true`)
	step()
	b.await(`!window.left && document.readyState == "complete" && !document.querySelector("[http-equiv=refresh]") &&
		[undefined, Intl.DateTimeFormat().resolvedOptions().timeZone].includes(document.documentElement.dataset.zone)`)
}

// leaveBy runs a script that leads to another page. This page may be gone before
// the script's result comes back, so only the arrival of the next one counts.
func (b *tab) leaveBy(script string) {
	b.t.Helper()
	b.load(func() { _, _ = chromedp.Run(b.ctx, chromedp.Evaluate[bool](script+"; true")) })
}

// open goes to a path on the server, or to a full URL.
func (b *tab) open(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.load(func() { run(b, chromedp.Navigate(address)) })
}

// of returns a JavaScript expression for the element that a selector picks. It fails the test at once if there is no
// such element.
func (b *tab) of(selector string) string {
	b.t.Helper()
	if b.count(selector) == 0 {
		b.t.Fatalf("there is no %s on this page:\n%s", selector, eval[string](b, `location.href + "\n" + document.body.innerText`))
	}
	return fmt.Sprintf("document.querySelector(%q)", selector)
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return eval[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, b.of(selector)+".innerText")
}

func (b *tab) value(selector string) string {
	b.t.Helper()
	return eval[string](b, b.of(selector)+".value")
}

func (b *tab) shows(selector, want string) {
	b.t.Helper()
	if got := b.text(selector); !strings.Contains(got, want) {
		b.t.Errorf("%s shows %q, want %q in it", selector, got, want)
	}
}

// click clicks an element with the mouse, so it cannot press an element that is hidden or covered.
func (b *tab) click(selector string) {
	b.t.Helper()
	at := eval[[2]float64](b, `(e => {
		if (!e.checkVisibility()) throw new Error(e.outerHTML + " is hidden");
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + Math.min(box.width / 2, 30), box.y + box.height / 2];
	})(`+b.of(selector)+`)`)
	run(b, chromedp.MouseClickXY(at[0], at[1]))
}

func (b *tab) follow(selector string) {
	b.t.Helper()
	b.load(func() { b.click(selector) })
}

func (b *tab) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

func (b *tab) enter() {
	b.t.Helper()
	b.load(func() { b.press(kb.Enter) })
}

// fill replaces the text of a field, as pasting over it would.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	eval[bool](b, fmt.Sprintf(`document.activeElement.select(), document.execCommand("insertText", false, %q)`, text))
}

func (b *tab) upload(selector, path string) {
	b.t.Helper()
	run(b, chromedp.SetUploadFiles(chromedp.CSS(selector), []string{path}))
}

// download clicks an element, and returns the content of the file that the browser then saves under the name.
func (b *tab) download(selector, name string) string {
	b.t.Helper()
	dir := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir, BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID,
	})
	testkit.Must(b.t, err)
	b.click(selector)
	var content []byte
	testkit.Eventually(b.t, name+" is saved", func() bool {
		content, _ = os.ReadFile(filepath.Join(dir, name)) // The file gets this name only when it is complete.
		return len(content) > 0
	})
	return string(content)
}

func (b *tab) focused(selector string) bool {
	b.t.Helper()
	return eval[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

func (b *tab) awaitFocus(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

// tabTo presses Tab until an element has the focus, and checks that the element shows the focus with an outline.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	b.of(selector)
	for presses := 0; !b.focused(selector); presses++ {
		b.press(kb.Tab)
		if presses > 80 {
			b.t.Fatalf("Tab does not reach %s", selector)
		}
	}
	if eval[string](b, `getComputedStyle(document.activeElement).outlineStyle`) == "none" {
		b.t.Errorf("%s does not show that it has the focus", selector)
	}
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.open("/admin")
	b.fill("#token", token)
	b.enter()
	b.shows("h1", "Links")
}
