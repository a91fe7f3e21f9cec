package main

import (
	"net/http"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// turnOff turns a rate limit off. A test needs that if it gets many 404s or sends many bad tokens, since all its
// requests come from one address.
func (e edge) turnOff(rule string) {
	e.t.Helper()
	e.setLimit(rule, api.LimitFields{Off: true})
}

func (e edge) setLimit(rule string, fields api.LimitFields) {
	e.t.Helper()
	e.insist(func() error {
		_, err := e.admin.SetLimit(e.t.Context(), rule, fields)
		return err
	})
}

// awaitLimit waits until the router shows that a rule is not at its default.
func (e edge) awaitLimit(rule string) {
	e.t.Helper()
	e.router.Await("it has the rule "+rule, func() bool {
		all, _ := e.admin.Limits(e.t.Context())
		for _, limit := range all.Items {
			if limit.Name == rule {
				return !limit.Default
			}
		}
		return false
	})
}

// The rate is so low that the bucket gains no token while the test runs, so the count does not depend on the test's
// speed.
func TestThreeRoutersShareATokensLimit(t *testing.T) {
	t.Parallel()
	const burst = 300
	c := startServeCluster(t)
	edges := []edge{edgeOf(t, c, c.router), edgeOf(t, c, c.startRouter()), edgeOf(t, c, c.startRouter())}
	for _, e := range edges {
		e.awaitReplicas(1)
		for _, other := range edges {
			e.awaitGossip(other.router, true)
		}
	}
	edges[0].setLimit("daily", api.LimitFields{Route: "read", Rate: "1/day", Burst: burst})
	for _, e := range edges {
		e.awaitLimit("daily")
	}
	passed := 0
	c.router.Await("all refuse for long", func() bool {
		spent := 0
		for _, i := range []int{1, 1, 1, 1, 1, 1, 2, 2, 0} {
			if _, err := edges[i].admin.Tokens(t.Context()); err == nil {
				passed++
			} else {
				testkit.Equal(t, "the status of a refusal", problemStatus(err), http.StatusTooManyRequests)
				spent++
			}
		}
		return spent == 9 && passed >= burst*9/10
	})
	if passed > burst*11/10 {
		t.Errorf("%d calls passed, of %d", passed, burst)
	}
}

func TestRoutersThatServeOnlyOnePart(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	calls, router := edgeOf(t, c, c.startRouter("--only", "api")), c.newMember("router", "--only", "redirects")
	router.Start()
	visits := edgeOf(t, c, router)
	calls.create("blog")
	visits.want("blog", sightOf("blog"))
	calls.wantNow("blog", sight{status: http.StatusMisdirectedRequest})
	testkit.Equal(t, "the status of a create", problemStatus(visits.tryCreate("more", "more")), http.StatusMisdirectedRequest)
	for _, e := range []edge{calls, visits} {
		e.want("readyz", sight{status: http.StatusOK})
	}
}
