package main

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// addMember adds a viewer, and returns a token of theirs.
func addMember(t *testing.T, admin *api.Client, name string) api.Token {
	t.Helper()
	_, err := admin.AddUser(t.Context(), api.UserFields{Name: name, Role: "viewer"})
	testkit.Must(t, err)
	token, err := admin.CreateToken(t.Context(), api.NewToken{User: name, Name: name + "'s token"})
	testkit.Must(t, err)
	return token
}

// statusOfToken returns the status with which a router answers a call that needs nothing but a token.
func (p *process) statusOfToken(secret string) int {
	p.TB.Helper()
	return dial(p.TB, p.URL).ask("GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + secret + "\r\n\r\n").status
}

func (p *process) awaitStatusOfToken(secret string, want int) {
	p.TB.Helper()
	p.Await("a token gets "+http.StatusText(want), func() bool {
		time.Sleep(20 * time.Millisecond) // This leaves the machine to the nodes.
		return p.statusOfToken(secret) == want
	})
}

// signInAt signs a browser in to a router's console with a token, and returns the status of the last page.
func signInAt(t *testing.T, browser *http.Client, router *process, secret string) int {
	t.Helper()
	response, err := browser.PostForm(router.URL+"/admin/sign-in", url.Values{"token": {secret}})
	testkit.Must(t, err)
	testkit.Must(t, response.Body.Close())
	return response.StatusCode
}

func TestRoutersKnowTokensAndRevocationsWhileTheRootIsDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	second := c.startRouter()
	kept, revoked := addMember(t, c.client(), "kept"), addMember(t, c.client(), "revoked")
	browser := newBrowser(t)
	testkit.Equal(t, "a sign-in", signInAt(t, browser, c.router, kept.Secret), http.StatusOK)
	testkit.Equal(t, "a new token on another router", second.statusOfToken(revoked.Secret), http.StatusOK)

	testkit.Must(t, c.client().RevokeToken(t.Context(), revoked.ID))
	testkit.Equal(t, "a revoked token on the router that took that", c.router.statusOfToken(revoked.Secret), http.StatusUnauthorized)
	second.awaitStatusOfToken(revoked.Secret, http.StatusUnauthorized)

	check := func(router *process) {
		t.Helper()
		testkit.Equal(t, "the token that was kept", router.statusOfToken(kept.Secret), http.StatusOK)
		testkit.Equal(t, "the token that was revoked", router.statusOfToken(revoked.Secret), http.StatusUnauthorized)
		testkit.Equal(t, "the session's page", titleAt(t, browser, router.URL+"/admin/account"), "Your account")
	}
	c.root.Kill()
	c.router.Kill()
	check(second)

	// No other node runs, so the router has only its own folder.
	second.Kill()
	second.Start()
	check(second)

	newcomer := c.newMember("router")
	newcomer.SetFlag("--join", second.ClusterAddress)
	newcomer.Start()
	newcomer.Await("it has the accounts", func() bool { return newcomer.statusOfToken(kept.Secret) != http.StatusServiceUnavailable })
	check(newcomer)
}

func TestRestoredRootKeepsLaterUsersAndRevocations(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	adminToken := c.root.AdminToken()
	revoked, removed := addMember(t, c.client(), "revoked"), addMember(t, c.client(), "removed")
	file := backUpAt(t, c.router.URL, adminToken)
	late := addMember(t, c.client(), "late")
	testkit.Must(t, c.client().RevokeToken(t.Context(), revoked.ID))
	testkit.Must(t, c.client().RemoveUser(t.Context(), "removed"))
	c.root.Kill()

	// The new root has a router of its own, which has never seen the later changes, and which makes a change at once.
	root := c.newMember("serve").restoredFrom(t, file)
	root.Start()
	addUserOnceRepaired(t, root.ClientWith(adminToken), "first after the restore")
	c.router.Await("it knows the newest user", func() bool {
		_, err := c.router.ClientWith(adminToken).User(t.Context(), "first after the restore")
		return err == nil
	})
	for _, router := range []*process{root, c.router} {
		testkit.Equal(t, "the later user's token", router.statusOfToken(late.Secret), http.StatusOK)
		testkit.Equal(t, "the revoked token", router.statusOfToken(revoked.Secret), http.StatusUnauthorized)
		testkit.Equal(t, "the removed user's token", router.statusOfToken(removed.Secret), http.StatusUnauthorized)
	}

	// The backup lacks the later user's name, and the audit log must have it all the same.
	testkit.Must(t, root.ClientWith(adminToken).RemoveUser(t.Context(), "late"))
	runAt(t.Context(), root.URL, adminToken, "audit", "--action", "delete").says(t, 0, "late's token of late")
}

func TestRestoredRootTakesTheAccountsFromAShardWhenNoRouterIsLeft(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	other := c.addPrefix("b")
	adminToken := c.root.AdminToken()
	removed := addMember(t, c.client(), "removed")
	file := backUpAt(t, c.router.URL, adminToken)
	testkit.Must(t, c.client().RemoveUser(t.Context(), "removed"))
	late := addMember(t, c.client(), "late")
	other.Await("it has the newest token", func() bool { return holdsText(other.Path("data/"+cluster.MirrorFile), late.ID) })
	c.router.Kill()
	c.root.Kill()

	root := c.newMember("serve").restoredFrom(t, file)
	root.Start()
	addUserOnceRepaired(t, root.ClientWith(adminToken), "first after the restore")
	testkit.Equal(t, "the later user's token", root.statusOfToken(late.Secret), http.StatusOK)
	testkit.Equal(t, "the removed user's token", root.statusOfToken(removed.Secret), http.StatusUnauthorized)
}

// holdsText reports whether a file, or any file in a folder, holds a text. It skips files that vanish meanwhile.
func holdsText(path, text string) (found bool) {
	_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(file)
		found = found || bytes.Contains(content, []byte(text))
		return nil
	})
	return found
}

func TestErasingARemovedUserPurgesTheirNameFromThePackAndTheMirror(t *testing.T) {
	t.Parallel()
	box := startDaemon(t, "serve")
	name := rand.Text() // Compression finds nothing to shorten in a random name, so its first copy in a block stays readable.
	token := addMember(t, box.Client(), name)
	testkit.Must(t, box.Client().RemoveUser(t.Context(), name))
	box.Stop()
	box.Start()
	places := []string{box.Path("data/pack"), box.Path("data/" + cluster.MirrorFile)}
	for _, place := range places {
		testkit.Equal(t, place+" holds the name before the erasure", holdsText(place, name), true)
	}
	box.beside("user", "erase", token.UserID).says(t, 0)
	for _, place := range places {
		box.Await(place+" has lost the name", func() bool {
			time.Sleep(100 * time.Millisecond) // This leaves the machine to the node.
			return !holdsText(place, name)
		})
	}
}

func TestSessionsAreListedAndEndedByCommands(t *testing.T) {
	t.Parallel()
	box := startDaemon(t, "serve")
	ann, browser := addMember(t, box.Client(), "ann"), newBrowser(t)
	signInAt(t, newBrowser(t), box, box.AdminToken())
	signInAt(t, browser, box, ann.Secret)
	listed := box.beside("session", "list", "--user", "ann").says(t, 0, "token "+ann.ID).stdout
	lines := strings.Split(strings.TrimSpace(listed), "\n")
	testkit.Equal(t, "lines", len(lines), 2)
	id := strings.Fields(lines[1])[0]
	box.beside("session", "end", id, "--token", ann.Secret).says(t, 0, "ended "+id)
	testkit.Equal(t, "her page", titleAt(t, browser, box.URL+"/admin/links"), "Sign in")
	testkit.Equal(t, "her token", box.statusOfToken(ann.Secret), http.StatusOK)
}

func TestAStartSaysWhenTheAdminTokenIsNotOneThatWorks(t *testing.T) {
	t.Parallel()
	const ignored, noLink = "--admin-token is ignored", "has been revoked"
	first := cluster.NewSecret()
	box := startDaemon(t, "serve", "--admin-token", first, "--sign-in-link")
	box.Stop()
	testkit.Must(t, os.Remove(box.Path("data/"+cluster.MirrorFile))) // The node must then look in its shard.
	box.Start()
	testkit.Equal(t, "it warns", strings.Contains(box.Logs(), ignored) || strings.Contains(box.Logs(), noLink), false)

	admin := box.Client()
	tokens, err := admin.Tokens(t.Context())
	testkit.Must(t, err)
	_, err = admin.CreateToken(t.Context(), api.NewToken{})
	testkit.Must(t, err)
	testkit.Must(t, admin.RevokeToken(t.Context(), tokens.Items[0].ID))
	box.Stop()
	box.Start()
	box.awaitLogged(ignored)
	box.awaitLogged(noLink)
}
