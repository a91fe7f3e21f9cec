package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

// twoBatches is a number of aliases that a handover cannot put in one log entry.
const twoBatches = 270

// startParked returns a cluster whose root can be frozen, and a ledger of its links. The root holds count parked
// aliases of prefix b, and one alias of prefix a.
func startParked(t *testing.T, count int) (*testCluster, *ledger) {
	t.Helper()
	c, book := &testCluster{tb: t, root: newProcess(t, "shard", "--cluster-listen", anyPort)}, &ledger{}
	c.root.Env = append(c.root.Env, freezable...)
	c.root.Start()
	c.router = c.startRouter()
	_, err := book.create(t, c.client(), "a-stays")
	testkit.Must(t, err)
	book.park(t, c.client(), count)
	return c, book
}

func (c *testCluster) startFreezableB() *process {
	c.tb.Helper()
	shard := c.newMember("shard", "--prefix", "b")
	shard.Env = append(shard.Env, freezable...)
	shard.Start()
	return shard
}

// checkHandedOver waits for the end of b's handover, and checks that all of b's keys are on b's node and none on the
// root.
func checkHandedOver(t *testing.T, c *testCluster, book *ledger, node *process) {
	t.Helper()
	c.awaitState("b", cluster.Standby)
	book.check(t, c)
	c.root.Await("the root's copy is gone", func() bool { return filesOfPrefix(t, c.root, "b") == 0 })
	root := c.awaitPrefix("a", "counts only its own link", func(p api.Prefix) bool { return p.Fill != nil && p.Fill.Records == 1 && p.Problem == "" })
	testkit.Equal(t, "links on the root", root.Fill.Links, 1)

	links, records := book.count("b")
	b := c.awaitPrefix("b", "has no problem", func(p api.Prefix) bool { return p.Problem == "" })
	testkit.Equal(t, "b's node", b.Nodes[0].ID, node.Node)
	testkit.Equal(t, "b's links", b.Fill.Links, links)
	testkit.Equal(t, "b's records", b.Fill.Records, records)
	testkit.Equal(t, "b's files", filesOfPrefix(t, node, "b"), records)
	for _, tombstone := range []string{"b-2", "b-3"} {
		_, err := book.create(t, c.client(), tombstone)
		wantRefusal(t, err, http.StatusConflict, "never given out twice")
	}
}

// lostAShardSince reports whether a router's log shows that a shard was silent at any time since the log had the given
// length. A silence that had ended by then does not count.
func lostAShardSince(log string, length int) bool {
	const silence = "gone silent"
	silent := map[string]bool{}
	for line := range strings.Lines(log[:length]) {
		_, node, _ := strings.Cut(line, " node=")
		node, _, _ = strings.Cut(strings.TrimSpace(node), " ")
		if strings.Contains(line, silence) {
			silent[node] = true
		} else if strings.Contains(line, `msg="a shard answers"`) {
			delete(silent, node)
		}
	}
	return len(silent) > 0 || strings.Contains(log[length:], silence)
}

// visitsOf returns a step for keepDoing that visits the links in turn, and checks that each answers as it did before.
func visitsOf(t *testing.T, router *process, links map[string]api.Link, visits *atomic.Int64) func(int) error {
	t.Helper()
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	return func(round int) error {
		key := fmt.Sprint("b-", round%len(links))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, router.URL+"/"+key, nil)
		if err != nil {
			return err
		}
		loggedBefore, start := len(router.Logs()), time.Now()
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		visits.Add(1)
		got := answer{status: response.StatusCode, location: response.Header.Get("Location")}
		// If the machine stalls, a router rightly gives up on a shard and answers 503. That is excused only if this
		// visit was slow, or if a shard was silent during this visit.
		stalled := got.status == http.StatusServiceUnavailable &&
			(time.Since(start) > 3*wire.BeatInterval || lostAShardSince(router.Logs(), loggedBefore))
		if !leadsAs(got, links[key]) && !stalled {
			return fmt.Errorf("a visit to %s, which is %s, got %+v", key, links[key].State, got)
		}
		return nil
	}
}

func TestHandoverUnderVisitsAndWrites(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 2*twoBatches)
	second, node := c.startRouter(), c.startShard("b")
	parked := maps.Clone(book.links)
	delete(parked, "a-stays")

	var visits atomic.Int64
	steps := []func(int) error{visitsOf(t, c.router, parked, &visits), visitsOf(t, second, parked, &visits)}
	for i, client := range []*api.Client{c.client(), c.clientOf(second), c.client(), c.clientOf(second)} {
		steps = append(steps, func(round int) error {
			key := fmt.Sprintf("b-new-%d-%d", i, round)
			err := pastFreeze(func() error {
				_, err := book.create(t, client, key)
				return err
			})
			if err != nil {
				return err
			}
			return pastFreeze(func() error {
				return book.edit(t, client, key, api.LinkEdit{LongURL: api.Some("https://example.org/" + key)})
			})
		})
	}
	stop := keepDoing(t, steps...)
	awaitMore := func() {
		written, visited := book.size(), visits.Load()
		testkit.Eventually(t, "writes and visits go on", func() bool { return book.size() > written+20 && visits.Load() > visited+20 || t.Failed() })
	}
	awaitMore()
	c.beginJoin("b", node)
	c.root.Await("it drops its copy", func() bool { return strings.Contains(c.root.Logs(), "handover: dropped") })
	awaitMore()
	stop()
	checkHandedOver(t, c, book, node)
}

// pastFreeze runs a write, and retries it if it was refused because a slow handover kept its key frozen. A write that
// is refused in that way has stored nothing.
func pastFreeze(write func() error) (err error) {
	const routersWait = 3 * time.Second
	for range 20 {
		start := time.Now()
		err = write()
		// If the handover ends just as the router's wait does, the last answer that it got is "moved".
		movedTooLate := unavailableFor(err, wire.ErrMoved) && time.Since(start) >= routersWait
		if !frozenOut(err) && !movedTooLate {
			break
		}
	}
	return err
}

func frozenOut(err error) bool {
	return unavailableFor(err, wire.ErrFrozen)
}

func unavailableFor(err, cause error) bool {
	problem, _ := errors.AsType[*api.Problem](err)
	return problem != nil && problem.Status == http.StatusServiceUnavailable && strings.Contains(problem.Detail, cause.Error())
}

func TestHandoverOutlivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	for _, step := range []struct {
		side, line string
		nth, keys  int
	}{
		{"node", "copying the parked keys", 1, 20},
		{"root", "sending the parked keys", 1, 20},
		{"node", "stored a batch", 1, twoBatches},
		{"node", "copied", 1, 20},
		{"node", "the prefix is on this node", 1, 20},
		{"root", "dropping a batch", 2, twoBatches},
		{"root", "dropped the root's copy", 1, 20},
	} {
		for _, victim := range []string{"root", "node"} {
			t.Run(step.line+"/kill "+victim, func(t *testing.T) {
				t.Parallel()
				c, book := startParked(t, step.keys)
				sides := map[string]*process{"root": c.root, "node": c.startFreezableB()}
				sides[step.side].freezeAt(step.nth, "handover: "+step.line)
				// The answer may never come, if the root freezes first.
				client, request := c.client(), api.NewPrefix{Prefix: "b", Nodes: []string{sides["node"].Node}}
				add := keepDoing(t, func(int) error {
					if !strings.Contains(sides["node"].Logs(), "handover:") {
						_, _ = client.AddPrefix(t.Context(), request)
					}
					return nil
				})
				sides[step.side].awaitFrozen()
				sides[victim].Kill()
				if victim != step.side {
					sides[step.side].runOn()
				}
				add()
				sides[victim].Start()
				checkHandedOver(t, c, book, sides["node"])
				testkit.Must(t, book.edit(t, client, "b-0", api.LinkEdit{Title: api.Some("takes writes again")}))
			})
		}
	}
}

// cancelAndWrite cancels b's join, and then edits, erases and creates keys of b.
func cancelAndWrite(t *testing.T, c *testCluster, book *ledger) {
	t.Helper()
	client := c.client()
	testkit.Must(t, client.CancelPrefix(t.Context(), "b"))
	testkit.Must(t, book.edit(t, client, "b-0", api.LinkEdit{LongURL: api.Some("https://example.org/edited")}))
	testkit.Must(t, client.EraseLink(t.Context(), "b-4"))
	book.note(api.Link{Key: "b-4", State: "erased"})
	_, err := book.create(t, client, "b-between")
	testkit.Must(t, err)
}

func TestCancelledJoinThawsItsKeysAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 20)
	node, client := c.startFreezableB(), c.client()
	node.freezeAt(1, "handover: copied")
	c.beginJoin("b", node)
	node.awaitFrozen()
	node.Kill()

	if err := book.edit(t, client, "b-0", api.LinkEdit{Title: api.Some("refused")}); !frozenOut(err) {
		t.Fatalf("an edit of a frozen key: %v", err)
	}
	_, err := client.OpenPrefix(t.Context(), "b")
	wantRefusal(t, err, http.StatusConflict, "still joining")
	_, err = client.SealPrefix(t.Context(), "b")
	wantRefusal(t, err, http.StatusConflict, "still joining")
	testkit.Must(t, book.edit(t, client, "a-stays", api.LinkEdit{Title: api.Some("other prefixes take writes")}))
	book.check(t, c)

	cancelAndWrite(t, c, book)
	node.Start() // The node still has its copy, and a catalog in which it is joining.
	c.beginJoin("b", node)
	checkHandedOver(t, c, book, node)
}

func TestCopyForACancelledJoinDoesNotCompleteTheNext(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 20)
	first, second := c.startFreezableB(), c.startFreezableB()
	first.freezeAt(1, "handover: copied")
	c.beginJoin("b", first)
	first.awaitFrozen()
	cancelAndWrite(t, c, book)
	second.freezeAt(1, "handover: copying")
	c.beginJoin("b", second)
	second.awaitFrozen()

	first.runOn()
	first.Await("its join ends", func() bool {
		return regexp.MustCompile("mark the prefix standby|its join was cancelled|is on this node").MatchString(first.Logs())
	})
	at, err := c.client().Locate(t.Context(), "b-0")
	testkit.Must(t, err)
	if !at.Parked || strings.Contains(first.Logs(), "is on this node") {
		t.Fatal("the first node completed the second's join")
	}
	second.runOn()
	checkHandedOver(t, c, book, second)
}

func TestDamagedParkedRecordHoldsTheJoinUp(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 20)
	file := c.root.Path("data/" + ring.Path("b-7"))
	intact := readFile(t, file)
	testkit.Must(t, os.WriteFile(file, []byte(strings.Replace(intact, "example", "exampel", 1)), 0o600))
	node := c.startShard("b")
	c.beginJoin("b", node)

	held := c.awaitPrefix("b", "names the damaged file, or has joined", func(p api.Prefix) bool {
		return strings.Contains(p.Problem, ring.Path("b-7")) || p.State != "joining"
	})
	testkit.Equal(t, "state", held.State, "joining")
	testkit.Equal(t, "a visit to the damaged link", dial(t, c.router.URL).get("/b-7").status, http.StatusServiceUnavailable)
	status, err := c.client().Status(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "healthy", status.Healthy, false)

	testkit.Must(t, c.client().CancelPrefix(t.Context(), "b"))
	_, err = book.create(t, c.client(), "b-7")
	wantRefusal(t, err, http.StatusServiceUnavailable, "cannot be read")

	c.beginJoin("b", node)
	c.awaitPrefix("b", "is held up again", func(p api.Prefix) bool { return strings.Contains(p.Problem, ring.Path("b-7")) })
	testkit.Must(t, os.WriteFile(file, []byte(intact), 0o600))
	checkHandedOver(t, c, book, node)
}
