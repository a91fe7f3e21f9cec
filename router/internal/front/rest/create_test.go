package rest_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

const somewhere = "https://example.com/somewhere"

func aliased(alias string) string {
	return toJSON(api.NewLink{URL: somewhere, Alias: alias})
}

func TestCreateDrawsAKey(t *testing.T) {
	admin := start(t)
	before := admin.node.Now().Truncate(time.Microsecond)
	made := admin.create(`{"long_url": "` + somewhere + `"}`)

	testkit.Equal(t, made.Key+" is a prefix and six characters", regexp.MustCompile(`^a[0-9A-Za-z]{6}$`).MatchString(made.Key), true)
	testkit.Equal(t, "created_at is now", !made.CreatedAt.Before(before) && !made.CreatedAt.After(admin.node.Now()), true)
	testkit.Equal(t, "the link", toJSON(made), toJSON(api.Link{
		Key: made.Key, ShortURL: admin.node.URL + "/" + made.Key, LongURL: somewhere, State: "active", Tags: []string{},
		Owner: admin.me().ID, UpdatedBy: admin.me().ID, CreatedAt: made.CreatedAt, UpdatedAt: made.CreatedAt, Revision: 1,
		OwnerName: "admin", UpdatedByName: "admin", Clicks: new(int64), Analytics: "full",
	}))
	testkit.Equal(t, "the link when read", toJSON(admin.get(made.Key)), toJSON(made))
	admin.visit(made.Key).leadsTo(somewhere)
	testkit.Equal(t, "a second create has its own key", admin.create(aliased("")).Key != made.Key, true)
}

func TestCreateTidiesTitleAndTags(t *testing.T) {
	admin := start(t)
	made := admin.get(admin.create(`{"url": "example.com", "title": " Q&A <1> ", "tags": ["News", " news", "", "été"]}`).Key)
	testkit.Equal(t, "title", made.Title, "Q&A <1>")
	sameList(t, "tags", made.Tags, "News", "été")
}

func TestCreateReadsBodiesAsClientsWriteThem(t *testing.T) {
	admin := start(t)
	for body, key := range map[string]string{
		`{"long_url": "example.com", "custom_alias": "one"}`:                                         "one",
		`{"url": "example.com", "alias": "two"}`:                                                     "two",
		`{"url": "example.com", "long_url": "example.com", "alias": "two2", "custom_alias": "two2"}`: "two2",
		`{"url": "example.com", "custom_alias": " ", "alias": "three"}`:                              "three",
		`{"url": "example.com", "custom_alias": "four", "alias": " "}`:                               "four",
		`{"url": "example.com", "alias": "five", "title": null, "tags": null, "expires_at": ""}`:     "five",
		`{"url": "example.com", "alias": "\ud83d\ude80", "title": "\\ud83d \ufffd"}`:                 "🚀",
		byteOrderMark + ` {"url": "example.com", "alias": "six"}` + "\r\n":                           "six",
	} {
		testkit.Equal(t, "key from "+body, admin.create(body, "Content-Type", "application/x-www-form-urlencoded").Key, key)
	}
}

func TestDestinationsAreKeptByteForByte(t *testing.T) {
	admin := start(t)
	for _, destination := range []string{
		"https://example.org/two%20words/%2525",
		"https://example.org/a%2fb%2Fc?sig=x%2by%2F",
		"https://example.org/find?for=green+tea",
		"https://example.org/rows?where[id]=7&pick[]=a|b",
		"https://Example.ORG?From=NewsLetter",
		"HTTP://example.org:80/a/../B//c.HTML",
		"https://example.org/?bare&empty=&twice=1&twice=2#part",
		"https://example.org/?",
		"https://example.org/" + strings.Repeat("x", 16384-len("https://example.org/")),
	} {
		made := admin.create(toJSON(api.NewLink{LongURL: destination}))
		testkit.Equal(t, "long_url", admin.get(made.Key).LongURL, destination)
		admin.visit(made.Key).leadsTo(destination)
	}
}

func TestDestinationsChangeOnlyWhereTheyMust(t *testing.T) {
	admin := start(t)
	for _, c := range []struct{ typed, stored, location string }{
		{" \thttps://example.org/a\r\n", "https://example.org/a", "https://example.org/a"},
		{"example.org/plans", "https://example.org/plans", "https://example.org/plans"},
		{"https://münchen.example/é b", "https://münchen.example/é b", "https://xn--mnchen-3ya.example/%C3%A9%20b"},
	} {
		made := admin.create(toJSON(api.NewLink{LongURL: c.typed}))
		testkit.Equal(t, "long_url", made.LongURL, c.stored)
		admin.visit(made.Key).leadsTo(c.location)
	}
}

func TestAliasesAreKeptAsTyped(t *testing.T) {
	admin := start(t)
	for typed, key := range map[string]string{
		"Grand0PENING": "Grand0PENING", "🌮": "🌮", "cre\u0300me": "crème", "скидка": "скидка", "talks/autumn": "talks/autumn",
		"/sale": "sale", "c++@v1.2~_": "c++@v1.2~_", "apis": "apis", strings.Repeat("k", 200): strings.Repeat("k", 200),
	} {
		testkit.Equal(t, "key", admin.create(aliased(typed)).Key, key)
		testkit.Equal(t, "key when read as typed", admin.get(typed).Key, key)
		admin.visit(key).leadsTo(somewhere)
		admin.delete(key)
		admin.visit(key).gone("deleted")
	}
}

func TestSlashInAKeyIsSentEscapedOrAsBang(t *testing.T) {
	admin := start(t)
	for i, slash := range []string{"%2F", "%2f", "!", "%21"} {
		// The last segment is also the name of a route.
		key := admin.create(aliased(fmt.Sprintf("docs/%d/erase", i))).Key
		path := "/links/" + strings.ReplaceAll(key, "/", slash)
		testkit.Equal(t, "key read", admin.call("GET "+path, "").link(http.StatusOK).Key, key)
		testkit.Equal(t, "key edited", admin.call("PATCH "+path, `{"title": "t"}`).link(http.StatusOK).Key, key)
		admin.call("DELETE "+path, "").is(http.StatusNoContent)
		testkit.Equal(t, "revision restored", admin.call("POST "+path+"/restore", "").link(http.StatusOK).Revision, 4)
		admin.call("POST "+path+"/erase", "").is(http.StatusNoContent)
		admin.call("GET "+path, "").gone("erased")
	}
}

func TestLowerCaseAliasOwnsEveryCase(t *testing.T) {
	admin := start(t)
	admin.visit("Guide").is(http.StatusNotFound)
	admin.create(aliased("guide"))
	for _, typed := range []string{"Guide", "guide/", "GUIDE)."} {
		admin.visit(typed).leadsTo(somewhere)
	}
	admin.newUser("ann", "author").call("POST /links", aliased("GUIDE")).refused(http.StatusConflict, "alias", "is taken")
	admin.call("GET /links/Guide", "").refused(http.StatusNotFound, "", "no link")
}

func TestParallelCreatesGetTheirOwnKeys(t *testing.T) {
	admin := start(t)
	destination := func(i int) string { return fmt.Sprint(somewhere, i) }
	made := together(100, func(i int) api.Link { return admin.create(toJSON(api.NewLink{URL: destination(i)})) })
	for i, link := range made {
		admin.visit(link.Key).leadsTo(destination(i))
	}
	testkit.Equal(t, "links", len(admin.keys("")), len(made))
}

func TestParallelCreatesOfOneAliasHaveOneWinner(t *testing.T) {
	admin := start(t)
	answers := together(16, func(i int) answer {
		return admin.call("POST /links", toJSON(api.NewLink{URL: fmt.Sprint(somewhere, i), Alias: "prize"}))
	})
	testkit.Equal(t, "losers", countStatus(answers, http.StatusConflict), len(answers)-1)
	for i, a := range answers {
		if a.Status != http.StatusConflict {
			a.is(http.StatusCreated)
			admin.visit("prize").leadsTo(fmt.Sprint(somewhere, i))
		}
	}
}

func TestHotLinkRedirectsEveryVisitor(t *testing.T) {
	admin := start(t)
	admin.create(aliased("busy"))
	together(50, func(int) bool {
		for range 100 {
			admin.visit("busy").leadsTo(somewhere)
		}
		return true
	})
}

func TestShortURLBeginsWithTheBaseURL(t *testing.T) {
	admin := start(t, func(config *router.Config) { config.BaseURL = "https://sho.example/go/" })
	testkit.Equal(t, "short_url", admin.create(aliased("x")).ShortURL, "https://sho.example/go/x")
	admin.create(`{"url": "https://sho.example/gone"}`)
	for _, loop := range []string{"https://sho.example/go/x", "http://SHO.example./go/x"} {
		admin.call("POST /links", toJSON(api.NewLink{URL: loop})).refused(http.StatusBadRequest, "url", "this shortener")
	}
}

func TestExpiryEndsACachedLink(t *testing.T) {
	admin := start(t)
	for typed, utc := range map[string]string{
		"2091-03-04T10:00:00+05:30": "2091-03-04T04:30:00Z",
		"2091-03-04":                "2091-03-04T23:59:59Z",
	} {
		expiry, err := time.Parse(time.RFC3339, utc)
		testkit.Must(t, err)
		admin.node.SetClock(expiry.Add(-time.Minute))
		made := admin.create(toJSON(api.NewLink{URL: somewhere, ExpiresAt: typed}))
		testkit.Equal(t, "expires_at", toJSON(made.ExpiresAt), toJSON(utc))
		admin.visit(made.Key).leadsTo(somewhere)

		admin.node.SetClock(expiry.Add(time.Millisecond))
		admin.visit(made.Key).gone("expired")
		testkit.Equal(t, "expired", admin.get(made.Key).Expired, true)
		admin.call("POST /links", aliased(made.Key)).refused(http.StatusConflict, "alias", "taken")
		testkit.Equal(t, "expired after another field's edit", admin.edit(made.Key, `{"title": "over"}`).Expired, true)

		admin.edit(made.Key, `{"expires_at": null}`)
		admin.visit(made.Key).leadsTo(somewhere)
	}
}
