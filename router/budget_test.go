package router_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/routertest"
)

const smallBulk = `{"links": [{"url": "https://example.com/"}]}`

// budgeted is a router whose budget a test watches.
type budgeted struct {
	*routertest.Node
	t *testing.T
}

func startBudgeted(t *testing.T, options ...func(*router.Config)) budgeted {
	t.Helper()
	return budgeted{Node: routertest.Start(t, shardtest.Start(t), options...), t: t}
}

func (n budgeted) call(method, path, body string) routertest.Reply {
	n.t.Helper()
	return n.Do(method, path, body, "Authorization", "Bearer "+n.Token)
}

func (n budgeted) editor(name string) (secret string) {
	n.t.Helper()
	_, err := n.Client.AddUser(n.t.Context(), api.UserFields{Name: name, Role: "editor"})
	testkit.Must(n.t, err)
	token, err := n.Client.CreateToken(n.t.Context(), api.NewToken{User: name})
	testkit.Must(n.t, err)
	return token.Secret
}

// cookie signs in to the console with a token, and returns the cookie of the session.
func (n budgeted) cookie(secret string) string {
	n.t.Helper()
	reply := n.Do("POST", "/admin/sign-in", "token="+secret, "Content-Type", "application/x-www-form-urlencoded")
	cookie, _, _ := strings.Cut(reply.Header.Get("Set-Cookie"), ";")
	testkit.Equal(n.t, "signed in", cookie != "", true)
	return cookie
}

// metric returns the value of the budget's series that has this label.
func (n budgeted) metric(name, label string) int {
	n.t.Helper()
	families, err := n.Metrics.Gather()
	testkit.Must(n.t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "shortring_budget_"+name && series.GetLabel()[0].GetValue() == label {
				return int(series.GetGauge().GetValue() + series.GetCounter().GetValue())
			}
		}
	}
	n.t.Fatalf("there is no metric %s of %s", name, label)
	return 0
}

func (n budgeted) awaitIdle() {
	n.t.Helper()
	testkit.Eventually(n.t, "all memory is given back", func() bool { return n.metric("used_bytes", "users")+n.metric("used_bytes", "anonymous") == 0 })
}

// dial returns a connection to the router, which is closed when the test ends.
func (n budgeted) dial() *net.TCPConn {
	n.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(n.URL, "http://"))
	testkit.Must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	testkit.Must(n.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}

// send writes raw bytes on a new connection. The router may hang up before it has read them all.
func (n budgeted) send(format string, args ...any) *net.TCPConn {
	n.t.Helper()
	conn := n.dial()
	_, _ = fmt.Fprintf(conn, format, args...)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(t, err)
	testkit.Must(t, response.Body.Close())
	return response.StatusCode
}

// addLargeLinks makes links of 48 KiB, whose keys are large0, large1 and so on.
func (n budgeted) addLargeLinks(count int) {
	n.t.Helper()
	long := "https://example.com/" + strings.Repeat("x", 16_000)
	rules := api.Some([]link.Rule{{Device: "ios", URL: long}, {Device: "android", URL: long}})
	for i := range count {
		wanted := api.NewLink{LongURL: long, Alias: fmt.Sprint("large", i)}
		wanted.Rules = rules
		_, err := n.Client.CreateLink(n.t.Context(), wanted, "")
		testkit.Must(n.t, err)
	}
}

// This test takes its routes from the lists of promised routes. Those are complete, since other tests fail for a route
// that is not in them.
func TestEveryRouteDrawsOnTheBudget(t *testing.T) {
	t.Parallel()
	// These routes need no token. Their bodies and replies are charged to the budget, but there is no user to charge
	// for their work.
	forAnyone := regexp.MustCompile(`^(\w+ /\{key\}|\w+ /admin/invitation|` +
		`GET (/healthz|/readyz|/admin|/login|/admin/(sign-in|oidc.*|static/.*)|/api/v1/openapi.json)|POST /admin/(sign-out|shorten))$`)
	n := startBudgeted(t)
	cookie := n.cookie(n.Token)
	var me api.User
	testkit.Must(t, json.Unmarshal([]byte(n.call("GET", "/api/v1/me", "").Body), &me))
	n.awaitIdle()
	all := n.Router.Budget().Open(nil)
	testkit.Must(t, all.Assign(access.User{ID: me.ID, Role: access.Admin}, 0))
	testkit.Must(t, all.Keep(n.metric("limit_bytes", "users")))

	var calls sync.WaitGroup
	routes := 0
	for _, list := range []string{"routes", "routes-compatible", "routes-console"} {
		text, err := os.ReadFile(testkit.RepoFile("internal/testkit/promised/" + list + ".txt"))
		testkit.Must(t, err)
		for _, found := range regexp.MustCompile(`(?m)^([A-Z]+) (/\S*)$`).FindAllStringSubmatch(string(text), -1) {
			if forAnyone.MatchString(found[0]) {
				continue
			}
			routes++
			path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(found[2], "a")
			if strings.HasPrefix(path, "/yourls") {
				path += "&signature=" + n.Token
			}
			calls.Go(func() {
				reply := n.Do(found[1], path, "token="+n.Token, "Content-Type", "application/x-www-form-urlencoded",
					"Authorization", "Bearer "+n.Token, "X-Api-Key", n.Token, "Cookie", cookie)
				if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" || !strings.Contains(reply.Body, "no memory or turn free") {
					t.Errorf("%s got %d %.200q though its user has no memory left", found[0], reply.Status, reply.Body)
				}
			})
		}
	}
	calls.Wait()
	testkit.Equal(t, "the routes of all APIs were found", routes > 100, true)
	testkit.Must(t, all.Close())
	n.awaitIdle()
}

func TestALargeBodyIsHeldToTheLimitOnLogins(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request string
		wrong   int
	}{
		"bulk":    {"POST /api/v1/links/bulk HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n", http.StatusUnauthorized},
		"chunked": {"POST /api/v1/links/bulk-import HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n", http.StatusUnauthorized},
		"too big": {"POST /api/v1/links/bulk HTTP/1.1\r\nHost: x\r\nContent-Length: 900000000\r\n", http.StatusUnauthorized},
		"console": {"POST /admin/import HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\nExpect: 100-continue\r\n", http.StatusSeeOther},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			now := time.Now()
			n := startBudgeted(t, func(config *router.Config) {
				config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
				config.Clock = func() time.Time { return now }
			})
			unused, revoked := n.editor("ann"), n.editor("bob")
			cookie := n.cookie(revoked)
			testkit.Equal(t, "a removal", n.call("DELETE", "/api/v1/users/bob", "").Status, http.StatusNoContent)
			try := func(secret string) int {
				return statusOn(t, n.send("%sAuthorization: Bearer %s\r\nCookie: %s\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n", c.request, secret, cookie))
			}
			testkit.Equal(t, "the first guess", try(revoked), c.wrong)
			for guesses := 0; try(revoked) != http.StatusTooManyRequests; guesses++ {
				if guesses > 200 {
					t.Fatal("wrong tokens are never limited")
				}
			}
			testkit.Equal(t, "a right guess after that", try(unused), http.StatusTooManyRequests)
		})
	}
}

func TestStalledUploadsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	const sent = 1<<20 + 1 // enough for the whole body to be charged
	stall := func(secret string) {
		conn := n.dial()
		go fmt.Fprintf(conn, "POST /api/v1/links/bulk HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			secret, api.MaxBulkBytes, strings.Repeat(" ", sent))
	}
	for i := range 8 {
		stall(n.editor(fmt.Sprint("user", i)))
		stall(n.Token)
	}
	testkit.Eventually(t, "the uploads have filled a share, and cut each other off", func() bool { return n.metric("refusals_total", "stalled") >= 4 })
	largest := smallBulk + strings.Repeat(" ", api.MaxBulkBytes-len(smallBulk))
	testkit.Equal(t, "an admin's largest bulk call", n.call("POST", "/api/v1/links/bulk", largest).Status, http.StatusOK)
}

func TestHalfSentRequestsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	wanted := api.NewLink{LongURL: "https://example.com/"}
	wanted.Password = api.Some("open sesame")
	locked, err := n.Client.CreateLink(t.Context(), wanted, "")
	testkit.Must(t, err)
	for i := range 600 {
		framing := []string{"Content-Length: 130000\r\n\r\n", "Content-Length: 130000\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\nffff\r\n{"}[i%3]
		n.send("POST /api/v1/links HTTP/1.1\r\nHost: x\r\n%s", framing)
	}
	testkit.Eventually(t, "the oldest are cut off", func() bool { return n.metric("refusals_total", "stalled") > 0 })
	testkit.Equal(t, "they fit their pool", n.metric("used_bytes", "anonymous") <= n.metric("limit_bytes", "anonymous"), true)
	testkit.Equal(t, "a create", n.call("POST", "/api/v1/links", `{"url": "https://example.com/"}`).Status, http.StatusCreated)
	visit := n.Do("POST", "/"+locked.Key, "password=open+sesame", "Content-Type", "application/x-www-form-urlencoded")
	testkit.Equal(t, "a password", visit.Status, http.StatusSeeOther)
}

func TestSmallRequestsDoNotNeedTheAnonymousPool(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	all := n.Router.Budget().Open(nil)
	testkit.Must(t, all.Keep(n.metric("limit_bytes", "anonymous")))
	const create = `{"url": "https://example.com/"}`
	testkit.Equal(t, "a small create", n.call("POST", "/api/v1/links", create).Status, http.StatusCreated)
	conn := n.send("POST /key HTTP/1.1\r\nHost: x\r\nContent-Length: 50000\r\n\r\n")
	testkit.Equal(t, "a visitor's large body", statusOn(t, conn), http.StatusServiceUnavailable)
	testkit.Equal(t, "a large page", n.Visit("/api/v1/openapi.json").Status, http.StatusServiceUnavailable)
}

func TestBodiesOfEveryFraming(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	chunks := func(body string) string {
		return fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n1\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", body[:1], len(body)-1, body[1:])
	}
	ampersands := `{"links": [{"url": "https://example.com/?` + strings.Repeat("a&", 2000) + `"}]}`
	for name, c := range map[string]struct {
		path, rest string
		status     int
	}{
		"chunked":           {"links", chunks(`{"url": "example.com"}`), http.StatusCreated},
		"chunked and large": {"links/bulk", chunks(smallBulk + strings.Repeat(" ", 2<<20)), http.StatusOK},
		"chunked too far":   {"links", chunks(strings.Repeat(" ", 128<<10+1)), http.StatusRequestEntityTooLarge},
		"a broken chunk":    {"links", "Transfer-Encoding: chunked\r\n\r\nxyz\r\n", http.StatusBadRequest},
		"cut short":         {"links", "Content-Length: 100\r\n\r\n" + `{"url": "example.com"}`, http.StatusBadRequest},
		"JSON called a form": {
			"links/bulk", fmt.Sprintf("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", len(ampersands), ampersands), http.StatusOK,
		},
		"a huge query": {"links?" + strings.Repeat("domain&", 2000), "\r\n", http.StatusBadRequest},
	} {
		conn := n.send("POST /api/v1/%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n%s", c.path, n.Token, c.rest)
		_ = conn.CloseWrite() // the router may have hung up
		testkit.Equal(t, name, statusOn(t, conn), c.status)
	}
	n.awaitIdle()
}

func TestJSONThatWouldSwellIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	for path, body := range map[string]string{
		"bulk-import": `{"links": [{"long_url": "example.com", "rules": [` + strings.Repeat("{},", 400_000) + `{}]}]}`,
		"bulk":        `{"links": [` + strings.Repeat("0,", 1_800_000) + `0]}`,
	} {
		reply := n.call("POST", "/api/v1/links/"+path, body)
		testkit.Equal(t, path, reply.Status, http.StatusRequestEntityTooLarge)
		testkit.Equal(t, "the cause is named", strings.Contains(reply.Body, "memory"), true)
	}
	n.awaitIdle()
}

func TestAReplyIsChargedUntilItIsRead(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	n.addLargeLinks(1)
	body := `{"add_tags": ["t"], "keys": [` + strings.Repeat(`"large0",`, 249) + `"large0"]}`
	conn := n.send("POST /api/v1/links/bulk-edit HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", n.Token, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(t, err)
	defer response.Body.Close()
	testkit.Equal(t, "the reply is larger than a socket's buffers", response.ContentLength > 10<<20, true)
	testkit.Equal(t, "it is charged", n.metric("used_bytes", "users") >= int(response.ContentLength), true)
	_, err = io.Copy(io.Discard, response.Body)
	testkit.Must(t, err)
	n.awaitIdle()
}

func TestLargeLinksAreChargedAsTheyAreFetched(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	n.addLargeLinks(100)
	var page api.LinkPage
	testkit.Must(t, json.Unmarshal([]byte(n.call("GET", "/api/v1/links?limit=1000", "").Body), &page))
	testkit.Equal(t, "a page ends at 1 MiB", len(page.Items) < 25 && page.NextCursor != nil, true)

	n.awaitIdle()
	// With most of the user's share in use, a hundred links are enough to reach its limit.
	most := n.Router.Budget().Open(nil)
	testkit.Must(t, most.Assign(access.User{ID: page.Items[0].Owner, Role: access.Admin}, 70<<20))
	for _, path := range []string{"/rest/v3/short-urls?itemsPerPage=-1", "/rest/v3/short-urls?itemsPerPage=-1&orderBy=title"} {
		testkit.Equal(t, path, n.Do("GET", path, "", "X-Api-Key", n.Token).Status, http.StatusServiceUnavailable)
	}
	results, err := n.Client.DeleteLinks(t.Context(), strings.Fields(strings.Repeat("large0 ", 100)))
	testkit.Must(t, err)
	testkit.Equal(t, "a link for which there is no room", results.Results[0].Status, http.StatusServiceUnavailable)
	testkit.Equal(t, "it is left as it was", n.Visit("/large0+").Status, http.StatusOK)

	testkit.Must(t, most.Close())
	testkit.Equal(t, "the list once there is room", n.Do("GET", "/rest/v3/short-urls?itemsPerPage=-1", "", "X-Api-Key", n.Token).Status, http.StatusOK)
	n.awaitIdle()
}

func TestTheConsolesImportAndExportGiveAllBack(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	cookie := n.cookie(n.Token)
	guard := regexp.MustCompile(`name="guard" value="(\w+)"`).FindStringSubmatch(n.Do("GET", "/admin/import", "", "Cookie", cookie).Body)[1]
	row := "https://example.com/," + strings.Repeat("x", 500_000) + "\n"
	file := "url,padding\n" + strings.Repeat(row, 33)
	file += strings.Repeat(" ", 16<<20-len(file))
	body := "--b\r\nContent-Disposition: form-data; name=guard\r\n\r\n" + guard +
		"\r\n--b\r\nContent-Disposition: form-data; name=do\r\n\r\nimport" +
		"\r\n--b\r\nContent-Disposition: form-data; name=file; filename=a.csv\r\n\r\n" + file + "\r\n--b--\r\n"
	reply := n.Do("POST", "/admin/import", body, "Cookie", cookie, "Content-Type", "multipart/form-data; boundary=b")
	testkit.Equal(t, "the largest upload is imported", strings.Contains(reply.Body, "The import of a.csv is done"), true)
	testkit.Equal(t, "the export has its link", strings.Contains(n.Do("GET", "/admin/export", "", "Cookie", cookie).Body, "https://example.com/"), true)
	n.awaitIdle()
}

func TestAReaderWhoStallsIsCutOffWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	n.addLargeLinks(150)
	large, err := n.Client.Link(t.Context(), "large0")
	testkit.Must(t, err)
	for name, request := range map[string]string{
		"a reply":  "GET /rest/v3/short-urls?itemsPerPage=-1 HTTP/1.1\r\nHost: x\r\nX-Api-Key: " + n.Token,
		"a stream": "GET /admin/export?format=jsonl HTTP/1.1\r\nHost: x\r\nCookie: " + n.cookie(n.Token),
	} {
		conn := n.dial()
		testkit.Must(t, conn.SetReadBuffer(64<<10))
		_, err := io.WriteString(conn, request+"\r\n\r\n")
		testkit.Must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testkit.Must(t, err)
		testkit.Equal(t, name, response.StatusCode, http.StatusOK)

		other := n.Router.Budget().Open(nil)
		testkit.Must(t, other.Assign(access.User{ID: large.Owner, Role: access.Admin}, 0))
		testkit.Must(t, other.Take(t.Context(), budget.Need{Bytes: 75 << 20}))
		testkit.Must(t, other.Close())
		n.awaitIdle()
		_, err = io.Copy(io.Discard, response.Body)
		testkit.Equal(t, name+" does not pass for whole", err != nil, true)
		_ = response.Body.Close() // The connection is already broken.
	}
}

func TestAWrongOneTimeCodeCountsAsAFailedLogin(t *testing.T) {
	n := startLimited(t)
	for range 30 {
		n.from(1, "GET", "/admin/sign-in?code=guess", "")
	}
	testkit.Equal(t, "the next try", n.from(1, "GET", "/api/v1/me", "", "Authorization", "Bearer wrong").Status, http.StatusTooManyRequests)
}

func TestAnArrayTooLongForAnyLinkIsNotDecoded(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	long := `{"long_url": "example.com", "rules": [` + strings.Repeat("0,", 20_000) + `0]}`
	for path, body := range map[string]string{"": long, "/bulk": `{"links": [` + long + `]}`, "/bulk-import": `{"links": [` + long + `]}`} {
		if reply := n.call("POST", "/api/v1/links"+path, body); !strings.Contains(reply.Body, "20001 items in its arrays") {
			t.Errorf("%s got %d %.200s", path, reply.Status, reply.Body)
		}
	}
}

func TestAListIsChargedForWhatItsReplyEscapes(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	swelling := api.NewLink{LongURL: "https://example.com/?" + strings.Repeat("&", 15_000)}
	_, err := n.Client.CreateLinks(t.Context(), slices.Repeat([]api.NewLink{swelling}, 200), "")
	testkit.Must(t, err)
	for limit, want := range map[int]int{200: http.StatusRequestEntityTooLarge, 10: http.StatusOK} {
		reply := n.Visit(fmt.Sprintf("/yourls-api.php?action=stats&filter=last&limit=%d&signature=%s", limit, n.Token))
		testkit.Equal(t, fmt.Sprint("a list of ", limit), reply.Status, want)
	}
	n.awaitIdle()
}

func TestOnlyALargePreviewDrawsOnTheBudget(t *testing.T) {
	t.Parallel()
	n := startBudgeted(t)
	for alias, length := range map[string]int{"small": 100, "large": 4000} {
		_, err := n.Client.CreateLink(t.Context(), api.NewLink{Alias: alias, LongURL: "https://example.com/" + strings.Repeat("x", length)}, "")
		testkit.Must(t, err)
	}
	n.awaitIdle()
	all := n.Router.Budget().Open(nil)
	testkit.Must(t, all.Assign(access.Public, 80<<20))
	testkit.Equal(t, "a small preview", n.Visit("/small+").Status, http.StatusOK)
	testkit.Equal(t, "a large one, with no room", n.Visit("/large+").Status, http.StatusServiceUnavailable)
	testkit.Must(t, all.Close())
	testkit.Equal(t, "a large one", n.Visit("/large+").Status, http.StatusOK)
	n.awaitIdle()
}
