package console_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestNotesAreMadeShownAndEdited(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	const path = "/admin/link?key=noted"
	form := b.get("/admin/links").formWith("long_url").with("long_url", original, "custom_alias", "noted", "notes", "first\r\nsecond")
	b.submit(form).is(http.StatusSeeOther)
	testkit.Equal(t, "notes on the page", b.get(path).byID("shown-notes").FirstChild.Data, "first\nsecond")

	// A browser sends other line ends than it was given, which is no change.
	form = b.get(path).formWith("shown")
	s.editLink("noted", api.LinkEdit{Notes: api.Some("theirs")})
	b.submit(form.with("title", "Mine")).is(http.StatusSeeOther)
	testkit.Equal(t, "notes after an edit of the title", s.link("noted").Notes, "theirs")

	conflict := b.submit(form.with("notes", "mine\r\ntoo")).is(http.StatusConflict)
	conflict.says("Yours: mine\ntoo")
	conflict.says("Theirs: theirs")
	b.submit(conflict.formWith("shown")).is(http.StatusSeeOther)
	testkit.Equal(t, "notes after the choice", s.link("noted").Notes, "mine\ntoo")

	form = b.get(path).formWith("shown")
	refused := b.submit(form.with("notes", strings.Repeat("x", 5000))).is(http.StatusBadRequest)
	testkit.Equal(t, "the field with the focus", attribute(refused.focus(), "name"), "notes")
	b.submit(form.with("notes", "")).is(http.StatusSeeOther)
	testkit.Equal(t, "notes once they are emptied", s.link("noted").Notes, "")
}
