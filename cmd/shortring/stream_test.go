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

	// One prefix is on the root, one on a shard of its own, and one is parked.
	for _, prefix := range []string{"a", "b", "p"} {
		edited, deleted, late := prefix+"-edited", prefix+"-deleted", prefix+"-late"
		near.create(edited, deleted)
		far.cache(edited, sightOf(edited))
		far.cache(deleted, sightOf(deleted))
		far.cache(late, sightAbsent)

		near.create(late)
		near.insist(func() error { return near.admin.DeleteLink(t.Context(), deleted) })
		near.edit(edited, "new")
		// A stream is in order, so once the last change shows, no 404 may be left to run out.
		far.await(edited, sightOf("new"))
		far.want(deleted, sightGone)
		far.want(late, sightOf(late))
	}

	// Hung, the router loses its stream, and with it the news.
	far.cache("b-edited", sightOf("new"))
	far.router.Hang()
	shard.Stop()
	shard.Start()
	near.edit("b-edited", "unheard")
	far.router.Resume()
	far.await("b-edited", sightOf("unheard"))

	// Hung again, it finds the news waiting on a stream that has gone quiet.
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
