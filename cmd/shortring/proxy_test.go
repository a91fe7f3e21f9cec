package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const proxyWarning = "proxy is not configured"

// startNginxBefore starts an nginx that proxies to the node, and returns its URL. The directives go beside the
// proxy_pass.
func startNginxBefore(t *testing.T, node *process, directives string) string {
	t.Helper()
	nginx, address := newProcess(t), testkit.OwnAddress(t)
	nginx.Program = testkit.Program(t, "nginx")
	writeFile(t, nginx.Path("nginx.conf"), fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server { listen %s; location / { proxy_pass %s; %s } }
}`, address, node.URL, directives))
	nginx.Spawn("-p", nginx.Dir, "-e", "stderr", "-c", nginx.Path("nginx.conf"))
	nginx.Await("nginx listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

// fetchPage requests a page, and follows no redirect. It sends a POST if there is a form, and otherwise a GET.
func fetchPage(t *testing.T, browser *http.Client, address string, form url.Values) (status int, page string) {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	testkit.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	staying := *browser
	staying.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := staying.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.StatusCode, string(body)
}

func consoleWarnsOfProxy(t *testing.T, node *process, token string) bool {
	t.Helper()
	browser := newBrowser(t)
	fetchPage(t, browser, node.URL+"/admin/sign-in", url.Values{"token": {token}})
	status, page := fetchPage(t, browser, node.URL+"/admin/links", nil)
	testkit.Equal(t, "the status of the console's page", status, http.StatusOK)
	return strings.Contains(page, proxyWarning)
}

func TestBehindABareNginxAScannerCostsNobodyALinkAndEveryRouterSaysSo(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	behind := c.startRouter("--metrics-listen", anyPort)
	proxy, browser := startNginxBefore(t, behind, ""), newBrowser(t)
	edgeOf(t, c, behind).awaitReplicas(1)
	create := func(link api.NewLink) string {
		link.LongURL = "https://example.com/"
		made, err := c.client().CreateLink(t.Context(), link, "")
		testkit.Must(t, err)
		return "/" + made.Key
	}
	visit := func(path string, form url.Values) int {
		status, _ := fetchPage(t, browser, proxy+path, form)
		return status
	}
	cold, secret := create(api.NewLink{}), create(api.NewLink{Unguessable: true})
	locked := create(api.NewLink{LinkOptions: api.LinkOptions{Password: api.Some("right")}})
	testkit.Equal(t, "the console warns before any visit", consoleWarnsOfProxy(t, c.root, c.root.AdminToken()), false)

	guess := 0
	behind.Await("the scanner is refused", func() bool {
		guess++
		return visit(fmt.Sprint("/guess-", guess), nil) == http.StatusTooManyRequests
	})
	for range 12 {
		visit(locked, url.Values{"password": {""}})
	}
	for _, path := range []string{cold, secret} {
		behind.Await(path+" redirects", func() bool {
			status := visit(path, nil)
			testkit.Equal(t, path+" is refused", status == http.StatusTooManyRequests, false)
			return status != http.StatusServiceUnavailable
		})
	}
	testkit.Equal(t, "the right password", visit(locked, url.Values{"password": {"right"}}), http.StatusSeeOther)

	testkit.Equal(t, "warnings in the log", strings.Count(behind.Logs(), proxyWarning), 1)
	testkit.Equal(t, "the metric", scrape(t, behind)["shortring_proxy_unconfigured"], 1)
	testkit.Equal(t, "the other router's metric", scrape(t, c.root)["shortring_proxy_unconfigured"], 0)
	c.root.Await("the other router's status names the one behind the proxy", func() bool {
		status, _ := c.client().Status(t.Context())
		return len(status.Warnings) == 1 && strings.Contains(status.Warnings[0], behind.Node)
	})
	printed := c.root.runClient(0, "", "status")
	testkit.Equal(t, "the command says what to do", strings.Contains(printed, proxyWarning) && strings.Contains(printed, "--trusted-proxies"), true)
	testkit.Equal(t, "the console warns an admin", consoleWarnsOfProxy(t, c.root, c.root.AdminToken()), true)

	c.root.runClient(0, "", "user", "add", "ann", "--role", "editor")
	editor, err := c.client().CreateToken(t.Context(), api.NewToken{User: "ann"})
	testkit.Must(t, err)
	testkit.Equal(t, "the console warns an editor", consoleWarnsOfProxy(t, c.root, editor.Secret), false)
}

func TestAnNginxThatIsConfiguredRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--trusted-proxies", "127.0.0.0/8")
	proxy, browser := startNginxBefore(t, node, "proxy_set_header X-Forwarded-For 192.0.2.1;"), newBrowser(t)
	guess := 0
	node.Await("the scanner is refused", func() bool {
		guess++
		status, _ := fetchPage(t, browser, fmt.Sprint(proxy, "/guess-", guess), nil)
		return status == http.StatusTooManyRequests
	})
	testkit.Equal(t, "the console warns", consoleWarnsOfProxy(t, node, node.AdminToken()), false)
}
