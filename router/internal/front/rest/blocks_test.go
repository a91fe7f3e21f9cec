package rest_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

func linkTo(url string) string {
	return toJSON(api.NewLink{URL: url})
}

func (c caller) block(host string, allow bool) api.Block {
	c.t.Helper()
	return decode[api.Block](c.call("POST /blocks", toJSON(api.NewBlock{Host: host, Allow: allow})), http.StatusCreated)
}

// browse visits a key with the Accept header of a browser, so that the router answers with a page.
func (c caller) browse(key string) answer {
	c.t.Helper()
	return c.with("").send(http.MethodGet, "/"+key, "", "Accept", "text/html")
}

func (a answer) says(status int, text string) {
	a.t.Helper()
	a.is(status)
	if !strings.Contains(a.Body, text) {
		a.t.Errorf("%s: %.900q lacks %q", a.asked, a.Body, text)
	}
}

// admits checks for each host whether a link to it can be made.
func (c caller) admits(hosts map[string]bool) {
	c.t.Helper()
	for host, admitted := range hosts {
		reply := c.call("POST /links", linkTo("https://"+host))
		if admitted {
			reply.is(http.StatusCreated)
		} else {
			reply.refused(http.StatusBadRequest, "url", "leads to")
		}
	}
}

func TestNoSpellingGetsRoundABlock(t *testing.T) {
	admin := start(t)
	other := admin.create(aliased("")).Key
	long := strings.Repeat("é", 4000) // over the limit for a URL once it is escaped
	for _, c := range []struct {
		typed, host string
		urls        []string
	}{
		{" HTTPS://Bad.Example./page ", "bad.example", []string{
			"bad.example", "HTTP://BAD.EXAMPLE", "https://bad.example./", "https://bad.example../", "https://bad.example:8443", "https://a.b.bad.example",
			"https://good.example@bad.example", "https://u:p@x@bad.example?good.example", "https://b%61d%2Eexample", "https://ｂａｄ。example", "https://b\u00adad.example",
			"https://BAD.example/" + long, "https://" + long + "@bad.example",
		}},
		{"*.Bücher.example", "xn--bcher-kva.example", []string{"https://bücher.example", "https://www.XN--BCHER-KVA.example", "https://bu\u0308cher.example", "https://b%C3%BCcher.example"}},
		{"0xCB007109", "203.0.113.9", []string{
			"http://203.0.113.9", "http://3405803785", "http://0313.0.0161.011", "http://203.0.28937", "http://203.0.113.9.", "http://[::ffff:203.0.113.9]", "http://[64:ff9b::cb00:7109]",
		}},
		{"2001:DB8:0::1", "[2001:db8::1]", []string{"http://[2001:0db8:0:0:0:0:0:1]:81/"}},
	} {
		var keys []string
		for _, url := range c.urls {
			keys = append(keys, admin.create(linkTo(url)).Key)
			admin.visit(keys[len(keys)-1]).is(http.StatusFound)
		}
		testkit.Equal(t, "host", admin.block(c.typed, false).Host, c.host)
		for i, url := range c.urls {
			admin.visit(keys[i]).gone("blocked")
			admin.visit(keys[i] + "+").gone("blocked")
			admin.call("POST /links", linkTo(url)).refused(http.StatusBadRequest, "url", c.host+", which is blocked")
			admin.call("PATCH /links/"+other, linkTo(url)).refused(http.StatusBadRequest, "url", "blocked")
			results := decode[api.BulkResults](admin.call("POST /links/bulk", bulkOf(linkTo(url), aliased(""))), http.StatusOK).Results
			testkit.Equal(t, "statuses in bulk", [2]int{results[0].Status, results[1].Status}, [2]int{400, 201})
		}
		admin.browse(keys[0]).says(http.StatusGone, "<h1>Warning")
		admin.edit(keys[0], linkTo(somewhere))
		admin.visit(keys[0]).leadsTo(somewhere)

		admin.call("DELETE /blocks/"+url.PathEscape(c.host), "").is(http.StatusNoContent)
		for _, key := range keys {
			admin.visit(key).is(http.StatusFound)
		}
	}
}

func TestTheLongestEntryDecides(t *testing.T) {
	admin := start(t)
	admin.call("PATCH /blocks", `{"mode": "allowlist"}`).refused(http.StatusConflict, "mode", "no host is allowed")
	admin.block("bad.example", false)
	admin.block("fine.bad.example", true)
	admin.block("not.fine.bad.example", false)
	covered := map[string]bool{"x.bad.example": false, "fine.bad.example": true, "x.fine.bad.example": true, "x.not.fine.bad.example": false}
	admin.admits(covered)
	others := map[string]bool{"notbad.example": true, "bad.example.org": true, "fine.bad.example@other.example/bad.example": true, "203.0.113.9": true}
	admin.admits(others)

	key := admin.create(aliased("")).Key
	admin.visit(key).leadsTo(somewhere)
	all := decode[api.Blocks](admin.call("PATCH /blocks", `{"mode": "allowlist"}`), http.StatusOK)
	testkit.Equal(t, "mode", all.Mode, api.AllowlistMode)
	testkit.Equal(t, "entries", len(all.Items), 3)
	admin.visit(key).gone("blocked")
	for host := range others {
		covered[host] = false
	}
	admin.admits(covered)
	admin.call("PATCH /blocks", `{"mode": "blocklist"}`).is(http.StatusOK)
	admin.visit(key).leadsTo(somewhere)
}

func TestBadBlocksAreRefused(t *testing.T) {
	admin := start(t)
	for _, host := range []string{"", "*", ".", "..example", "a..example", "a.*.example", "a.example b.example", "a.example,b.example", "999.0.0.1", strings.Repeat("a.", 130) + "a"} {
		admin.call("POST /blocks", toJSON(api.NewBlock{Host: host})).refused(http.StatusBadRequest, "host", "such as")
	}
	admin.call("POST /blocks", `{"host": "a.example", "reason": "two\nlines"}`).refused(http.StatusBadRequest, "reason", "control")
	admin.call("PATCH /blocks", `{"mode": "closed"}`).refused(http.StatusBadRequest, "mode", "allowlist")
	admin.call("DELETE /blocks/a.example", "").refused(http.StatusNotFound, "host", "no entry")
}

func TestBlocklistsAreReadAgain(t *testing.T) {
	dir := testkit.Dir(t)
	hosts, plain := filepath.Join(dir, "hosts"), filepath.Join(dir, "plain")
	save := func(path, content string) { testkit.Must(t, os.WriteFile(path, []byte(content), 0o600)) }
	save(hosts, "0.0.0.0 one.example\n")
	save(plain, "two.example\nmistake.example\n")
	admin := start(t, func(config *router.Config) { config.Blocklists = []string{hosts, plain} })
	admin.block("mistake.example", true)
	admin.admits(map[string]bool{"www.one.example": false, "TWO.example": false, "mistake.example": true})
	testkit.Equal(t, "hosts in files", decode[api.Blocks](admin.call("GET /blocks", ""), http.StatusOK).HostsInFiles, 3)

	key := admin.create(linkTo("https://www.three.example")).Key
	admin.visit(key).is(http.StatusFound)
	save(plain+".new", "three.example\n")
	testkit.Must(t, os.Rename(plain+".new", plain))
	testkit.Eventually(t, "the cached link is stopped", func() bool { return admin.visit(key).Status == http.StatusGone })
	admin.admits(map[string]bool{"one.example": false, "two.example": true})
	save(plain, "# none\n")
	testkit.Eventually(t, "it leads on again", func() bool { return admin.visit(key).Status == http.StatusFound })
}

// The destinations are only text: nothing connects to them.
func TestPublicRefusesPrivateDestinations(t *testing.T) {
	closed, open := start(t), start(t, public)
	key := open.create(aliased("")).Key
	for _, host := range []string{
		"localhost", "LOCALHOST.", "app.localhost", "intranet", "printer.local", "db.internal", "nas.lan", "example.com@10.0.0.1",
		"127.0.0.1", "127.1", "2130706433", "0x7f.1", "0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255",
		"[::1]", "[::]", "[::ffff:10.0.0.1]", "[64:ff9b::10.0.0.1]", "[fd00::1]", "[fe80::1]",
	} {
		request := linkTo("http://" + host + ":81/")
		open.call("POST /links", request).refused(http.StatusBadRequest, "url", "private")
		open.call("PATCH /links/"+key, request).refused(http.StatusBadRequest, "url", "private")
		closed.create(request)
	}
	open.with("").admits(map[string]bool{"10.0.0.1": false, "172.32.0.1": true, "[2001:db8::1]": true, "localhost.example.com": true, "plan.example": true})
}
