package main

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// startFronted returns a trio, and a separate router that has a change stream from each of the trio's boxes.
func startFronted(t *testing.T, args ...string) (*trio, edge) {
	t.Helper()
	c := startTrio(t, args...)
	front := c.edgeOf(t, c.startRouter())
	front.awaitReplicas(3)
	return c, front
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	load := startTraffic(front, "")
	leader, followers := c.awaitKeepingUp()
	for _, box := range append(followers, leader) {
		leads := isLeader(t, box)
		box.Stop()
		// Only the log shows a missing transfer of leadership. Requests would merely be slow, since the router waits
		// out an election.
		if leads && !strings.Contains(box.Logs(), "handed the lead over") {
			t.Error("the leader stopped without handing over")
		}
		load.goesOn()
		box.Start()
		c.awaitKeepingUp()
	}
	load.end()
	load.checkFiles(t, "", c.boxes...)
}

func TestLostLeaderCostsNoRedirect(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	load := startTraffic(front, "")
	load.excused.Store(true)
	for _, loss := range []struct {
		name       string
		begin, end func(*process)
	}{{"killed", (*process).Kill, (*process).Start}, {"paused", (*process).Hang, (*process).Resume}} {
		leader, _ := c.awaitKeepingUp()
		front.awaitReplicas(3)
		// The followers have not yet been told that the last of these links is committed.
		uncached := load.makeLinks(loss.name, 10)
		loss.begin(leader)
		var visits errgroup.Group
		for _, link := range uncached {
			visits.Go(func() error { return load.visitOnce(link) })
		}
		testkit.Must(t, visits.Wait())
		load.goesOn()
		front.want("never-"+loss.name, sightAbsent)
		loss.end(leader)
	}
	load.end()
	load.checkFiles(t, "", c.boxes...)
}

func TestLeaderThatWakesUpAnswersNothingFromBeforeItsSleep(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	old, others := c.awaitHealthy()
	c.edgeOf(t, old).create("edited")
	var reads, visits []*connection
	for range 8 {
		reads = append(reads, dial(t, old.URL))
		visits = append(visits, dial(t, old.URL))
	}
	for _, open := range slices.Concat(reads, visits) {
		open.get("/healthz")
	}
	old.Hang()
	awake := c.edgeOf(t, others[0])
	awake.edit("edited", "meanwhile")
	awake.create("new")

	// These requests wait in the old leader's sockets. When it runs again, they race with the news that it has lost its
	// leadership.
	for i := range reads {
		reads[i].send("GET /api/v1/links/edited HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + c.token + "\r\n\r\n")
		visits[i].send(getRequest("/new"))
	}
	old.Resume()
	for i := range reads {
		if got := reads[i].receive(); got.status != http.StatusServiceUnavailable && !strings.Contains(got.body, "meanwhile") {
			t.Errorf("a read got %+v", got)
		}
		if got := visits[i].receive(); got.status != http.StatusServiceUnavailable && got.status != http.StatusFound {
			t.Errorf("a visit got %+v", got)
		}
	}
}

func TestRedirectsOutliveTheQuorum(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	book := &traffic{edge: front}
	cold := book.makeLinks("cold", 6)
	front.cache("never", sightAbsent)
	leader, followers := c.awaitHealthy()
	survivor := followers[0]
	leader.Kill()
	followers[1].Kill()

	wantOnlyRedirects := func(front edge, link api.Link) {
		t.Helper()
		testkit.Must(t, (&traffic{edge: front}).visitOnce(link))
		var calls sync.WaitGroup // Each call may wait out an election.
		calls.Go(func() { front.wantNow("unknown", sightUnavailable) })
		calls.Go(func() {
			testkit.Equal(t, "the status of a create", problemStatus(front.tryCreate("refused", "refused")), http.StatusServiceUnavailable)
		})
		calls.Go(func() {
			_, err := front.admin.EditLink(t.Context(), link.Key, api.LinkEdit{Title: api.Some("refused")}, 0)
			testkit.Equal(t, "the status of an edit", problemStatus(err), http.StatusServiceUnavailable)
		})
		calls.Wait()
		front.wantNow("never", sightUnavailable)
	}
	wantOnlyRedirects(front, cold[0])

	// The survivor has taken no checkpoint, and no leader can tell it which entries of its log are committed.
	survivor.Kill()
	front.awaitStream("a", false)
	survivor.Start()
	front.awaitStream("a", true)
	wantOnlyRedirects(front, cold[1])
	wantOnlyRedirects(c.edgeOf(t, survivor), cold[2])
	for _, link := range cold {
		testkit.Must(t, book.visitOnce(link))
	}

	leader.Start()
	book.makeLinks("after", 1)
	front.want("refused", sightAbsent)
	followers[1].Start()
	book.checkAt(t, front.router, front.admin)
	book.checkFiles(t, "", c.boxes...)
}
