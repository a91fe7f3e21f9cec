package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// newBrowser returns a client that keeps cookies. As browsers do, it sends a cookie to any port of the cookie's host,
// and so to every router of a test.
func newBrowser(t *testing.T) *http.Client {
	t.Helper()
	jar, err := cookiejar.New(nil)
	testkit.Must(t, err)
	return &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
}

// titleAt returns the title of the page to which a URL leads, without the part after " · ".
func titleAt(t *testing.T, browser *http.Client, address string) string {
	t.Helper()
	response, err := browser.Get(address)
	testkit.Must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	_, title, _ := strings.Cut(string(page), "<title>")
	title, _, _ = strings.Cut(title, " · ")
	return title
}

func TestMakeRunPrintsALinkThatSignsInOnce(t *testing.T) {
	t.Parallel()
	node := newProcess(t, "--file", testkit.RepoFile("Makefile"), "--assume-old", "build", "run")
	node.Program = testkit.Program(t, "make")
	program, err := exec.LookPath("shortring")
	testkit.Must(t, err)
	testkit.Must(t, os.Mkdir(node.Path("bin"), 0o700))
	testkit.Must(t, os.Symlink(program, node.Path(filepath.Join("bin", "shortring"))))
	node.Spawn()
	t.Cleanup(func() { // make passes SIGTERM on to the daemon, but could not pass on SIGKILL.
		node.Signal(syscall.SIGTERM)
		node.Wait()
	})
	var link string
	node.Await("it prints a link", func() bool {
		link = strings.TrimSpace(regexp.MustCompile(`http://\S+code=\w+\n`).FindString(node.Stdout()))
		return link != ""
	})
	testkit.Equal(t, "the first visit", titleAt(t, newBrowser(t), link), "Links")
	testkit.Equal(t, "the second visit", titleAt(t, newBrowser(t), link), "Sign in")
	testkit.Equal(t, "the log holds the link", strings.Contains(node.Logs(), "code="), false)
}

func TestNoSignInLinkUnlessAskedFor(t *testing.T) {
	t.Parallel()
	testkit.Equal(t, "serve prints one", strings.Contains(startDaemon(t, "serve").Stdout(), "code="), false)
}

func TestASignInHoldsOnEveryRouterUntilItIsEnded(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, provider.Server.Close()) })
	flags := []string{
		"--oidc-issuer", provider.Issuer(), "--oidc-client-id", provider.ClientID, "--oidc-client-secret", provider.ClientSecret,
		"--oidc-role", `group:cn=design\,ou=teams=admin`, "--oidc-role", "domain:example.com=viewer",
	}
	c := startCluster(t)
	first, second := c.startRouter(flags...), c.startRouter(flags...)
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "ann", Groups: []string{"cn=design,ou=teams"}})
	versionBefore := c.root.catalogVersion()

	browser := newBrowser(t)
	browser.CheckRedirect = func(request *http.Request, _ []*http.Request) error {
		if request.URL.Path == "/admin/oidc/callback" { // A load balancer may send the callback to another router.
			request.URL.Host = strings.TrimPrefix(second.URL, "http://")
		}
		return nil
	}
	testkit.Equal(t, "the page after the provider's", titleAt(t, browser, first.URL+"/admin/oidc?next=/admin/users"), "Users")
	console, err := url.Parse(first.URL + "/admin/users")
	testkit.Must(t, err)
	held, routers := browser.Jar.Cookies(console), []*process{c.router, first, second}
	titleOn := func(router *process) string {
		browser.Jar.SetCookies(console, held) // Another router may have cleared the cookies.
		return titleAt(t, browser, router.URL+console.Path)
	}
	for _, router := range routers {
		testkit.Equal(t, "the page on a router", titleOn(router), "Users")
	}

	admin := c.client()
	testkit.Equal(t, "the catalog's version after a sign-in", c.root.catalogVersion(), versionBefore)
	var sessions api.List[api.Session]
	c.router.Await("it lists the session", func() bool {
		sessions, err = admin.Sessions(t.Context(), "ann")
		return err == nil && len(sessions.Items) == 1
	})
	testkit.Must(t, admin.EndSession(t.Context(), sessions.Items[0].ID))
	for _, router := range routers {
		router.Await("the session ends", func() bool { return titleOn(router) == "Sign in" })
	}
}
