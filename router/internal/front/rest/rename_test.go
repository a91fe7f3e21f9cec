package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

func (c caller) tagged(alias string, tags ...string) {
	c.t.Helper()
	c.create(toJSON(api.NewLink{URL: somewhere, Alias: alias, Tags: tags}))
}

// rename runs all steps of a rename, and returns how many links it changed.
func (c caller) rename(query, to string, tags ...string) (changed int) {
	c.t.Helper()
	request := api.TagRename{Tags: tags, To: to}
	for {
		progress := decode[api.Progress](c.call("POST /tags/rename?"+query, toJSON(request)), http.StatusOK)
		changed += progress.Changed
		if progress.NextCursor == nil {
			return changed
		}
		request.Cursor = *progress.NextCursor
	}
}

func TestRenameAndMergeTags(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.tagged("one", "first", "Spring", "last")
	admin.tagged("both", "promo", "x", "spring")
	admin.tagged("gone", "spring")
	admin.tagged("other", "springs")
	admin.delete("gone")

	testkit.Equal(t, "links changed", admin.rename("", " promo ", "SPRING"), 3)
	sameList(t, "tags in their places", admin.get("one").Tags, "first", "promo", "last")
	sameList(t, "merged tags", admin.get("both").Tags, "promo", "x")
	sameList(t, "tags after a restore", admin.call("POST /links/gone/restore", "").link(http.StatusOK).Tags, "promo")
	sameList(t, "links with the old tag", admin.keys("tag=spring"))
	sameList(t, "the audit log", admin.events("subject=one"), "admin create link one", "admin edit link one tags")
	testkit.Equal(t, "links changed by the same rename", admin.rename("", "promo", "spring"), 0)

	testkit.Equal(t, "links whose spelling changed", admin.rename("", "Promo", "promo"), 3)
	sameList(t, "respelled tags", admin.get("both").Tags, "Promo", "x")

	testkit.Equal(t, "links changed by a merge", admin.rename("", "all", "last", "first", "springs", "unused"), 2)
	sameList(t, "tags after a merge", admin.get("one").Tags, "all", "Promo")
	sameList(t, "links with the merged tag", admin.keys("tag=all"), "other", "one")
}

func TestRenameChangesOnlyWhatTheCallerMayEdit(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	ann := admin.newUser("ann", "author")
	eve := admin.newUser("eve", "editor")
	admin.call("PATCH /users/eve", `{"domains": ["`+shop+`"]}`).is(http.StatusOK)
	ann.tagged("hers", "old")
	for _, domain := range []string{"default", brand, shop} {
		admin.call("PATCH /links/sale?domain="+domain, `{"tags": ["old"]}`).is(http.StatusOK)
	}
	testkit.Equal(t, "links changed by an author", ann.rename("", "anns", "old"), 1)
	testkit.Equal(t, "links changed by an editor of one domain", eve.rename("", "eves", "old"), 1)
	eve.call("POST /tags/rename?domain="+brand, `{"tags": ["old"], "to": "x"}`).refused(http.StatusForbidden, "domain", "one of yours")
	testkit.Equal(t, "links changed on one domain", admin.rename("domain="+brand, "branded", "old"), 1)
	var tags []string
	for _, one := range admin.export("") {
		tags = append(tags, fmt.Sprint(one.Domain, "/", one.Key, one.Tags))
	}
	sameSet(t, "tags", tags, []string{"/hers[anns]", "/sale[old]", brand + "/sale[branded]", shop + "/sale[eves]"})
}

func TestRenameGoesInStepsThatFitNoOtherRename(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	const links = 600
	many := slices.Repeat([]api.NewLink{{URL: somewhere, Tags: []string{"old"}}}, links)
	admin.call("POST /links/bulk", toJSON(api.BulkCreate[api.NewLink]{Links: many})).is(http.StatusOK)
	first := decode[api.Progress](admin.call("POST /tags/rename", `{"tags": ["old"], "to": "new"}`), http.StatusOK)
	for _, other := range []struct{ query, tag, to string }{{"", "older", "new"}, {"", "old", "newer"}, {"domain=" + brand, "old", "new"}} {
		body := toJSON(api.TagRename{Tags: []string{other.tag}, To: other.to, Cursor: *first.NextCursor})
		admin.call("POST /tags/rename?"+other.query, body).refused(http.StatusBadRequest, "cursor", "begin again")
	}
	testkit.Equal(t, "links changed in all", first.Changed+admin.rename("", "new", "old"), links)
	testkit.Equal(t, "links with the new tag", len(admin.keys("tag=new&limit=1000")), links)
}

func TestBadRenames(t *testing.T) {
	t.Parallel()
	admin := start(t)
	var tooMany []string
	for i := range link.MaxTags + 1 {
		tooMany = append(tooMany, fmt.Sprint(i))
	}
	for _, c := range []struct {
		request      api.TagRename
		field, cause string
	}{
		{api.TagRename{To: "new"}, "tags", "at least one"},
		{api.TagRename{Tags: []string{" "}, To: "new"}, "tags", "at least one"},
		{api.TagRename{Tags: tooMany, To: "new"}, "tags", "more than 64"},
		{api.TagRename{Tags: []string{"old"}, To: " \u200b"}, "to", "blank"},
		{api.TagRename{Tags: []string{"old"}, To: "a\nb"}, "to", "control character"},
		{api.TagRename{Tags: []string{"old"}, To: strings.Repeat("x", link.MaxTagBytes+1)}, "to", "the limit is 255"},
	} {
		admin.call("POST /tags/rename", toJSON(c.request)).refused(http.StatusBadRequest, c.field, c.cause)
	}
}
