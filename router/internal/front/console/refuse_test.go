package console_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestEveryRefusedFormFocusesItsErrorAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	ann := s.member("ann", "author")
	link := "/admin/link?key=" + s.create(s.Token, api.NewLink{LongURL: original}).Key
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "go.example.com"})
	testkit.Must(t, err)
	b := s.signedIn(s.Token)
	tooLong := strings.Repeat("x", 3000)
	for _, c := range []struct {
		page, focus string
		// typed holds pairs of a field's name and its value. The first name also selects the form.
		typed []string
	}{
		{"/", "long_url", []string{"long_url", "javascript:x"}},
		{"/admin/links", "custom_alias", []string{"long_url", mine, "custom_alias", "big sale"}},
		{link, "max_clicks", []string{"title", "Kept", "max_clicks", "many"}},
		{link, "rules-note", []string{"title", "Kept", "rule_device", "toaster", "rule_url", mine}},
		{link, "utm-note", []string{"title", "Kept", "utm_source", tooLong}},
		{"/admin/account", "user", []string{"name", "Kept", "user", "nobody"}},
		{"/admin/users", "domains", []string{"name", "Kept", "role", "viewer", "domains", "typo.example"}},
		{"/admin/user?id=" + ann.UserID, "name", []string{"name", "admin", "role", "viewer"}},
		{"/admin/domains", "root_url", []string{"host", "kept.example", "root_url", "javascript:x"}},
		{"/admin/domain?name=go.example.com", "expired_url", []string{"not_found_page", "<p>Kept", "expired_url", "javascript:x"}},
		{"/admin/domain?name=go.example.com", "add_hosts", []string{"add_hosts", "other.example"}},
		{"/admin/blocks", "reason", []string{"host", "kept.example", "reason", tooLong}},
	} {
		form := b.get(c.page).formWith(c.typed[0]).with(c.typed...)
		refused := b.submit(form)
		testkit.Equal(t, refused.asked+": the focus", attribute(refused.focus(), "id"), c.focus)
		kept := refused.formWith(c.typed[0])
		for i := 0; i < len(c.typed); i += 2 {
			testkit.Equal(t, refused.asked+": "+c.typed[i], kept.Get(c.typed[i]), c.typed[i+1])
		}
	}
}

func TestASaveThatTheShardRefusesCanBeSentAgain(t *testing.T) {
	t.Parallel()
	s, _, shard := startPair(t)
	key := s.create(s.Token, api.NewLink{LongURL: original}).Key
	b := s.signedIn(s.Token)
	form := b.get("/admin/link?key="+key).formWith("shown").with("title", "Kept")
	shard.beforePut.Store(new(func() error { return wire.ErrFull }))
	refused := b.submit(form).is(http.StatusInsufficientStorage)
	testkit.Equal(t, "the focus", attribute(refused.focus(), "role"), "alert")
	b.submit(refused.formWith("shown")).is(http.StatusSeeOther)
	testkit.Equal(t, "title", s.link(key).Title, "Kept")
}

func TestAnEditOutlastsItsSession(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	key := s.create(s.Token, api.NewLink{LongURL: original}).Key
	b := s.signedIn(s.Token)
	form := b.get("/admin/link?key="+key).formWith("shown").with("title", markup)
	signedOut := s.signedOutBrowser().submit(form).is(http.StatusForbidden)
	signedOut.says("signed out")
	signedOut.says(markup)
	testkit.Equal(t, "the focus", attribute(signedOut.focus(), "role"), "alert")

	s.signedOutBrowser().post("/admin/links", "once=x"+strings.Repeat("&a=1", 2000)).leadsTo("/admin/sign-in")

	b = s.signedIn(s.Token)
	for _, headers := range append([][]string{{"Sec-Fetch-Site", "", "Origin", ""}}, crossSiteHeaders...) {
		offered := b.submit(form, headers...).is(http.StatusForbidden).values("guard")
		testkit.Equal(t, "guards offered to a form that may be another site's", len(offered), 0)
	}
	again := b.submit(signedOut.formWith("shown")).is(http.StatusForbidden)
	testkit.Equal(t, "title before it is sent with this session's guard", s.link(key).Title, "")
	b.submit(again.formWith("shown")).is(http.StatusSeeOther)
	testkit.Equal(t, "title", s.link(key).Title, markup)
}

func TestAFormOverARateLimitKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.member("ann", "author").Secret)
	_, err := s.Client.SetLimit(t.Context(), "few", api.LimitFields{Route: "create", By: "token", Rate: "1/h", Burst: 1})
	testkit.Must(t, err)
	form := b.get("/admin/links").formWith("once").with("long_url", original)
	b.submit(form).is(http.StatusSeeOther)
	refused := b.submit(form.with("long_url", mine)).is(http.StatusTooManyRequests)
	testkit.Equal(t, "the destination", refused.formWith("once").Get("long_url"), mine)
}
