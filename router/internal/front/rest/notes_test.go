package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestNotesKeepTheirLinesWithinALimit(t *testing.T) {
	t.Parallel()
	admin := start(t)
	withNotes := func(notes string) string { return toJSON(api.NewLink{URL: somewhere, Notes: notes}) }
	longest := strings.Repeat("x", link.MaxNotesBytes)
	for _, c := range []struct{ typed, want string }{
		{" one\r\n\r\n\ttwo\rthree\n", "one\n\n\ttwo\nthree"}, {"\n", ""},
		{longest, longest}, {longest[2:] + "\r\nx", longest[2:] + "\nx"},
	} {
		testkit.Equal(t, "the notes", admin.get(admin.create(withNotes(c.typed)).Key).Notes, c.want)
	}
	admin.call("POST /links", withNotes(longest+"x")).refused(http.StatusBadRequest, "notes", "the limit is 4096")
	admin.call("POST /links", withNotes("a\n\x1b[2J")).refused(http.StatusBadRequest, "notes", "U+001B")
	bulk := decode[api.BulkResults](admin.call("POST /links/bulk", `{"links": [`+withNotes("many")+`]}`), http.StatusOK)
	testkit.Equal(t, "the notes from a bulk call", bulk.Results[0].Link.Notes, "many")
}

func TestNotesAreHiddenFromVisitorsAndTheAuditLogAndErased(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.alias("sale")
	admin.edit("sale", `{"notes": "confidential"}`)
	testkit.Equal(t, "the notes after another edit", admin.edit("sale", `{"confirm": true}`).Notes, "confidential")
	sameList(t, "the audit log", admin.events("subject=sale"),
		"admin create link sale", "admin edit link sale notes", "admin edit link sale confirm")
	for _, path := range []string{"/sale", "/sale+"} {
		for _, accept := range []string{"text/html", "application/json"} {
			reply := admin.node.Do(http.MethodGet, path, "", "Accept", accept)
			testkit.Equal(t, "the status of "+path, reply.Status, http.StatusOK)
			testkit.Equal(t, path+" shows the notes", strings.Contains(reply.Body, "confidential"), false)
		}
	}
	isStored := func() bool { return strings.Contains(toJSON(admin.records()), "confidential") }
	testkit.Equal(t, "the notes are stored", isStored(), true)
	admin.call("POST /links/sale/erase", "").is(http.StatusNoContent)
	testkit.Equal(t, "the notes are stored after an erasure", isStored(), false)
}

func TestReuseComparesNotesOnlyIfTheyAreGiven(t *testing.T) {
	t.Parallel()
	admin := start(t)
	reusing := func(notes string) answer {
		return admin.call("POST /links", toJSON(api.NewLink{URL: somewhere, Notes: notes, Reuse: true}))
	}
	key := admin.create(toJSON(api.NewLink{URL: somewhere, Notes: "for print"})).Key
	testkit.Equal(t, "the link with no notes asked for", reusing("").link(http.StatusOK).Key, key)
	reusing("for mail").is(http.StatusCreated)
}

func TestARowWithNoKeyKeepsItsLinkWhenItsNotesChange(t *testing.T) {
	t.Parallel()
	admin := start(t)
	plain := api.LinkData{LongURL: somewhere}
	noted := api.LinkData{LongURL: somewhere, Notes: "sent in May", Earlier: &plain}
	admin.imports(plainly, "created", plain)
	testkit.Equal(t, "incomplete", admin.imports(plainly, "unchanged", noted)[0].Incomplete, true)
	admin.imports(api.ImportMode{Update: true}, "updated", noted)
	links := admin.export("")
	testkit.Equal(t, "links", len(links), 1)
	testkit.Equal(t, "notes", links[0].Notes, noted.Notes)
}
