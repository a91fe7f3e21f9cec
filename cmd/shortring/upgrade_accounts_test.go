package main

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// checkWaitsFor checks a new node of a cluster that still has old ones. Its status must name just those, and it must
// refuse sign-ins and changes to accounts with the reason.
func (u *rollingUpgrade) checkWaitsFor(asked *process, oldNodes ...*process) {
	u.t.Helper()
	var ids []string
	for _, node := range oldNodes {
		ids = append(ids, node.Node)
	}
	slices.Sort(ids)
	runAt(u.t.Context(), asked.URL, u.token, "status").says(u.t, 0,
		"The cluster has format 1. It moves to format 2 by itself once these nodes are upgraded: "+strings.Join(ids, ", ")+".")

	ctx, admin := u.t.Context(), u.clientOf(asked)
	_, addErr := admin.AddUser(ctx, api.UserFields{Name: "too early"})
	_, editErr := admin.EditUser(ctx, "reports", api.UserFields{Role: "editor"})
	_, tokenErr := admin.CreateToken(ctx, api.NewToken{})
	_, eraseErr := admin.EraseUser(ctx, "marketing", "")
	revokeErr, removeErr := admin.RevokeToken(ctx, u.site.viewer.ID), admin.RemoveUser(ctx, "reports")
	for _, err := range []error{addErr, editErr, tokenErr, eraseErr, revokeErr, removeErr} {
		u.wantRefusedForUpgrade("a change to the accounts", err)
	}
	testkit.Equal(u.t, "the status of a sign-in", signInAt(u.t, newBrowser(u.t), asked, u.token), http.StatusServiceUnavailable)

	// The new node writes the catalog, in which the old nodes must go on finding the tokens that the load tries.
	_, err := admin.SetLimit(ctx, "logins", api.LimitFields{Off: true})
	testkit.Must(u.t, err)
	u.load.awaitProgress()
}

// awaitLatestFormat waits until status, asked of any node, says that the cluster has moved to the latest format.
func (u *rollingUpgrade) awaitLatestFormat() {
	u.t.Helper()
	for _, node := range u.nodes() {
		u.awaitStatusSays(node, "The cluster has format 2.\n")
	}
}

// checkAccountsChange checks that users, tokens and sessions can be changed, and that every node hears of that.
func (u *rollingUpgrade) checkAccountsChange() {
	u.t.Helper()
	admin := u.clientOf(u.router)
	added := addMember(u.t, admin, "after the upgrade")
	testkit.Must(u.t, admin.RevokeToken(u.t.Context(), u.site.viewer.ID))
	testkit.Must(u.t, admin.RemoveUser(u.t.Context(), "marketing"))
	for _, node := range u.nodes() {
		testkit.Equal(u.t, "the status of a sign-in", signInAt(u.t, newBrowser(u.t), node, added.Secret), http.StatusOK)
		node.awaitStatusOfToken(u.site.viewer.Secret, http.StatusUnauthorized)
		node.awaitStatusOfToken(u.site.author.Secret, http.StatusUnauthorized)
	}
	_, err := admin.AddUser(u.t.Context(), api.UserFields{Name: "REPORTS"})
	testkit.Equal(u.t, "the status for the name of an old user", problemStatus(err), http.StatusConflict)
	runAt(u.t.Context(), u.router.URL, u.token, "audit", "--kind", "token", "--action", "create").says(u.t, 0, "newsletter of marketing")
}

// checkRefusesOldRouter checks that a router of the old release cannot join the cluster.
func (u *rollingUpgrade) checkRefusesOldRouter() {
	u.t.Helper()
	router := u.newMember("router")
	router.Program = u.old.binary
	router.Spawn()
	wantFailedStart(u.t, router, "it speaks wire version 2")
}

// checkOldReleaseRefuses checks that the old release does not start on the folder of a node that has stopped.
func (u *rollingUpgrade) checkOldReleaseRefuses(node *process) {
	u.t.Helper()
	node.Program = u.old.binary
	node.Spawn()
	wantFailedStart(u.t, node, "has format 2")
}

func TestTheWaysBackInWorkOnAnOldFolder(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		initOld := func() *process {
			box := newProcess(t, "serve")
			box.runWith(old.binary, "init").says(t, 0)
			box.AdminTokenFile = "data/admin-token"
			return box
		}
		box := initOld()
		first := box.AdminToken()
		testkit.Must(t, os.Remove(box.Path(box.AdminTokenFile)))
		box.beside("init", "--new-admin-token").says(t, 0)
		box.Start()
		testkit.Equal(t, "the new token", box.statusOfToken(box.AdminToken()), http.StatusOK)
		testkit.Equal(t, "the first token", box.statusOfToken(first), http.StatusOK)

		box = initOld()
		box.Spawn("--sign-in-link", "--admin-token", box.AdminToken())
		var link string
		box.Await("it prints a link", func() bool {
			link = strings.TrimSpace(regexp.MustCompile(`http://\S+code=\w+\n`).FindString(box.Stdout()))
			return link != ""
		})
		testkit.Equal(t, "the link's page", titleAt(t, newBrowser(t), link), "Links")
		testkit.Equal(t, "it calls the token ignored", strings.Contains(box.Logs(), "is ignored"), false)
	})
}
