package rest_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

const (
	brand = "go.brand.example"
	shop  = "shop.example"
	// unlisted is a host that no domain lists, so it belongs to the default domain.
	unlisted = "any.example"
)

// startBranded starts a node with the link "sale" on the default domain and on each of two other domains. Each link
// leads to example.com/HOST.
func startBranded(t *testing.T, options ...func(*router.Config)) caller {
	t.Helper()
	admin := start(t, options...)
	admin.create(toJSON(api.NewLink{URL: placeOf(unlisted), Alias: "sale"}))
	for _, host := range []string{brand, shop} {
		admin.addDomain(host)
		admin.createOn(host, "sale")
	}
	return admin
}

func placeOf(host string) string {
	return "https://example.com/" + host
}

func (c caller) addDomain(host string) api.Domain {
	c.t.Helper()
	return decode[api.Domain](c.call("POST /domains", toJSON(api.NewDomain{Host: host})), http.StatusCreated)
}

func (c caller) editDomain(name, body string) api.Domain {
	c.t.Helper()
	return decode[api.Domain](c.call("PATCH /domains/"+name, body), http.StatusOK)
}

func (c caller) domainNames() (names []string) {
	c.t.Helper()
	for _, domain := range decode[api.List[api.Domain]](c.call("GET /domains", ""), http.StatusOK).Items {
		names = append(names, domain.Name)
	}
	return names
}

func (c caller) createOn(host, alias string) api.Link {
	c.t.Helper()
	return c.create(toJSON(api.NewLink{URL: placeOf(host), Alias: alias, Domain: host}))
}

// at visits a path, exactly as it is given, on a host.
func (c caller) at(host, path string) answer {
	c.t.Helper()
	return answer{t: c.t, asked: host + path, Reply: c.node.Do(http.MethodGet, path, "", "Host", host)}
}

func TestEachDomainHasKeysOfItsOwn(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	for _, host := range []string{brand, shop, unlisted, brand} { // The last visit is answered from the cache.
		admin.at(host, "/sale").leadsTo(placeOf(host))
		admin.at(host, "/Sale.").leadsTo(placeOf(host))
	}
	admin.alias("home")
	made := admin.createOn(brand, "ours")
	sameList(t, "the link", []string{made.Key, made.Domain, made.ShortURL}, "ours", brand, "https://"+brand+"/ours")
	admin.at(brand, "/ours").leadsTo(placeOf(brand))
	admin.at(unlisted, "/home").is(http.StatusFound)
	for _, missing := range [][2]string{
		{brand, "/home"}, {shop, "/ours"}, {unlisted, "/ours"}, {unlisted, "/ours=" + brand}, {unlisted, "/ours%3D" + brand},
		{unlisted, "/ours=" + brand + "+"}, {shop, "/ours=" + brand}, {brand, "/ours=" + brand}, {brand, "/home="}, {unlisted, "/=catalog"},
	} {
		admin.at(missing[0], missing[1]).is(http.StatusNotFound)
	}
	for _, path := range []string{"ours", "ours=" + brand, "ours%3D" + brand, "home?domain=" + brand} {
		admin.call("GET /links/"+path, "").is(http.StatusNotFound)
		admin.call("DELETE /links/"+path, "").is(http.StatusNotFound)
	}
	admin.bulk("bulk-delete", `{"keys": ["ours=`+brand+`"]}`, []int{404})
	admin.call("POST /links", aliased("new="+brand)).is(http.StatusBadRequest)
	admin.call("POST /links?domain=typo.example", aliased("")).refused(http.StatusBadRequest, "domain", "shortring domain add typo.example")
	admin.call("PATCH /links/home", `{"domain": "`+brand+`"}`).refused(http.StatusBadRequest, "domain", "cannot be edited")
}

func TestEverySpellingOfAHostNamesItsDomain(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	edited := admin.editDomain(brand, `{"add_hosts": ["WWW.Brand.example.", "Bücher.example"]}`)
	sameList(t, "hosts", edited.Hosts, brand, "www.brand.example", "xn--bcher-kva.example")
	for _, host := range []string{"GO.Brand.Example", brand + ":8443", brand + ".", brand + ".:80", "www.brand.example", "XN--bcher-kva.example:443"} {
		admin.at(host, "/sale").leadsTo(placeOf(brand))
		testkit.Equal(t, "domain of "+host, admin.call("GET /links/sale?domain="+host, "").link(http.StatusOK).Domain, brand)
	}
	testkit.Equal(t, "domain in Unicode", admin.call("GET /links/sale?domain=b%C3%BCcher.example", "").link(http.StatusOK).Domain, brand)
	for _, host := range []string{"brand.example", "x." + brand, "[::1]:80"} {
		admin.at(host, "/sale").leadsTo(placeOf(unlisted))
	}
	for _, ours := range []string{brand, "http://GO.brand.example./x", "bücher.example:443/x"} {
		admin.call("POST /links", linkTo(ours)).says(http.StatusBadRequest, "this shortener itself")
	}

	moved := admin.editDomain("www.brand.example", `{"base_url": "http://new.example:8080/", "remove_hosts": ["`+brand+`"]}`)
	testkit.Equal(t, "label", moved.Label, brand)
	testkit.Equal(t, "short link", admin.call("GET /links/sale?domain=new.example", "").link(http.StatusOK).ShortURL, "http://new.example:8080/sale")
	admin.at("new.example", "/sale").leadsTo(placeOf(brand))
	admin.addDomain(brand)
	admin.at(brand, "/sale").is(http.StatusNotFound)
}

func TestOnlyTheDefaultDomainHasRoutes(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	admin.at(unlisted, "/api/v1/openapi.json").is(http.StatusOK)
	admin.at(brand, "/api/v1/openapi.json").says(http.StatusNotFound, "no such link")
	admin.at(brand, "/healthz").is(http.StatusOK)
	for _, alias := range []string{"api/v1/links", "admin", "Login", "rest", "v4", "yourls-api.php"} {
		admin.call("POST /links", aliased(alias)).says(http.StatusBadRequest, "reserved")
		admin.createOn(brand, alias)
		admin.at(brand, "/"+alias).leadsTo(placeOf(brand))
	}
	for _, alias := range []string{"healthz", "readyz", "Robots.txt", "favicon.ico", ".well-known/x"} {
		admin.call("POST /links?domain="+brand, aliased(alias)).says(http.StatusBadRequest, "reserved")
	}
}

func TestBadDomainsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	admin := startBranded(t, func(config *router.Config) { config.BaseURL = "https://main.example" })
	admin.editDomain(shop, `{"not_found_url": "https://www.shop.example/404"}`)
	admin.block("bad.example", false)
	before := admin.call("GET /domains", "").Body
	for _, c := range []struct {
		request, body string
		status        int
		field, cause  string
	}{
		{"POST /domains", `{"host": ""}`, 400, "host", "host name"},
		{"POST /domains", `{"host": "*.a.example"}`, 400, "host", "wildcard"},
		{"POST /domains", `{"host": "10.0.0.1"}`, 400, "host", "host name"},
		{"POST /domains", `{"host": "default"}`, 400, "host", "host name"},
		{"POST /domains", `{"host": "a.example/go"}`, 400, "host", "no path"},
		{"POST /domains", `{"host": "SHOP.example."}`, 409, "host", "already belongs"},
		{"POST /domains", `{"host": "main.example"}`, 409, "host", "the API"},
		{"POST /domains", `{"host": "a.example", "root_url": "a.example/home"}`, 400, "root_url", "itself"},
		{"POST /domains", `{"host": "a.example", "add_hosts": "b.example"}`, 400, "add_hosts", "an array"},
		{"POST /domains", `{"host": "www.shop.example"}`, 409, "", "sends visitors to"},
		{"PATCH /domains/" + shop, `{"add_hosts": ["www.shop.example"]}`, 409, "", "sends visitors to"},
		{"PATCH /domains/" + shop, `{"add_hosts": ["` + brand + `"]}`, 409, "add_hosts", "already belongs"},
		{"PATCH /domains/" + shop, `{"remove_hosts": ["` + shop + `"]}`, 400, "remove_hosts", "base_url first"},
		{"PATCH /domains/" + shop, `{"root_url": "javascript:alert(1)"}`, 400, "root_url", "scheme"},
		{"PATCH /domains/" + shop, `{"expired_url": "bad.example"}`, 400, "expired_url", "block"},
		{"PATCH /domains/" + shop, `{"expired_url": "example.com", "expired_page": "x"}`, 400, "expired_page", "one of them"},
		{"PATCH /domains/" + shop, `{"expired_page": "` + strings.Repeat("x", api.MaxPageBytes+1) + `"}`, 400, "expired_page", "48 KiB"},
		{"PATCH /domains/default", `{"base_url": "https://b.example"}`, 400, "base_url", "--base-url"},
		{"PATCH /domains/typo.example", `{}`, 404, "domain", "does not exist"},
		{"DELETE /domains/main.example", "", 409, "domain", "default"},
	} {
		admin.call(c.request, c.body).refused(c.status, c.field, c.cause)
	}
	testkit.Equal(t, "domains", admin.call("GET /domains", "").Body, before)
}

func TestADomainEndsVisitsInItsOwnWay(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	for _, name := range []string{"default", brand, shop} {
		admin.create(toJSON(api.NewLink{URL: somewhere, Alias: "old", Domain: name, ExpiresAt: "2090-01-01"}))
	}
	admin.node.SetClock(time.Date(2091, 1, 1, 0, 0, 0, 0, time.UTC))
	for name, host := range map[string]string{"default": unlisted, brand: brand} {
		admin.editDomain(name, `{"root_url": "example.com/é", "not_found_page": "<p>lost é", "expired_page": "<p>over"}`)
		admin.at(host, "/?from=print").leadsTo("https://example.com/%C3%A9")
		admin.at(host, "/none").says(http.StatusNotFound, "<p>lost é")
		admin.at(host, "/old").says(http.StatusGone, "<p>over")
		testkit.Equal(t, "type", admin.at(host, "/old").Header.Get("Content-Type"), "text/html; charset=utf-8")

		admin.editDomain(name, `{"not_found_url": "example.com/lost", "expired_url": "example.com/over", "root_url": null}`)
		admin.at(host, "/").is(http.StatusOK)
		admin.at(host, "/none").leadsTo("https://example.com/lost")
		admin.at(host, "/old").leadsTo("https://example.com/over")
	}
	admin.at(shop, "/").is(http.StatusOK)
	admin.at(shop, "/none").says(http.StatusNotFound, "no such link")
	admin.at(shop, "/old").gone("expired")

	admin.block("example.com", false)
	admin.at(brand, "/none").is(http.StatusNotFound)
}

func TestARemovedDomainKeepsItsKeys(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	admin.addDomain("deleted.example")
	admin.createOn("deleted.example", "sale")
	admin.call("DELETE /links/sale?domain=deleted.example", "").is(http.StatusNoContent)
	admin.call("POST /links/sale/erase?domain="+shop, "").is(http.StatusNoContent)
	for _, host := range []string{brand, shop, "deleted.example"} {
		admin.call("DELETE /domains/"+host, "").is(http.StatusNoContent)
		admin.at(host, "/sale").gone("no longer served")
		admin.at(host, "/").gone("no longer served")
	}
	sameList(t, "an admin's list", admin.domainNames(), "default", "deleted.example", brand, shop)
	sameList(t, "an editor's", admin.newUser("editor", "editor").domainNames(), "default")
	admin.call("POST /links?domain="+brand, aliased("")).refused(http.StatusBadRequest, "domain", "removed")
	admin.call("PATCH /domains/"+brand, `{"root_url": "example.com"}`).refused(http.StatusConflict, "domain", "add it again")

	admin.editDomain("default", `{"add_hosts": ["`+brand+`"]}`)
	admin.at(brand, "/sale").leadsTo(placeOf(unlisted))
	admin.call("POST /domains", `{"host": "`+brand+`"}`).is(http.StatusConflict)
	admin.editDomain("default", `{"remove_hosts": ["`+brand+`"]}`)
	admin.addDomain(brand)
	admin.at(brand, "/sale").leadsTo(placeOf(brand))
	sameList(t, "the log", admin.events("kind=domain&subject=GO.brand.example"),
		"admin create domain "+brand, "admin delete domain "+brand, "admin create domain "+brand)
}
