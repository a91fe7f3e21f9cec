package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// doubleClick sends a form to two routers at the same time, and then once more, as a reload does.
func doubleClick(b *browser, other site, form filled) []screen {
	b.t.Helper()
	crossSiteHeaders := b.copied()
	crossSiteHeaders.site = other
	screens := make([]screen, 3)
	var clicks sync.WaitGroup
	clicks.Go(func() { screens[0] = b.submit(form) })
	clicks.Go(func() { screens[1] = crossSiteHeaders.submit(form) })
	clicks.Wait()
	screens[2] = b.submit(form)
	return screens
}

func (s site) countEvents(event string) int {
	s.t.Helper()
	return len(slices.DeleteFunc(s.events(""), func(done string) bool { return done != event }))
}

func (s screen) secret() string {
	s.t.Helper()
	return s.is(http.StatusOK).byID("secret").FirstChild.Data
}

func TestADoubleClickMakesOneOfAnything(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		page, kind string
		typed      []string
	}{
		{"/admin/links", "link", []string{"long_url", original}},
		{"/admin/links", "link", []string{"long_url", original, "custom_alias", "sale", "password", "open sesame"}},
		{"/admin/users", "user", []string{"name", "ann"}},
		{"/admin/domains", "domain", []string{"host", "go.example.com", "root_url", "example.com/home"}},
		{"/admin/blocks", "block", []string{"host", "bad.example"}},
	} {
		t.Run(c.kind, func(t *testing.T) {
			s, other, _ := startPair(t)
			b := s.signedIn(s.Token)
			before := s.events("")
			screens := doubleClick(b, other, b.get(c.page).formWith("once").with(c.typed...))
			for _, answer := range screens {
				answer.leadsTo(screens[0].Header.Get("Location"))
			}
			testkit.Equal(t, "all that was done", fmt.Sprint(s.events("")), fmt.Sprint(append([]string{"create " + c.kind}, before...)))
		})
	}
}

func TestAnotherCanBeMadeOnPurpose(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	form := b.get("/admin/links").formWith("once")
	b.submit(form.with("long_url", original)).is(http.StatusSeeOther)
	b.submit(form.with("long_url", mine)).is(http.StatusSeeOther) // from the same page, which a browser may keep for Back
	b.submit(b.get("/admin/links").formWith("once").with("long_url", original)).is(http.StatusSeeOther)
	testkit.Equal(t, "links", s.countEvents("create link"), 3)

	first := b.submit(b.get("/admin/account").formWith("once").with("name", "deploys"))
	second := b.submit(first.formWith("once").with("name", "deploys"))
	testkit.Equal(t, "the two tokens are the same", first.secret() == second.secret(), false)

	b.submit(b.get("/admin/users").formWith("once").with("name", "ann")).is(http.StatusSeeOther)
	b.submit(b.get("/admin/users").formWith("once").with("name", "ann")).is(http.StatusConflict).says("is taken")
	b.submit(b.get("/admin/domains").formWith("once").with("host", "go.example.com")).is(http.StatusSeeOther)
	b.submit(b.get("/admin/domains").formWith("once").with("host", "go.example.com", "root_url", mine)).is(http.StatusConflict).says("already belongs")
}

func TestTheBookmarkletsPageMakesOneLinkAfterBack(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	for range 2 {
		b.submit(b.get("/admin/links?new_title=Sale&new_url=" + original).formWith("once")).is(http.StatusSeeOther)
	}
	testkit.Equal(t, "links", s.countEvents("create link"), 1)
}

func TestEachHalfOfADoubleClickShowsTheOneTokensSecret(t *testing.T) {
	t.Parallel()
	s, other, _ := startPair(t)
	ann := s.member("ann", "author")
	b := s.signedIn(ann.Secret)
	before := s.countEvents("create token")
	form := b.get("/admin/account").formWith("once").with("name", "deploys")
	screens := doubleClick(b, other, form)
	secret := screens[0].secret()
	for _, answer := range screens {
		testkit.Equal(t, "the secret", answer.secret(), secret)
	}
	testkit.Equal(t, "tokens made", s.countEvents("create token")-before, 1)
	tokens, err := s.clientOf(secret).Tokens(t.Context())
	testkit.Must(t, err)

	otherSession := s.signedIn(ann.Secret)
	testkit.Equal(t, "another session learns the secret", otherSession.submit(form.with("guard", otherSession.csrfToken)).secret() == secret, false)

	testkit.Must(t, s.Client.RevokeToken(t.Context(), tokens.Items[1].ID))
	b.submit(form)
	testkit.Equal(t, "status with the revoked secret", s.Do(http.MethodGet, "/api/v1/me", "", "Authorization", "Bearer "+secret).Status, http.StatusUnauthorized)
}

func TestADoubleClickOnARemovalIsNoError(t *testing.T) {
	t.Parallel()
	s, other, _ := startPair(t)
	fill := s.createOwnedItems(s.member("ann", "author"))
	b := s.signedIn(s.Token)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "ann.example"})
	testkit.Must(t, err)
	testkit.Eventually(t, "the other router has the domain", func() bool { return other.lastDomain().Name == "ann.example" })
	for _, row := range routePairs {
		path, changes := strings.CutPrefix(fill.Replace(row.request), "POST ")
		if path == "/admin/blocks" {
			b.use(row, fill)
		}
		if changes && (strings.HasPrefix(row.call, "DELETE ") || strings.HasSuffix(row.call, "/erase")) {
			form := filled{action: path, Values: b.get("/admin/links").formWith("guard").Values}
			form = form.with(strings.FieldsFunc(fill.Replace(row.fields), func(c rune) bool { return c == '=' || c == '&' })...)
			for _, answer := range doubleClick(b, other, form) {
				answer.is(http.StatusSeeOther)
			}
		}
	}
}
