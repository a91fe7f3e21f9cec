package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// history reads every page of the history of the link "k", and returns the revisions and the number of pages.
func (c caller) history(query string) (revisions []api.Revision, pages int) {
	c.t.Helper()
	for cursor := new(""); cursor != nil; pages++ {
		path := "GET /links/k/history?" + query + strings.TrimSuffix("&cursor="+*cursor, "&cursor=")
		page := decode[api.History](c.call(path, ""), http.StatusOK)
		revisions = append(revisions, page.Items...)
		cursor = page.NextCursor
	}
	return revisions, pages
}

// revisionsOfK returns a line for each revision of the link k, newest first. It leaves out the ids of owners.
func (c caller) revisionsOfK() (lines []string) {
	c.t.Helper()
	revisions, _ := c.history("")
	for _, r := range revisions {
		delete(r.Before, "owner")
		delete(r.After, "owner")
		line := fmt.Sprint(r.Revision, " ", r.Describe(), " ", r.UserName, " ", toJSON(r.Before), " ", toJSON(r.After))
		lines = append(lines, strings.ReplaceAll(line, `"`, ""))
	}
	return lines
}

func (c caller) revert(key string, revision int, headers ...string) answer {
	c.t.Helper()
	return c.call("POST /links/"+key+"/revert", fmt.Sprintf(`{"revision": %d}`, revision), headers...)
}

func TestHistoryHasEveryKindOfChangeAndNoHash(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann := admin.newUser("ann", "author")
	made := ann.create(`{"url": "https://example.com/1", "alias": "k", "title": "One", "max_clicks": 5}`)
	ann.click("k", 1)
	admin.edit("k", `{"url": "https://example.com/2", "title": null, "password": "first"}`)
	ann.edit("k", `{"password": "second"}`)
	ann.call("POST /links/bulk-edit", `{"keys": ["k"], "add_tags": ["red"]}`).is(http.StatusOK)
	admin.inSteps("POST /takedowns", api.Takedown{Owner: "ann"})
	admin.imports(api.ImportMode{Update: true}, "updated", api.LinkData{Key: "k", LongURL: "https://example.com/3"})
	ann.delete("k")
	sameList(t, "the history", ann.revisionsOfK(),
		"7 delete ann {state:disabled} {state:deleted}",
		"6 edit admin {long_url:https://example.com/2} {long_url:https://example.com/3}",
		"5 disable admin {state:active,taken_down:false} {state:disabled,taken_down:true}",
		"4 edit ann {tags:[]} {tags:[red]}",
		"3 edit ann {password_protected:true} {password_changed:true,password_protected:true}",
		"2 edit admin {long_url:https://example.com/1,password_protected:false,title:One} "+
			"{long_url:https://example.com/2,password_protected:true,title:}",
		"1 create ann {} {long_url:https://example.com/1,max_clicks:5,owner_name:ann,state:active,title:One}",
	)
	revisions, pages := ann.history("limit=2")
	testkit.Equal(t, "revisions and pages", fmt.Sprint(len(revisions), pages), "7 4")
	testkit.Equal(t, "the first revision's time", revisions[6].Time, made.CreatedAt)
	testkit.Equal(t, "the first revision's user", revisions[6].UserID, made.Owner)
	stored, err := wire.Get(t.Context(), admin.root, "k")
	testkit.Must(t, err)
	ann.call("GET /links/k/history", "").hides(stored.Options.Password[len(stored.Options.Password)-16:], "argon")
	ann.call("GET /links/k/history?cursor=8", "").refused(http.StatusBadRequest, "cursor", "begin again")
	ann.call("GET /links/other/history", "").is(http.StatusNotFound)

	ann.call("POST /links/k/erase", "").is(http.StatusNoContent)
	ann.call("GET /links/k/history", "").refused(http.StatusGone, "", "erased")
}

func TestHistoryGoesByTheRightsToItsLink(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann, bob, viewer := admin.newUser("ann", "author"), admin.newUser("bob", "author"), admin.newUser("viv", "viewer")
	hidden := decode[api.Team](admin.call("POST /teams", `{"name": "Skunkworks"}`), http.StatusCreated)
	admin.call("POST /teams", `{"name": "Sales"}`).is(http.StatusCreated)
	admin.call("PUT /teams/Sales/members/ann", `{"role": "member"}`).is(http.StatusOK)
	admin.create(`{"url": "https://example.com/1", "alias": "k", "team": "Skunkworks"}`)
	admin.edit("k", `{"url": "https://example.com/2", "team": "Sales", "owner": "viv"}`)

	testkit.Equal(t, "the move", ann.revisionsOfK()[0], "2 edit admin "+
		"{long_url:https://example.com/1,owner_name:admin,team:(another team)} {long_url:https://example.com/2,owner_name:viv,team:Sales}")
	ann.call("GET /links/k/history", "").hides("Skunkworks", hidden.ID)
	testkit.Equal(t, "revisions that a viewer sees", len(viewer.revisionsOfK()), 2)
	viewer.revert("k", 1).is(http.StatusForbidden)
	refusal := bob.call("GET /links/k", "")
	testkit.Equal(t, "an outsider's history", bob.call("GET /links/k/history", "").Body, refusal.Body)
	bob.revert("k", 1).is(refusal.Status)
	bob.revert("k", 99).is(refusal.Status)

	reverted := ann.revert("k", 1).link(http.StatusOK)
	testkit.Equal(t, "after a revert", reverted.LongURL+" "+reverted.Team+" "+reverted.OwnerName, "https://example.com/1 Sales viv")
}

func TestHistoryIsBoundedAndPagesLargeRevisions(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("k"))
	record, err := wire.Get(t.Context(), admin.root, "k")
	testkit.Must(t, err)
	var writes []wire.Write
	for i := range 119 {
		record.Revision++
		record.URL = somewhere + strings.Repeat("x", 15_000)
		record.Title = fmt.Sprint(i + 2)
		writes = append(writes, wire.Write{Record: record})
	}
	testkit.Must(t, wire.PutAll(t.Context(), admin.root, writes)[118].Err)
	revisions, pages := admin.history("")
	testkit.Equal(t, "revisions and pages", fmt.Sprint(len(revisions), pages), "100 2")
	for i, revision := range revisions[:99] {
		testkit.Equal(t, "a revision", fmt.Sprint(revision.Revision, string(revision.Before["title"])), fmt.Sprintf(`%d"%d"`, 120-i, 119-i))
	}
	testkit.Equal(t, "the oldest", fmt.Sprint(revisions[99].Revision, revisions[99].Action, len(revisions[99].Before)), "21unknown0")
	admin.revert("k", 20).refused(http.StatusBadRequest, "revision", "last 100")
	testkit.Equal(t, "the title of the oldest", admin.revert("k", 21).link(http.StatusOK).Title, "21")
}

// The rows are missing for a link that was edited under format 1, or while a backup was being taken.
func TestHistoryWithMissingRevisions(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("k"))
	for _, title := range []string{"2", "3", "4", "5"} {
		admin.edit("k", `{"title": "`+title+`"}`)
	}
	removals := []table.Row{{Key: table.HistoryKey("k", 1)}, {Key: table.HistoryKey("k", 3)}}
	testkit.Must(t, admin.root.ChangeRows(t.Context(), wire.RowChange{Change: table.Change{Write: removals}}))
	sameList(t, "the history", admin.revisionsOfK(),
		"5 edit admin {title:4} {title:5}",
		"4 oldest kept admin {} {long_url:https://example.com/somewhere,owner_name:admin,state:active,title:4}",
		"2 oldest kept admin {} {long_url:https://example.com/somewhere,owner_name:admin,state:active,title:2}",
	)
	admin.revert("k", 3).refused(http.StatusBadRequest, "revision", "not in the link's history")
	admin.revert("k", 1).refused(http.StatusBadRequest, "revision", "not in the link's history")
	testkit.Equal(t, "the title", admin.revert("k", 2).link(http.StatusOK).Title, "2")
}

func TestRevertBringsEverythingBackAsANewRevision(t *testing.T) {
	t.Parallel()
	admin := start(t)
	first := admin.create(`{"url": "https://example.com/1", "alias": "k", "title": "One", "tags": ["a"], "notes": "n", "password": "first",
		"expires_at": "2999-01-01", "starts_at": "2001-01-01", "utm": {"source": "s"}, "analytics": "counts", "forward_query": true,
		"rules": [{"device": "ios", "url": "https://example.com/ios"}]}`)
	admin.edit("k", `{"url": "https://example.com/2", "title": "", "tags": [], "notes": "", "password": "second", "expires_at": null,
		"starts_at": null, "utm": null, "analytics": null, "forward_query": false, "rules": null, "forward_path": true, "disabled": true}`)
	admin.revert("k", 1, "If-Match", `"1"`).refused(http.StatusPreconditionFailed, "If-Match", "revision 2")
	reverted := admin.revert("k", 1, "If-Match", `"2"`).link(http.StatusOK)
	first.Revision = 3
	first.UpdatedAt = reverted.UpdatedAt
	testkit.Equal(t, "the reverted link", toJSON(reverted), toJSON(first))
	admin.unlock("k", "first").is(http.StatusSeeOther)

	testkit.Equal(t, "the revision after a repeat", admin.revert("k", 1).link(http.StatusOK).Revision, 3)
	testkit.Equal(t, "the revision after a revert to the present", admin.revert("k", 3).link(http.StatusOK).Revision, 3)
	admin.edit("k", `{"title": "Four"}`)
	testkit.Equal(t, "the state after a revert is reverted", admin.revert("k", 2).link(http.StatusOK).State, "disabled")
	var actions, logged []string
	revisions, _ := admin.history("")
	for _, revision := range revisions {
		actions = append(actions, revision.Describe())
	}
	for _, entry := range admin.audit("kind=link") {
		logged = append(logged, entry.Action)
	}
	sameList(t, "actions", actions, "revert to 2", "edit", "revert to 1", "disable", "create")
	sameList(t, "the audit log", logged, "create", "disable", "revert", "edit", "revert")

	admin.revert("k", 6).refused(http.StatusBadRequest, "revision", "is at revision 5")
	admin.call("POST /links/k/revert", `{}`).refused(http.StatusBadRequest, "revision", "must be a number")
	admin.revert("k", -1).refused(http.StatusBadRequest, "revision", "must be a number")
	admin.call("POST /links/k/revert", `{"revision": "1"}`).refused(http.StatusBadRequest, "revision", "a whole number")
	admin.delete("k")
	admin.revert("k", 1).refused(http.StatusConflict, "", "restore it first")
}

func TestRevertGoesByTodaysRules(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann := admin.newUser("ann", "author")
	soon := admin.node.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	const plain = `{"url": "https://example.com/", "rules": null, "expired_url": null, "expires_at": null, "forward_path": false}`
	for key, fields := range map[string]string{
		"main":     `"url": "https://bad.example/"`,
		"rule":     `"url": "example.com", "rules": [{"device": "ios", "url": "https://bad.example/"}]`,
		"fallback": `"url": "example.com", "expired_url": "https://bad.example/"`,
		"loop":     `"url": "https://go.example/x"`,
		"expiry":   `"url": "example.com", "expires_at": "` + soon + `"`,
		"Docs":     `"url": "example.com", "forward_path": true`,
		"down":     `"url": "https://example.org/"`,
	} {
		ann.create(`{"alias": "` + key + `", ` + fields + `}`)
		ann.edit(key, plain)
	}
	admin.block("bad.example", false)
	admin.call("POST /domains", `{"host": "go.example"}`).is(http.StatusCreated)
	admin.create(aliased("docs/install"))
	admin.edit("down", `{"disabled": true}`)
	admin.node.SetClock(time.Now().Add(2 * time.Hour))

	ann.revert("main", 1).refused(http.StatusBadRequest, "revision", "long_url")
	ann.revert("rule", 1).refused(http.StatusBadRequest, "revision", "rules")
	ann.revert("fallback", 1).refused(http.StatusBadRequest, "revision", "expired_url")
	ann.revert("loop", 1).refused(http.StatusBadRequest, "revision", "points at this shortener")
	ann.revert("expiry", 1).refused(http.StatusBadRequest, "revision", "expires_at "+soon+" has passed")
	ann.revert("Docs", 1).refused(http.StatusConflict, "forward_path", "would take visits")
	ann.revert("down", 1).refused(http.StatusForbidden, "revision", "only an admin")
	testkit.Equal(t, "taken down after an admin's revert", admin.revert("down", 1).link(http.StatusOK).TakenDown, false)
	testkit.Equal(t, "taken down after its owner goes back to the takedown", ann.revert("down", 3).link(http.StatusOK).TakenDown, false)
	ann.edit("down", `{"disabled": false}`)
	testkit.Equal(t, "taken down after an admin goes back to a disable", admin.revert("down", 5).link(http.StatusOK).TakenDown, false)
}

func TestRevertGivesNoSpentClickBack(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(`{"url": "https://example.com/", "alias": "k", "max_clicks": 3}`)
	admin.edit("k", `{"title": "Two"}`)
	admin.click("k", 2)
	testkit.Equal(t, "clicks left", *admin.revert("k", 1).link(http.StatusOK).ClicksLeft, 1)
	admin.edit("k", `{"max_clicks": null}`)
	testkit.Equal(t, "clicks left once the limit is back", *admin.revert("k", 1).link(http.StatusOK).ClicksLeft, 1)
}
