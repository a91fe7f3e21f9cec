package rest_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func (c caller) domainsOf(query string) (domains []string) {
	c.t.Helper()
	for _, item := range c.page(query).Items {
		domains = append(domains, item.Domain)
	}
	return domains
}

func TestCreatesStayOnTheirDomain(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	for _, host := range []string{"", brand, shop} {
		body := toJSON(api.NewLink{URL: somewhere, Domain: host, Reuse: true})
		made := admin.create(body)
		testkit.Equal(t, "length of a drawn key", len(made.Key), 7)
		testkit.Equal(t, "reused", admin.call("POST /links", body).link(http.StatusOK).ShortURL, made.ShortURL)
		admin.at(host, "/"+made.Key).leadsTo(somewhere)

		body = toJSON(api.NewLink{URL: somewhere, Domain: host, Unguessable: true})
		made = admin.create(body, "Idempotency-Key", "once")
		testkit.Equal(t, "domain", made.Domain, host)
		testkit.Equal(t, "retried", admin.create(body, "Idempotency-Key", "once").ShortURL, made.ShortURL)
		admin.at(host, "/"+made.Key).leadsTo(somewhere)
	}
	admin.alias("home")
	admin.createOn(brand, "Home")
	admin.newUser("ann", "author").call("POST /links?domain="+brand, aliased("SALE")).says(http.StatusConflict, `\"SALE\" on `+brand)

	results := admin.bulk("bulk?domain="+brand, bulkOf(
		aliased("b"), aliased("b"), toJSON(api.NewLink{URL: somewhere, Alias: "b", Domain: shop}), toJSON(api.NewLink{URL: somewhere, Domain: "typo.example"}),
		toJSON(api.NewLink{URL: placeOf("r"), Reuse: true}), toJSON(api.NewLink{URL: placeOf("r"), Reuse: true, Domain: "default"}),
	), []int{201, 409, 201, 400, 201, 201})
	sameList(t, "domains", []string{results[0].Link.Domain, results[2].Link.Domain, results[5].Link.Domain}, brand, shop, "")
}

func TestChangesStayOnTheirDomain(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	const on, place = "?domain=" + brand, "https://example.com/new"
	shows := func(status int) {
		t.Helper()
		admin.at(brand, "/sale").is(status)
		admin.at(shop, "/sale").leadsTo(placeOf(shop))
		admin.at(unlisted, "/sale").leadsTo(placeOf(unlisted))
	}
	shows(http.StatusFound)
	admin.call("PATCH /links/sale"+on, linkTo(place)).is(http.StatusOK)
	admin.at(brand, "/sale").leadsTo(place)
	admin.bulk("bulk-edit", `{"keys": ["sale"], "domain": "`+brand+`", "tags": ["t"]}`, []int{200})
	sameList(t, "tagged", admin.domainsOf("tag=t"), brand)
	admin.bulk("bulk-delete"+on, `{"keys": ["sale"]}`, []int{204})
	shows(http.StatusGone)
	sameList(t, "deleted on another domain", admin.domainsOf("state=deleted&domain="+shop))
	admin.call("POST /links/sale/restore"+on, "").is(http.StatusOK)
	shows(http.StatusFound)
	testkit.Equal(t, "taken down", admin.inSteps("POST /takedowns"+on, api.Takedown{Host: "example.com"}), 1)
	shows(http.StatusGone)
	testkit.Equal(t, "lifted", admin.inSteps("POST /takedowns", api.Takedown{Host: "example.com", Lift: true}), 1)
	shows(http.StatusFound)
	admin.call("POST /links/sale/erase"+on, "").is(http.StatusNoContent)
	shows(http.StatusGone)
	admin.call("POST /links"+on, aliased("sale")).is(http.StatusConflict)

	for _, subject := range []string{"sale%3D" + brand, "sale%3DGO.brand.example.", "https://" + brand + "/sale"} {
		var actions []string
		for _, entry := range admin.audit("subject=" + subject) {
			actions = append(actions, entry.Action)
		}
		sameSet(t, subject, actions, []string{"create", "edit", "edit", "delete", "restore", "disable", "enable", "erase"})
	}
}

func TestTheLongestKeyOnTheLongestLabelIsAFile(t *testing.T) {
	t.Parallel()
	admin := start(t, refusingToPack)
	alias := strings.Repeat(strings.Repeat("a", 24)+"/", 7) + strings.Repeat("z", 25)
	for _, host := range []string{strings.Repeat("a", 24) + ".example", strings.Repeat("a", 60) + ".example", strings.Repeat("a", 60) + ".test"} {
		label := admin.addDomain(host).Label
		testkit.Equal(t, "lengths", [2]int{len(alias), len(label)}, [2]int{200, 32})
		admin.createOn(host, alias)
		admin.at(host, "/"+alias).leadsTo(placeOf(host))
		at := decode[api.Location](admin.call("GET /links/"+strings.ReplaceAll(alias, "/", "!")+"/location?domain="+label, ""), http.StatusOK)
		content, err := os.ReadFile(filepath.Join(admin.dir, at.Path))
		testkit.Must(t, err)
		testkit.Equal(t, "the file begins with the URL", strings.HasPrefix(string(content), placeOf(host)+"\n"), true)
	}
}

func TestListsStatsAndUsersGoByDomain(t *testing.T) {
	t.Parallel()
	admin := startBranded(t, public)
	for host, clicks := range map[string]int{unlisted: 1, brand: 4, shop: 2} {
		admin.click("sale", clicks, "Host", host)
	}
	testkit.Equal(t, "top link", admin.counted("/stats", 7, 0).TopLinks[0], api.TopLink{Key: "sale", Domain: brand, ShortURL: "https://" + brand + "/sale", Clicks: 4})
	sameList(t, "by clicks", admin.domainsOf("sort=clicks"), brand, shop, "")
	sameList(t, "a search for a label", admin.domainsOf("q=sale%3D"))
	for name, want := range map[string]struct {
		domain string
		clicks int64
	}{"default": {"", 1}, brand: {brand, 4}} {
		for _, query := range []string{"", "&sort=clicks", "&owner=admin", "&q=sale"} {
			sameList(t, name+query, admin.domainsOf("domain="+name+query), want.domain)
		}
		for _, path := range []string{"/stats?", "/stats?owner=admin&", "/links/sale/stats?"} {
			admin.counted(path+"domain="+name, want.clicks, 0)
		}
	}

	editor := admin.newUser("editor", "editor")
	admin.call("PATCH /users/editor", `{"domains": ["SHOP.example"]}`).is(http.StatusOK)
	sameList(t, "their domains", editor.me().Domains, shop)
	sameList(t, "their list of domains", editor.domainNames(), shop)
	sameList(t, "their links", editor.domainsOf(""), shop)
	sameList(t, "their links by clicks", editor.domainsOf("sort=clicks"), shop)
	testkit.Equal(t, "their top links", len(editor.counted("/stats", 2, 0).TopLinks), 1)
	fill := strings.NewReplacer("{key}", "sale", "{user}", "admin")
	for _, row := range permissions {
		allowed := statusIn(t, row.others, slices.Index(roles, "editor"))
		onLinks := strings.Contains(row.request, " /links") || strings.Contains(row.request, " /stats")
		if !onLinks || allowed == http.StatusForbidden || strings.Contains(row.body, "{team}") {
			continue
		}
		request, _, _ := strings.Cut(fill.Replace(row.request), "?")
		for _, other := range []string{"default", brand} {
			reply := editor.call(request+"?domain="+other, fill.Replace(row.body))
			reply.says(reply.Status, "must be one of yours: "+shop)
			if !strings.Contains(request, "bulk") {
				reply.is(http.StatusForbidden)
			}
		}
		editor.call(request+"?domain="+shop, fill.Replace(row.body)).is(allowed)
	}
	editor.call("GET /links/sale", "").is(http.StatusForbidden)
	editor.call("POST /links?domain="+shop, toJSON(api.NewLink{URL: somewhere, Domain: brand})).is(http.StatusForbidden)
	admin.with("").call("POST /links?domain="+brand, aliased("")).is(http.StatusForbidden)

	admin.call("PATCH /users/editor", `{"role": "admin"}`).refused(http.StatusBadRequest, "domains", "admin")
	admin.call("PATCH /users/editor", `{"domains": ["typo.example"]}`).refused(http.StatusBadRequest, "domains", "typo.example")
	admin.call("PATCH /users/editor", `{"domains": [""]}`).is(http.StatusOK)
	sameList(t, "limited to the domain of a link that shows none", editor.me().Domains, "default")
	admin.call("PATCH /users/editor", `{"domains": null}`).is(http.StatusOK)
	editor.call("GET /links/sale?domain="+brand, "").is(http.StatusOK)
}
