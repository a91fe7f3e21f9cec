package rest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestPreview(t *testing.T) {
	admin := start(t)
	for alias, url := range map[string]string{"c": `https://Bücher.example/?a="><b>`, "c++": "https://example.com/plus", "docs/a": somewhere} {
		admin.create(toJSON(api.NewLink{URL: url, Alias: alias}))
	}
	shown := api.Preview{LongURL: `https://xn--bcher-kva.example/?a="><b>`, Host: "xn--bcher-kva.example"}
	for _, typed := range []string{"c+", "C+", "c%2B", "c+.", "c/+", "c+/"} {
		reply := admin.with("").send(http.MethodGet, "/"+typed, "")
		testkit.Equal(t, typed, toJSON(decode[api.Preview](reply, http.StatusOK)), toJSON(shown))
		testkit.Equal(t, "Location", reply.Header.Get("Location"), "")
	}
	admin.browse("c+").says(http.StatusOK, "?a=&#34;&gt;&lt;b&gt;</a>")
	admin.visit("docs/a+").says(http.StatusOK, somewhere)
	admin.visit("c++").leadsTo("https://example.com/plus")
	admin.visit("c+++").says(http.StatusOK, "/plus")
	for _, typed := range []string{"+", "none+", "docs/a++"} {
		admin.visit(typed).is(http.StatusNotFound)
	}
	admin.create(aliased("c+")) // The router has cached that this key is absent.
	admin.visit("c+").leadsTo(somewhere)
}

func TestUnguessableKeys(t *testing.T) {
	admin := start(t)
	request := api.NewLink{URL: somewhere, Unguessable: true}
	plain, secret := admin.create(aliased("")), admin.create(toJSON(request), "Idempotency-Key", "once")
	testkit.Equal(t, "a retry's key", admin.create(toJSON(request), "Idempotency-Key", "once").Key, secret.Key)
	testkit.Equal(t, "unguessable", admin.get(secret.Key).Unguessable, true)
	admin.visit(secret.Key).leadsTo(somewhere)
	testkit.Equal(t, "reused as unguessable", admin.call("POST /links", reusing(request)).link(http.StatusOK).Key, secret.Key)
	testkit.Equal(t, "reused as plain", admin.call("POST /links", reusing(api.NewLink{})).link(http.StatusOK).Key, plain.Key)
	admin.call("POST /links", `{"url": "example.com", "alias": "a", "unguessable": true}`).refused(http.StatusBadRequest, "unguessable", "alias")

	// No part of a key repeats another, whether it is drawn at random or from a hash.
	shape, parts := regexp.MustCompile(`^a[0-9A-Za-z]{21}$`), map[string]bool{}
	for _, headers := range [][]string{nil, {"Idempotency-Key", "many"}} {
		reply := admin.call("POST /links/bulk", bulkOf(slices.Repeat([]string{toJSON(request)}, 10)...), headers...)
		for _, key := range keysOf(decode[api.BulkResults](reply, http.StatusOK).Results) {
			if !shape.MatchString(key) {
				t.Fatalf("the key is %q", key)
			}
			parts[key[1:7]], parts[key[7:13]], parts[key[13:19]], parts[key[16:]] = true, true, true, true
		}
	}
	testkit.Equal(t, "different parts", len(parts), 80)
}

func (c caller) unlock(key, password string) answer {
	c.t.Helper()
	return c.with("").send(http.MethodPost, "/"+key, url.Values{"password": {password}}.Encode(), "Content-Type", formType)
}

func (a answer) hides(secrets ...string) answer {
	a.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(fmt.Sprint(a.Header, a.Body), secret) {
			a.t.Errorf("%s gives away %q", a.asked, secret)
		}
	}
	testkit.Equal(a.t, a.asked+"Cache-Control", a.Header.Get("Cache-Control"), "no-store")
	return a
}

func TestPasswords(t *testing.T) {
	const destination, password = "https://hidden.example/plans", " open & sésame+ "
	admin := start(t)
	visitor := admin.with("")
	admin.create(toJSON(api.NewLink{URL: destination, Alias: "door", Title: "hidden"}))
	admin.visit("door").leadsTo(destination) // This caches the link without a password.
	admin.unlock("door", password).is(http.StatusMethodNotAllowed)
	options := api.LinkOptions{Password: api.Some(password)}
	testkit.Equal(t, "protected", admin.edit("door", toJSON(api.LinkEdit{LinkOptions: options})).PasswordProtected, true)

	for range 2 { // The right password does not unlock the link for later visits.
		for _, typed := range []string{"door", "DOOR/", "door?" + url.Values{"password": {password}}.Encode()} {
			admin.browse(typed).hides("hidden").says(http.StatusOK, `<form method="post">`)
		}
		visitor.send(http.MethodHead, "/door", "").hides("hidden").is(http.StatusOK)
		admin.visit("door+").hides("hidden").says(http.StatusOK, `"password_protected":true`)
		admin.browse("door+").hides("hidden").says(http.StatusOK, "not shown")
		admin.unlock("door+", password).hides("hidden").is(http.StatusMethodNotAllowed)
		for _, wrong := range []string{"", strings.TrimSpace(password), strings.Repeat("x", 2000)} {
			admin.unlock("door", wrong).hides("hidden").says(http.StatusForbidden, "not the password")
		}
		opened := admin.unlock("door", password).hides("sesame")
		opened.is(http.StatusSeeOther)
		testkit.Equal(t, "Location", opened.Header.Get("Location"), destination)
	}
	for _, request := range []string{"GET /links", "GET /links/door", "GET /audit"} {
		admin.call(request, "").hides("sésame", "argon2").is(http.StatusOK)
	}
	stored := fmt.Sprint(admin.records())
	testkit.Equal(t, "only a hash is stored", strings.Contains(stored, "$argon2id$") && !strings.Contains(stored, "sésame"), true)

	// A link is reused only if it has the same password.
	testkit.Equal(t, "reused", admin.call("POST /links", toJSON(api.NewLink{Reuse: true, URL: destination, LinkOptions: options})).link(http.StatusOK).Key, "door")
	admin.create(toJSON(api.NewLink{Reuse: true, URL: destination}))
	admin.create(toJSON(api.NewLink{Reuse: true, URL: destination, LinkOptions: api.LinkOptions{Password: api.Some("other")}}))

	admin.edit("door", `{"url": "https://hidden.example/moved"}`)
	admin.unlock("door", password).is(http.StatusSeeOther)
	admin.block("hidden.example", false)
	admin.unlock("door", password).hides("hidden").gone("blocked")
	admin.edit("door", `{"url": "`+somewhere+`", "password": null}`)
	admin.visit("door").leadsTo(somewhere)

	admin.call("PATCH /links/door", `{"password": "two\nlines"}`).refused(http.StatusBadRequest, "password", "control")
	admin.call("PATCH /links/door", `{"password": "`+strings.Repeat("x", 1025)+`"}`).refused(http.StatusBadRequest, "password", "1024")
}

func TestABulkCallHashesFewPasswords(t *testing.T) {
	admin := start(t)
	// Items with a bad URL count toward the limit on passwords, but are not hashed, which keeps this test quick.
	items := append(slices.Repeat([]string{`{"url": "bad", "password": "p"}`}, api.MaxBulkPasswords-1), `{"url": "example.com", "password": "p"}`)
	results := decode[api.BulkResults](admin.call("POST /links/bulk", bulkOf(append(items, items[len(items)-1], aliased(""))...)), http.StatusOK).Results[len(items)-1:]
	testkit.Equal(t, "statuses", [3]int{results[0].Status, results[1].Status, results[2].Status}, [3]int{201, 400, 201})
}

func TestStrangersReuseNothingOfEachOthers(t *testing.T) {
	anyone := start(t, public).with("")
	for i, first := range []api.NewLink{{Title: "mine"}, {Tags: []string{"mine"}}, {Unguessable: true}, {LinkOptions: api.LinkOptions{Password: api.Some("p")}}} {
		first.URL, first.Reuse = fmt.Sprint(somewhere, i), true
		key := anyone.create(toJSON(first)).Key
		second := anyone.create(toJSON(api.NewLink{Reuse: true, URL: first.URL, Unguessable: first.Unguessable, LinkOptions: first.LinkOptions}))
		testkit.Equal(t, "a stranger got the same link", second.Key == key, false)
	}
	key := anyone.create(reusing(api.NewLink{})).Key
	admin := anyone.with(anyone.node.Token)
	anyone.send("GET", "/"+key, "", "User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0")
	testkit.Eventually(t, "the visit shows", func() bool { return *admin.get(key).Clicks == 1 })
	again := anyone.call("POST /links", reusing(api.NewLink{})).link(http.StatusOK)
	testkit.Equal(t, "a bare link", again.Key, key)
	testkit.Equal(t, "the clicks that a stranger is told", *again.Clicks, 0)
}
