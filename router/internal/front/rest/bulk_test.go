package rest_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

func bulkOf(items ...string) string {
	return `{"links": [` + strings.Join(items, ",") + `]}`
}

func numberedLinks(count int) (links []api.NewLink) {
	for i := range count {
		links = append(links, api.NewLink{URL: fmt.Sprint(somewhere, "/", i)})
	}
	return links
}

func numbered(count int) (items []string) {
	for _, link := range numberedLinks(count) {
		items = append(items, toJSON(link))
	}
	return items
}

// bulk makes a bulk call, and checks that its items have the wanted statuses.
func (c caller) bulk(route, body string, want []int, headers ...string) []api.BulkResult {
	c.t.Helper()
	results := decode[api.BulkResults](c.call("POST /links/"+route, body, headers...), http.StatusOK).Results
	var got []int
	for _, result := range results {
		got = append(got, result.Status)
		testkit.Equal(c.t, "a result has an error", result.Error != nil, result.Status >= http.StatusBadRequest)
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%s %.200s: statuses %v, want %v: %.600s", route, body, got, want, toJSON(results))
	}
	return results
}

func times(count, status int) []int {
	return slices.Repeat([]int{status}, count)
}

func keysOf(results []api.BulkResult) (keys []string) {
	for _, result := range results {
		if result.Link != nil {
			keys = append(keys, result.Link.Key)
		}
	}
	return keys
}

func TestBulkCallsOfAThousandKeepTheirOrder(t *testing.T) {
	t.Parallel()
	admin := start(t)
	// This call skips the check against the OpenAPI document, which is slow at this size.
	made, err := admin.node.Client.CreateLinks(t.Context(), numberedLinks(1000), "")
	testkit.Must(t, err)
	results := made.Results
	for i, result := range results {
		if result.Status != http.StatusCreated {
			t.Fatalf("link %d: %s", i, toJSON(result))
		}
		testkit.Equal(t, "URL", result.Link.LongURL, fmt.Sprint(somewhere, "/", i))
	}
	keys := keysOf(results)
	admin.visit(keys[999]).leadsTo(somewhere + "/999")
	testkit.Equal(t, "tier", admin.tier(keys[0]), "pack")

	slices.Reverse(keys)
	tagged, err := admin.node.Client.EditLinks(t.Context(), api.BulkEdit{Keys: keys, AddTags: []string{"all"}})
	testkit.Must(t, err)
	sameList(t, "tagged", keysOf(tagged.Results), keys...)
	newest := admin.page("tag=all&limit=5").Items
	for i, link := range newest {
		testkit.Equal(t, "the next newest", link.Key, keys[i])
	}
	testkit.Equal(t, "some are listed", len(newest) > 0, true)
	admin.bulk("bulk-delete", toJSON(api.BulkDelete{Keys: keys[1:]}), times(999, 204))
	sameList(t, "left", admin.keys(""), keys[0])
}

func TestBulkLimits(t *testing.T) {
	t.Parallel()
	admin := start(t)
	long := somewhere + "/" + strings.Repeat("x", 16000)
	body := bulkOf(slices.Repeat([]string{toJSON(api.NewLink{URL: long})}, 20)...)
	body += strings.Repeat(" ", api.MaxBulkBytes-len(body))

	admin.call("POST /links/bulk", body+" ").refused(http.StatusRequestEntityTooLarge, "body", "8 MiB")
	admin.call("POST /links/bulk", bulkOf(numbered(1001)...)).refused(http.StatusBadRequest, "links", "1001 items")
	admin.call("POST /links/bulk", bulkOf()).refused(http.StatusBadRequest, "links", "0 items")
	admin.call("POST /links/bulk", "["+aliased("")+"]").refused(http.StatusBadRequest, "body", "object")
	admin.call("POST /links/bulk", `{"links": {}}`).refused(http.StatusBadRequest, "links", "an array")
	admin.call("POST /links/bulk", `{"urls": []}`).refused(http.StatusBadRequest, "urls", "takes links")
	admin.call("POST /links/bulk", `{"links": [`+aliased("")+`, {`).refused(http.StatusBadRequest, "body", "not valid JSON")
	admin.call("POST /links/bulk", bulkOf(aliased("")), idempotencyKey, strings.Repeat("k", 256)).refused(http.StatusBadRequest, idempotencyKey, "255")
	sameList(t, "links", admin.keys(""))

	// This call skips the check against the OpenAPI document, which is slow at this size.
	reply := admin.node.Do(http.MethodPost, "/api/v1/links/bulk", body, "Authorization", "Bearer "+admin.token)
	keys := keysOf(decode[api.BulkResults](answer{t: t, Reply: reply}, http.StatusOK).Results)
	testkit.Equal(t, "links made", len(keys), 20)
	sameSet(t, "links", admin.keys(""), keys)
}

func TestLargeBodyIsRefusedUnread(t *testing.T) {
	admin := start(t)
	for _, c := range []struct {
		path, token   string
		bytes, status int
	}{
		{"/links/bulk", "wrong", 1 << 20, http.StatusUnauthorized},
		{"/links/bulk-edit", "", 1 << 20, http.StatusUnauthorized},
		{"/links/bulk", admin.token, 20 << 20, http.StatusRequestEntityTooLarge},
		{"/links", admin.token, 1 << 20, http.StatusRequestEntityTooLarge},
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(admin.node.URL, "http://"))
		testkit.Must(t, err)
		_, err = fmt.Fprintf(conn, "POST /api/v1%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", c.path, c.token, c.bytes)
		testkit.Must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testkit.Must(t, err)
		testkit.Equal(t, "status of "+c.path, response.StatusCode, c.status)
		testkit.Must(t, response.Body.Close())
		testkit.Must(t, conn.Close())
	}
}

// The router closes the connection when it refuses a large body, and the client must still learn the reason.
func TestClientSeesWhyALargeBodyWasRefused(t *testing.T) {
	client := api.NewClient(start(t).node.URL, "wrong")
	defer client.Close()
	links := slices.Repeat([]api.NewLink{{URL: somewhere + strings.Repeat("x", 2000)}}, 1000)
	if _, err := client.CreateLinks(t.Context(), links, ""); err == nil || !strings.HasPrefix(err.Error(), "Authorization") {
		t.Errorf("got %v, want a refusal of the token", err)
	}
}

func TestOneBadLinkStopsNoOther(t *testing.T) {
	onBothTiers(t, func(admin caller, moveToTier func()) {
		t := admin.t
		admin.create(aliased("taken"))
		moveToTier()
		var (
			items, fields []string
			want          []int
		)
		for _, c := range []struct {
			item   string
			status int
			field  string
		}{
			{`{"url": "ftp://example.com/"}`, 400, "url"},
			{`{}`, 400, "long_url"},
			{`{"url": "example.com", "colour": "red"}`, 400, "colour"},
			{`{"url": 7}`, 400, "url"},
			{`{"url": "example.com", "tags": "red"}`, 400, "tags"},
			{`"https://example.com/"`, 400, "body"},
			{`null`, 400, "body"},
			{"{\"url\": \"example.com/\xff\"}", 400, "body"},
			{`{"url": "example.com/\ud800"}`, 400, "body"},
			{aliased("taken"), 409, "alias"},
			{aliased("Taken"), 201, ""},
			{aliased("twice"), 201, ""},
			{aliased("twice"), 409, "alias"},
			{aliased("hello"), 201, ""},
			{aliased("Hello"), 201, ""},
			{aliased("World"), 201, ""},
			{aliased("world"), 201, ""},
			{`{"url": "ftp://example.com/", "alias": "freed"}`, 400, "url"},
			{aliased("Freed"), 201, ""},
		} {
			items, want, fields = append(items, c.item, aliased("")), append(want, c.status, 201), append(fields, c.field, "")
		}
		// The second call is a retry, and must be answered as the first.
		first := admin.bulk("bulk", bulkOf(items...), want, idempotencyKey, "mixed")
		again := admin.bulk("bulk", bulkOf(items...), want, idempotencyKey, "mixed")
		sameList(t, "a retry's keys", keysOf(again), keysOf(first)...)
		for i, result := range first {
			if result.Error != nil {
				testkit.Equal(t, "the field at fault in "+items[i], result.Error.Field, fields[i])
			}
		}
		sameSet(t, "links", admin.keys(""), append(keysOf(first), "taken"))
		admin.bulk("bulk", bulkOf(aliased("keyless"), aliased("keyless")), []int{201, 409})
	})
}

func TestBulkRetriesMakeNothingTwice(t *testing.T) {
	var shard forgetfulShard
	admin := start(t, func(config *router.Config) { shard.Shard, config.Nodes.Local = config.Nodes.Local, &shard })
	items := append(numbered(5), aliased(""), aliased(""), aliased("Named"))
	body, made := bulkOf(items...), times(len(items), 201)

	shard.loseNext.Store(true)
	admin.bulk("bulk", body, times(len(items), 503), idempotencyKey, "lost")
	keys := keysOf(admin.bulk("bulk", body, made, idempotencyKey, "lost"))
	sameSet(t, "links", admin.keys(""), keys)

	items[1], items[7] = aliased(""), toJSON(api.NewLink{URL: somewhere, Alias: "Named", Title: "other"})
	admin.bulk("bulk", bulkOf(items...), []int{201, 422, 201, 201, 201, 201, 201, 422}, idempotencyKey, "lost")
	sameSet(t, "links", admin.keys(""), keys)

	tries := together(6, func(int) []string {
		return keysOf(admin.bulk("bulk", bulkOf(numbered(20)...), times(20, 201), idempotencyKey, "parallel"))
	})
	for _, try := range tries {
		sameList(t, "a parallel call's keys", try, tries[0]...)
	}
	sameSet(t, "links", admin.keys(""), append(keys, tries[0]...))
}

func TestReuseWithinOneCall(t *testing.T) {
	for name, headers := range map[string][]string{"plain": nil, "repeatable": {idempotencyKey, "1"}} {
		t.Run(name, func(t *testing.T) {
			admin := start(t)
			old := admin.create(`{"url": "example.com/old"}`).Key
			body := bulkOf(
				`{"url": "example.com/old", "reuse": true}`,
				`{"url": "example.com/a", "reuse": true}`, `{"url": "example.com/a", "reuse": true}`,
				`{"url": "example.com/b", "alias": "bee", "title": "B"}`, `{"url": "example.com/b", "reuse": true}`,
				`{"url": "example.com/b", "reuse": true, "title": "Other"}`,
				`{"url": "example.com/c", "alias": "bee"}`, `{"url": "example.com/c", "reuse": true}`,
			)
			keys := keysOf(admin.bulk("bulk", body, []int{200, 201, 200, 201, 200, 201, 409, 201}, headers...))
			sameList(t, "keys", keys[:5], old, keys[1], keys[1], "bee", "bee")
			testkit.Equal(t, "links", len(admin.keys("")), 5)
			admin.call("POST /links/bulk", body, headers...).is(http.StatusOK)
			testkit.Equal(t, "links after a second call", len(admin.keys("")), 5)
		})
	}
}

func TestAliasesNamedLikeBulkRoutes(t *testing.T) {
	onBothTiers(t, func(admin caller, moveToTier func()) {
		t := admin.t
		for _, key := range []string{"bulk", "bulk-edit", "bulk-delete", "bulk-", "bulky", "bul"} {
			admin.create(aliased(key))
			moveToTier()
			testkit.Equal(t, "title", admin.edit(key, `{"title": "t"}`).Title, "t")
			admin.delete(key)
			moveToTier()
			testkit.Equal(t, "state", admin.get(key).State, "deleted")
			admin.call("POST /links/"+key+"/restore", "").link(http.StatusOK)
			admin.visit(key).leadsTo(somewhere)
			admin.call("POST /links/"+key+"/erase", "").is(http.StatusNoContent)
			moveToTier()
			admin.call("GET /links/"+key, "").gone("erased")
		}
	})
}

func TestBulkTagsAndDelete(t *testing.T) {
	onBothTiers(t, func(admin caller, moveToTier func()) {
		t := admin.t
		ann := admin.newUser("ann", "author")
		admin.create(aliased("theirs"))
		for _, key := range []string{"one", "docs/two", "deleted", "erased"} {
			ann.create(toJSON(api.NewLink{URL: somewhere, Alias: key, Tags: []string{"Old", "kept"}}))
		}
		ann.delete("deleted")
		ann.call("POST /links/erased/erase", "").is(http.StatusNoContent)
		moveToTier()
		const keys = `"keys": ["one", "absent", "docs/two", "one", "theirs", "deleted", "erased", "a b"]`
		tagged := []int{200, 404, 200, 200, 403, 409, 410, 404}

		for i, step := range []struct {
			change string
			want   []string
		}{
			{`"add_tags": ["new", "KEPT"], "remove_tags": ["old"]`, []string{"kept", "new"}},
			{`"tags": ["a", "b"], "add_tags": ["c"], "remove_tags": ["a"]`, []string{"b", "c"}},
			{`"tags": null`, nil},
		} {
			for range 2 {
				ann.bulk("bulk-edit", "{"+keys+", "+step.change+"}", tagged)
				moveToTier()
				sameList(t, "tags", ann.get("docs/two").Tags, step.want...)
				testkit.Equal(t, "revision, which a repeat leaves alone", ann.get("one").Revision, uint64(i+2))
			}
			testkit.Equal(t, "links tagged c", len(admin.keys("tag=c")), []int{0, 2, 0}[i])
		}
		sameList(t, "someone else's tags", admin.get("theirs").Tags)

		ann.visit("one").leadsTo(somewhere)
		ann.bulk("bulk-delete", "{"+keys+"}", []int{204, 404, 204, 204, 403, 204, 204, 404})
		moveToTier()
		ann.visit("one").gone("deleted")
		sameList(t, "links", admin.keys(""), "theirs")
		testkit.Equal(t, "state", ann.call("POST /links/one/restore", "").link(http.StatusOK).State, "active")
	})
}

func TestBadBulkChanges(t *testing.T) {
	admin := startUnchanging(t)
	tooMany := slices.Repeat([]string{"kept"}, 1001)
	admin.call("POST /links/bulk-delete", toJSON(api.BulkDelete{Keys: tooMany})).refused(http.StatusBadRequest, "keys", "1001 items")
	admin.call("POST /links/bulk-edit", toJSON(api.BulkEdit{Keys: tooMany, AddTags: []string{"t"}})).refused(http.StatusBadRequest, "keys", "1001 items")
	admin.call("POST /links/bulk-delete", `{}`).refused(http.StatusBadRequest, "keys", "0 items")
	admin.call("POST /links/bulk-edit", `{"keys": ["kept"]}`).refused(http.StatusBadRequest, "", "nothing to change")
	admin.call("POST /links/bulk-edit", `{"keys": ["kept"], "title": "t"}`).refused(http.StatusBadRequest, "title", "add_tags")
	admin.call("POST /links/bulk-edit", `{"keys": ["kept"], "add_tags": ["a\nb"]}`).refused(http.StatusBadRequest, "add_tags", "control")
}
