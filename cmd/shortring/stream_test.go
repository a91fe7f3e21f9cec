package main

import (
	"testing"

	"shortring/internal/testkit"
)

func TestChangesShowOnAnotherRouter(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	shard := c.addPrefix("b")
	near, far := edgeOf(t, c, c.router), edgeOf(t, c, c.startRouter())
	near.turnOff("guessing")
	far.awaitLimit("guessing")

	// Prefix a is the root, b has a shard of its own, and p is parked on the root.
	for _, prefix := range []string{"a", "b", "p"} {
		edited, deleted, late := prefix+"-edited", prefix+"-deleted", prefix+"-late"
		near.create(edited, deleted)
		far.cache(edited, sightOf(edited))
		far.cache(deleted, sightOf(deleted))
		far.cache(late, sightAbsent)

		near.create(late)
		near.insist(func() error { return near.admin.DeleteLink(t.Context(), deleted) })
		near.edit(edited, "new")
		// A change stream is in order. So once the last change shows, the earlier changes must show too, with no wait
		// for a cached 404 to expire.
		far.await(edited, sightOf("new"))
		far.want(deleted, sightGone)
		far.want(late, sightOf(late))
	}

	// While the router hangs, the shard's restart breaks the change stream, so the router never hears of the change.
	far.cache("b-edited", sightOf("new"))
	far.router.Hang()
	shard.Stop()
	shard.Start()
	near.edit("b-edited", "unheard")
	far.router.Resume()
	far.await("b-edited", sightOf("unheard"))

	// This time the change stream stays open, and the change waits in it until the router runs again.
	far.cache("a-edited", sightOf("new"))
	far.router.Hang()
	near.edit("a-edited", "buffered")
	far.router.Resume()
	far.await("a-edited", sightOf("buffered"))
}

func TestTokensChangeOnEveryRouter(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	one, other := edgeOf(t, c, c.router), edgeOf(t, c, c.startRouter())
	other.awaitStream("a", true)
	one.turnOff("logins")
	other.awaitLimit("logins")
	for range 10 {
		token := one.newToken()
		testkit.Equal(t, "a new token works on another router", other.accepts(token), true)
		other.revoke(token)
		testkit.Equal(t, "a token works where it was revoked", other.accepts(token), false)
		testkit.Eventually(t, "a revoked token stops", func() bool { return !one.accepts(token) })
	}

	token := one.newToken()
	testkit.Eventually(t, "the token works", func() bool { return other.accepts(token) })
	other.router.Kill()
	one.revoke(token)
	other.router.Start()
	testkit.Eventually(t, "a token stops on a router that was down", func() bool { return !other.accepts(token) })
}
