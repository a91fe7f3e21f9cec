package console_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

func changeTo(current, next string) string {
	return url.Values{"current_password": {current}, "new_password": {next}, "repeated": {next}}.Encode()
}

func TestAPersonChangesTheirPasswordWithTheOldOne(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.withPassword("ann")
	other := s.signedOutBrowser()
	other.signInAs("ann", firstPassword).leadsTo("/admin/links")
	reset := s.invite(s.Token, `{"user": "ann"}`)
	refused := b.post("/admin/password", changeTo("not the password", secondPassword)).is(http.StatusForbidden)
	refused.says("Current password is wrong")
	testkit.Equal(t, "the page holds a password", strings.Contains(refused.Body, secondPassword), false)
	b.post("/admin/password", changeTo(firstPassword, secondPassword)).leadsTo("/admin/account?done=password")
	b.get("/admin/links").is(http.StatusOK)
	other.isSignedOut()
	other.accept(reset, firstPassword).is(http.StatusGone)

	back := api.PasswordChange{Current: secondPassword, New: firstPassword}
	testkit.Must(t, s.clientOf(s.tokenFor("ann").Secret).ChangePassword(t.Context(), back))
	b.isSignedOut()
	b.signInAs("ann", firstPassword).leadsTo("/admin/links")

	// A token alone gains no password.
	s.signedIn(s.Token).post("/admin/password", changeTo("", firstPassword)).is(http.StatusConflict)
}

func TestGuessesLockOutNeitherOthersNorTheVictimsBrowser(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	victim := s.withPassword("ann")
	victim.post("/admin/sign-out", "").is(http.StatusSeeOther)
	s.withPassword("bob")
	token := s.tokenFor("ann")

	guesser := s.signedOutBrowser()
	for range 10 {
		guesser.signInAs("ann", "a guess").is(http.StatusForbidden)
	}
	refused := guesser.signInAs("ANN", firstPassword).is(http.StatusTooManyRequests)
	testkit.Equal(t, "it says how long to wait", refused.Header.Get("Retry-After") != "", true)
	s.callAs(token.Secret, "POST /me/password", `{"current_password": "a guess", "new_password": "another guess"}`, http.StatusTooManyRequests)

	s.signedOutBrowser().signInAs("bob", firstPassword).leadsTo("/admin/links")
	victim.signInAs("ann", firstPassword).leadsTo("/admin/links")
	s.SetClock(time.Now().Add(time.Minute))
	s.signedOutBrowser().signInAs("ann", firstPassword).leadsTo("/admin/links")
}

func TestWrongTokensFromAnAddressLockNoPasswordOut(t *testing.T) {
	t.Parallel()
	s := startSite(t, func(config *router.Config) {
		config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	s.withPassword("ann")
	office := []string{"X-Forwarded-For", "203.0.113.7"}
	b := s.signedOutBrowser()
	testkit.Eventually(t, "wrong tokens are refused", func() bool {
		return b.post("/admin/sign-in", "token=guess", office...).Status == http.StatusTooManyRequests
	})
	b.signInAs("ann", firstPassword, office...).leadsTo("/admin/links")
	b.get("/admin/links", office...).is(http.StatusOK)
}

func TestASessionHasTheScopesOfItsToken(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	secret := s.signedIn(s.Token).post("/admin/tokens", "name=reports&scopes=read&scopes=stats&expires_at=2090-01-01").secret()
	b := s.signedIn(secret)
	b.post("/admin/links", "long_url=https://example.com/").is(http.StatusForbidden)
	b.post("/admin/invite", "name=admin").is(http.StatusForbidden)
	b.post("/admin/tokens", "name=more&scopes=admin").is(http.StatusForbidden)
	page := b.get("/admin/account").is(http.StatusOK)
	testkit.Equal(t, "the scopes on offer", fmt.Sprint(page.values("scopes")), "[read stats]")

	asked := b.post("/admin/tokens/rotate", "token="+page.values("token")[0]).is(http.StatusOK)
	confirmed := "confirmed=yes&token=" + asked.values("token")[0] + "&once=" + asked.values("once")[0]
	next := b.post("/admin/tokens/rotate", confirmed).secret()
	testkit.Equal(t, "the token after a double click", b.post("/admin/tokens/rotate", confirmed).secret(), next)
	me, err := s.clientOf(next).Me(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "the new token", fmt.Sprint(me.Scopes, me.TokenExpiresAt.Year()), "[read stats] 2090")
}

func TestRemovingAUserOffersToPassTheirLinksOn(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	id := s.member("ann", "contributor").UserID
	b := s.signedIn(s.Token)
	for _, page := range []screen{b.get("/admin/user?id=" + id), b.post("/admin/user/remove?id="+id, "")} {
		testkit.Equal(t, "the offer on "+page.asked, page.href("Pass their links on"), "/admin/pass-on?user="+id)
	}
}
