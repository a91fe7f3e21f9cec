package rest_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func (c caller) userNames() (names []string) {
	c.t.Helper()
	for _, user := range decode[api.List[api.User]](c.call("GET /users", ""), http.StatusOK).Items {
		names = append(names, user.Name)
	}
	return names
}

func (c caller) tokens() []api.Token {
	c.t.Helper()
	return decode[api.List[api.Token]](c.call("GET /tokens", ""), http.StatusOK).Items
}

func TestUserKeepsLinksAndTokensThroughAnEdit(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("Zoë / QA", "")
	want := ann.me()
	testkit.Equal(t, "default role", want.Role, "author")
	ann.create(aliased("hers"))

	want.Name = "zoe"
	edited := decode[api.User](admin.call("PATCH /users/"+url.PathEscape("ZOË / qa"), `{"name": " zoe "}`), http.StatusOK)
	testkit.Equal(t, "the user", toJSON(edited), toJSON(want))
	sameList(t, "users", admin.userNames(), "admin", "zoe")
	ann.edit("hers", `{"title": "still hers"}`)

	admin.call("PATCH /users/"+want.ID, `{"role": "viewer"}`).is(http.StatusOK)
	ann.call("DELETE /links/hers", "").refused(http.StatusForbidden, "", "viewer")
}

func TestRemovedUserLosesTokensAndLeavesLinks(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("ann", "author")
	ann.create(aliased("hers"))
	admin.call("DELETE /users/ann", "").is(http.StatusNoContent)
	testkit.Equal(t, "tokens", len(admin.tokens()), 1)
	admin.visit("hers").leadsTo(somewhere)

	namesake := admin.newUser("ann", "author")
	ann.call("GET /me", "").refused(http.StatusUnauthorized, "Authorization", "revoked")
	namesake.call("GET /links/hers", "").refused(http.StatusForbidden, "", "someone else's")
}

func TestTokensAreListedAndRevokedAtOnce(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("ann", "viewer")
	made := decode[api.Token](ann.call("POST /tokens", `{"name": "laptop"}`), http.StatusCreated)
	laptop := ann.with(made.Secret)
	testkit.Equal(t, "the token's user", laptop.me().Name, "ann")

	hers := ann.tokens()
	testkit.Equal(t, "her tokens", len(hers), 2)
	testkit.Equal(t, "her newest token", toJSON(hers[len(hers)-1]),
		toJSON(api.Token{
			ID: made.ID, Name: "laptop", UserID: ann.me().ID, UserName: "ann", CreatedAt: made.CreatedAt,
			Scopes: []string{}, LastUsedAt: hers[len(hers)-1].LastUsedAt,
		}))
	testkit.Equal(t, "all tokens", len(admin.tokens()), 3)

	mistake := ann.call("DELETE /tokens/"+made.Secret, "")
	mistake.refused(http.StatusNotFound, "id", "no token")
	testkit.Equal(t, "the secret is repeated", strings.Contains(mistake.Body, made.Secret), false)

	laptop.call("DELETE /tokens/"+made.ID, "").is(http.StatusNoContent)
	laptop.call("GET /me", "").refused(http.StatusUnauthorized, "Authorization", "revoked")
	testkit.Equal(t, "her tokens", len(ann.tokens()), 1)

	// Only an admin may learn which users exist.
	ann.call("POST /tokens", `{"user": "nobody"}`).refused(http.StatusForbidden, "", "only an admin")
}

func TestLastAdminTokenCannotBeLost(t *testing.T) {
	admin := start(t)
	admin.newUser("eve", "editor")
	admin.call("POST /users", `{"name": "heir", "role": "admin"}`).is(http.StatusCreated)
	revoke := "DELETE /tokens/" + admin.tokens()[0].ID
	for request, body := range map[string]string{revoke: "", "DELETE /users/admin": "", "PATCH /users/admin": `{"role": "editor"}`} {
		admin.call(request, body).refused(http.StatusConflict, "", "no admin with a token")
		testkit.Equal(t, "role", admin.me().Role, "admin")
	}

	// When the last two admin tokens are revoked at once, the two calls must not each rely on the other token to
	// remain.
	heir := admin.newToken("heir")
	callers, requests := []caller{admin, admin.with(heir.Secret)}, []string{revoke, "DELETE /tokens/" + heir.ID}
	answers := together(2, func(i int) answer { return callers[i].call(requests[i], "") })
	testkit.Equal(t, "revoked", countStatus(answers, http.StatusNoContent), 1)
	testkit.Equal(t, "refused", countStatus(answers, http.StatusConflict), 1)
}

func TestParallelAccountChangesLoseNothing(t *testing.T) {
	admin := start(t)
	users := together(8, func(i int) caller { return admin.newUser(fmt.Sprint("user", i), "author") })
	for i, user := range users {
		testkit.Equal(t, "name", user.me().Name, fmt.Sprint("user", i))
	}
	answers := together(8, func(int) answer { return admin.call("POST /users", `{"name": "twin"}`) })
	testkit.Equal(t, "users made with one name", countStatus(answers, http.StatusCreated), 1)
	testkit.Equal(t, "users", len(admin.userNames()), len(users)+2)
}

func TestTokensOfOneUserAreBounded(t *testing.T) {
	admin := start(t)
	for range 199 {
		admin.newToken("")
	}
	admin.call("POST /tokens", "{}").refused(http.StatusConflict, "", "200 tokens")
}

func TestOnlyHashesOfTokensReachTheDisk(t *testing.T) {
	admin := start(t)
	secrets := []string{admin.token, admin.newUser("ann", "author").token}
	files := admin.files("*")
	for _, secret := range secrets {
		hash, hashFound := fmt.Sprintf("%x", sha256.Sum256([]byte(secret))), false
		for path, content := range files {
			testkit.Equal(t, path+" holds a secret", strings.Contains(content, secret), false)
			hashFound = hashFound || strings.Contains(content, hash)
		}
		testkit.Equal(t, "the hash is on disk", hashFound, true)
	}
}
