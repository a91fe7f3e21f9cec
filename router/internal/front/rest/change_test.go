package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
)

const fullLink = `{"url": "` + somewhere + `", "alias": "doc", "title": "Title", "tags": ["tag"], "expires_at": "2091-01-01"}`

func TestEditChangesOnlyWhatItNames(t *testing.T) {
	admin := start(t)
	editor := admin.newUser("eve", "editor")
	want := admin.create(fullLink)
	admin.visit("doc").leadsTo(somewhere)
	for _, step := range []struct {
		body  string
		apply func()
	}{
		{`{"long_url": "example.org/1"}`, func() { want.LongURL = "https://example.org/1" }},
		{`{"url": "example.org/2"}`, func() { want.LongURL = "https://example.org/2" }},
		{`{"title": "Other"}`, func() { want.Title = "Other" }},
		{`{"tags": ["x", "y"]}`, func() { want.Tags = []string{"x", "y"} }},
		{`{"title": null}`, func() { want.Title = "" }},
		{`{"tags": null}`, func() { want.Tags = []string{} }},
		{`{"expires_at": null}`, func() { want.ExpiresAt = nil }},
	} {
		got := editor.edit("doc", step.body)
		testkit.Equal(t, "updated_at has moved on", got.UpdatedAt.After(want.UpdatedAt), true)
		step.apply()
		want.Revision, want.UpdatedAt, want.UpdatedBy = want.Revision+1, got.UpdatedAt, editor.me().ID
		want.UpdatedByName = "eve"
		testkit.Equal(t, "the link after "+step.body, toJSON(got), toJSON(want))
		testkit.Equal(t, "the link when read", toJSON(admin.get("doc")), toJSON(want))
		admin.visit("doc").leadsTo(want.LongURL)
	}
}

func TestEditThatChangesNothingKeepsTheRevision(t *testing.T) {
	admin := start(t)
	admin.create(fullLink)
	for _, body := range []string{`{}`, `{"disabled": false}`, strings.Replace(fullLink, `"alias": "doc",`, "", 1)} {
		testkit.Equal(t, "revision after "+body, admin.edit("doc", body).Revision, 1)
	}
}

func TestIfMatchGuardsEveryChange(t *testing.T) {
	admin := start(t)
	admin.create(fullLink)
	admin.edit("doc", `{"title": "2"}`)
	for i, change := range []struct {
		request, body string
		status        int
	}{
		{"PATCH /links/doc", `{"title": "3"}`, http.StatusOK},
		{"DELETE /links/doc", "", http.StatusNoContent},
		{"POST /links/doc/restore", "", http.StatusOK},
		{"POST /links/doc/erase", "", http.StatusNoContent},
	} {
		revision := 2 + i
		admin.call(change.request, change.body, "If-Match", `"1"`).refused(http.StatusPreconditionFailed, "If-Match", fmt.Sprint("at revision ", revision))
		// A script sends the empty values when its variable is not set.
		for _, bad := range []string{"latest", `"0"`, `"1", "2"`, `""`, `W/""`, ""} {
			admin.call(change.request, change.body, "If-Match", bad).refused(http.StatusBadRequest, "If-Match", "one revision")
		}
		admin.call(change.request, change.body, "If-Match", fmt.Sprintf(`"%d"`, revision)).is(change.status)
	}
}

func TestIfMatchTakesEachSpelling(t *testing.T) {
	admin := start(t)
	admin.create(fullLink)
	for i, tag := range []string{`"1"`, `W/"2"`, "3", "*"} {
		testkit.Equal(t, "revision", admin.edit("doc", toJSON(api.LinkEdit{Title: api.Some(tag)}), "If-Match", tag).Revision, uint64(i+2))
	}
}

func TestParallelEditsLoseNothing(t *testing.T) {
	admin := start(t)
	admin.create(aliased("doc"))
	for round := range 10 {
		text, year := fmt.Sprint("example.org/", round), 2080+round
		edits := []api.LinkEdit{
			{URL: api.Some(text)}, {Title: api.Some(text)}, {Tags: api.Some([]string{text})}, {ExpiresAt: api.Some(fmt.Sprint(year, "-01-01"))},
		}
		together(len(edits), func(i int) api.Link { return admin.edit("doc", toJSON(edits[i])) })
		got := admin.get("doc")
		if got.LongURL != "https://"+text || got.Title != text || strings.Join(got.Tags, "") != text || got.ExpiresAt == nil || got.ExpiresAt.Year() != year {
			t.Fatalf("round %d lost an edit: %s", round, toJSON(got))
		}
		testkit.Equal(t, "revision", got.Revision, uint64(1+len(edits)*(round+1)))
	}
}

func TestParallelEditsOfOneRevisionHaveOneWinner(t *testing.T) {
	admin := start(t)
	admin.create(aliased("doc"))
	answers := together(12, func(i int) answer {
		return admin.call("PATCH /links/doc", fmt.Sprintf(`{"title": "%d"}`, i), "If-Match", `"1"`)
	})
	testkit.Equal(t, "losers", countStatus(answers, http.StatusPreconditionFailed), len(answers)-1)
	for _, a := range answers {
		if a.Status != http.StatusPreconditionFailed {
			testkit.Equal(t, "the stored link", toJSON(admin.get("doc")), toJSON(a.link(http.StatusOK)))
		}
	}
}

func TestDisableAndEnable(t *testing.T) {
	admin := start(t)
	admin.create(fullLink)
	admin.visit("doc").leadsTo(somewhere)
	testkit.Equal(t, "state", admin.edit("doc", `{"disabled": true}`).State, "disabled")
	admin.visit("doc").gone("disabled")
	testkit.Equal(t, "state after another edit", admin.edit("doc", `{"title": "t"}`).State, "disabled")
	testkit.Equal(t, "state", admin.edit("doc", `{"disabled": false}`).State, "active")
	admin.visit("doc").leadsTo(somewhere)
}

func TestDeleteAndRestore(t *testing.T) {
	admin := start(t)
	want := admin.create(fullLink)
	admin.visit("doc").leadsTo(somewhere)
	admin.delete("doc")
	admin.visit("doc").gone("deleted")
	admin.delete("doc")
	testkit.Equal(t, "state", admin.get("doc").State, "deleted")
	admin.call("PATCH /links/doc", `{"disabled": false}`).refused(http.StatusConflict, "", "restore it first")
	admin.call("POST /links", aliased("doc")).refused(http.StatusConflict, "alias", "never given out twice")

	for range 2 {
		got := admin.call("POST /links/doc/restore", "").link(http.StatusOK)
		want.Revision, want.UpdatedAt = 3, got.UpdatedAt
		testkit.Equal(t, "the restored link", toJSON(got), toJSON(want))
	}
	admin.visit("doc").leadsTo(somewhere)

	admin.edit("doc", `{"disabled": true}`)
	admin.delete("doc")
	testkit.Equal(t, "restored state", admin.call("POST /links/doc/restore", "").link(http.StatusOK).State, "disabled")
}

func TestEraseLeavesOnlyTheRevision(t *testing.T) {
	admin := start(t)
	admin.create(fullLink)
	admin.visit("doc").leadsTo(somewhere)
	for range 2 {
		admin.call("POST /links/doc/erase", "").is(http.StatusNoContent)
	}
	admin.delete("doc")

	file, err := os.ReadFile(filepath.Join(admin.dir, ring.Path("doc")))
	testkit.Must(t, err)
	lines := strings.Split(strings.TrimSuffix(string(file), "\n"), "\n")
	sameList(t, "the lines before the checksum", lines[:len(lines)-1], "", `{"rev":2,"state":"erased"}`)

	admin.visit("doc").gone("deleted")
	admin.call("GET /links/doc", "").gone("erased")
	admin.call("PATCH /links/doc", `{"url": "example.org"}`).gone("erased")
	admin.call("POST /links/doc/restore", "").gone("erased")
	for _, body := range []string{fullLink, aliased("DOC"), reusing(api.NewLink{Alias: "doc"})} {
		admin.call("POST /links", body).is(http.StatusConflict)
	}
	sameList(t, "links", append(admin.keys(""), admin.keys("state=deleted")...))
}

func TestAbsentAndSystemKeysAreNotFound(t *testing.T) {
	admin := start(t)
	for _, key := range []string{"nothing", "=catalog", "%3Dcatalog", "..%2FFORMAT", "%00", "%ff", strings.Repeat("k", 300)} {
		for _, request := range []string{"GET /links/%s", "PATCH /links/%s", "DELETE /links/%s", "POST /links/%s/restore", "POST /links/%s/erase"} {
			admin.call(fmt.Sprintf(request, key), "{}").is(http.StatusNotFound)
		}
	}
}
