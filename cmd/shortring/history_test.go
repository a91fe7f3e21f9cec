//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const (
	// The first environment variable says how many times the test goes through all its faults. The second seeds the
	// order of the faults.
	historyRoundsVariable = "HISTORY_ROUNDS"
	historySeedVariable   = "HISTORY_SEED"

	// callsPerKey keeps each key's history short enough to check, and to read.
	callsPerKey = 30
	keysInUse   = 3

	// callerTimeout is short, so that callers give up on writes that may still be stored afterwards.
	callerTimeout = 2 * time.Second

	// answersPerPhase is how many calls must be answered before, during and after each fault.
	answersPerPhase = 40
)

// linkState is a key as the API shows it. The zero value is a key that has never existed.
type linkState struct {
	revision uint64
	url      string
	deleted  bool
}

type linkCall struct {
	verb, key, url string
	ifMatch        uint64
	// last marks the read of a key that comes after all other calls.
	last bool
}

// linkReply is the answer to a call. Its status is 0 if the call's outcome is unknown.
type linkReply struct {
	status int
	shown  linkState
}

// after returns the state of a key after a call, and the call's status, on an ideal server that takes one call at a
// time.
func (s linkState) after(call linkCall) (next linkState, status int) {
	switch {
	case call.verb == "create" && s.revision == 0:
		return linkState{revision: 1, url: call.url}, http.StatusOK
	case call.verb == "create":
		return s, http.StatusConflict
	case s.revision == 0:
		return s, http.StatusNotFound
	case call.ifMatch != 0 && call.ifMatch != s.revision:
		return s, http.StatusPreconditionFailed
	case call.verb == "edit" && s.deleted:
		return s, http.StatusConflict
	case call.verb == "edit":
		return linkState{revision: s.revision + 1, url: call.url}, http.StatusOK
	case call.verb == "delete" && !s.deleted, call.verb == "restore" && s.deleted:
		return linkState{revision: s.revision + 1, url: s.url, deleted: !s.deleted}, http.StatusOK
	}
	return s, http.StatusOK
}

// pastEnd is the model's state after a key's last read.
type pastEnd struct{}

// modelFor returns the model against which one key's calls are checked. The model lets a call of unknown outcome take
// effect only where it leads to a revision that fits what callers were shown, or else after the last read. Without that
// restriction, checking twenty such calls takes minutes.
func modelFor(calls []porcupine.Operation) porcupine.Model {
	shown, newest := map[uint64]linkState{}, uint64(0)
	for _, call := range calls {
		link := call.Output.(linkReply).shown
		shown[link.revision] = link
		newest = max(newest, link.revision)
	}
	return porcupine.Model{
		Init: func() any { return linkState{} },
		Step: func(state, input, output any) (bool, any) {
			call, reply := input.(linkCall), output.(linkReply)
			before, running := state.(linkState)
			if !running {
				return reply.status == 0, state
			}
			next, status := before.after(call)
			if reply.status == 0 {
				seen, wasShown := shown[next.revision]
				return next != before && next.revision <= newest && (!wasShown || seen == next), next
			}
			// The reply to a delete has no link. The reply to a create that the router had to retry may show a later
			// revision.
			shows := status == http.StatusOK && call.verb != "delete" && call.verb != "create"
			fits := reply.status == status && (!shows || reply.shown == next)
			if call.last {
				return fits, pastEnd{}
			}
			return fits, next
		},
	}
}

type pastVisit struct {
	router int
	began  int64
	got    sight
}

// history records every call and its answer, by key. Its times are the values of one shared counter.
type history struct {
	t                            *testing.T
	clock, made, answers, faults atomic.Int64

	mu     sync.Mutex
	calls  map[string][]porcupine.Operation
	visits map[string][]pastVisit
	// revisions holds, for each key, the last revision that any caller was shown.
	revisions map[string]uint64
}

func (h *history) drawKey(random *rand.Rand) string {
	if random.IntN(3) == 0 { // A former leader can only be wrong about a key that was in use before its fault.
		return fmt.Sprint("lasting-", h.faults.Load())
	}
	return fmt.Sprint("key-", h.made.Load()/callsPerKey+random.Int64N(keysInUse))
}

func (h *history) caller(client *api.Client, random *rand.Rand) func(int) error {
	verbs := []string{"create", "create", "read", "read", "read", "read", "edit", "edit", "edit", "edit", "delete", "restore", "restore"}
	return func(int) error {
		call := linkCall{verb: verbs[random.IntN(len(verbs))], key: h.drawKey(random), url: sightOf(fmt.Sprint(h.made.Add(1))).location}
		if call.verb == "edit" && random.IntN(2) == 0 {
			h.mu.Lock()
			call.ifMatch = h.revisions[call.key]
			h.mu.Unlock()
		}
		if h.call(client, call) {
			time.Sleep(trafficPause)
		} else {
			time.Sleep(10 * trafficPause)
		}
		return nil
	}
}

// call makes a call, records it in the history, and reports whether its outcome is known.
func (h *history) call(client *api.Client, call linkCall) bool {
	ctx, cancel := context.WithTimeout(h.t.Context(), callerTimeout)
	defer cancel()
	var (
		link  api.Link
		err   error
		began = h.clock.Add(1)
	)
	switch call.verb {
	case "create":
		link, err = client.CreateLink(ctx, api.NewLink{LongURL: call.url, CustomAlias: call.key}, "")
	case "read":
		link, err = client.Link(ctx, call.key)
	case "edit":
		link, err = client.EditLink(ctx, call.key, api.LinkEdit{LongURL: api.Some(call.url)}, call.ifMatch)
	case "delete":
		err = client.DeleteLink(ctx, call.key)
	case "restore":
		link, err = client.RestoreLink(ctx, call.key)
	}
	ended, reply := h.clock.Add(1), linkReply{status: problemStatus(err)}
	if err == nil {
		reply = linkReply{status: http.StatusOK, shown: linkState{revision: link.Revision, url: link.LongURL, deleted: link.State == "deleted"}}
	}
	known := reply.status != 0 && reply.status != http.StatusServiceUnavailable
	switch {
	case known:
		h.answers.Add(1)
	case call.verb == "read":
		return false
	default: // The call may take effect at any later time, even after every other call.
		ended = math.MaxInt64
		reply = linkReply{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[call.key] = append(h.calls[call.key], porcupine.Operation{Input: call, Call: began, Output: reply, Return: ended})
	h.revisions[call.key] = max(h.revisions[call.key], link.Revision)
	return known
}

func (h *history) visitor(router int, front edge, random *rand.Rand) func(int) error {
	url := front.router.URL
	return func(int) error {
		time.Sleep(2 * trafficPause)
		ctx, cancel := context.WithTimeout(h.t.Context(), callerTimeout)
		defer cancel()
		key, began := h.drawKey(random), h.clock.Add(1)
		got, _ := tryVisit(ctx, front.visitor, url+"/"+key) // The router may be down.
		h.mu.Lock()
		defer h.mu.Unlock()
		h.visits[key] = append(h.visits[key], pastVisit{router: router, began: began, got: got})
		return nil
	}
}

func (h *history) awaitAnswers() {
	h.t.Helper()
	enough := h.answers.Load() + answersPerPhase
	testkit.Eventually(h.t, "calls are answered", func() bool { return h.answers.Load() >= enough })
}

func (h *history) check() {
	h.t.Helper()
	var written, unknown, redirects int
	for key, calls := range h.calls {
		if result := porcupine.CheckOperationsTimeout(modelFor(calls), calls, time.Minute); result != porcupine.Ok {
			slices.SortFunc(calls, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
			for _, call := range calls {
				h.t.Logf("%d to %d: %+v got %+v", call.Call, call.Return, call.Input, call.Output)
			}
			h.t.Fatalf("the history of %s is %s", key, result)
		}
		for _, call := range calls {
			if status := call.Output.(linkReply).status; status == 0 {
				unknown++
			} else if status == http.StatusOK && call.Input.(linkCall).verb != "read" {
				written++
			}
		}
	}
	for key := range h.visits {
		redirects += h.checkVisits(key)
	}
	h.t.Logf("%d keys, %d answers, %d writes acknowledged and %d of unknown outcome, %d redirects", len(h.calls), h.answers.Load(), written, unknown, redirects)
	if int64(written) < h.answers.Load()/10 || redirects == 0 {
		h.t.Error("too few succeeded to prove anything")
	}
}

func (h *history) checkVisits(key string) (redirects int) {
	h.t.Helper()
	acknowledged, written := int64(math.MaxInt64), map[string]bool{}
	for _, call := range h.calls[key] {
		status := call.Output.(linkReply).status
		if status == http.StatusOK {
			acknowledged = min(acknowledged, call.Return)
		}
		if input := call.Input.(linkCall); input.verb == "create" || input.verb == "edit" {
			written[input.url] = status == http.StatusOK || status == 0
		}
	}
	// A router that was asked before the key existed may keep its 404 for a moment.
	askedBefore := map[int]bool{}
	for _, visit := range h.visits[key] {
		askedBefore[visit.router] = askedBefore[visit.router] || visit.began < acknowledged
		status := visit.got.status
		switch {
		case status == http.StatusFound && written[visit.got.location]:
			redirects++
		case status == http.StatusNotFound && askedBefore[visit.router]:
		case status == 0, status == http.StatusGone, status == http.StatusServiceUnavailable:
		default:
			h.t.Errorf("%s was acknowledged at %d, and a visit was %+v", key, acknowledged, visit)
		}
	}
	return redirects
}

func numberIn(t *testing.T, variable string) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), "1"), 10, 64)
	testkit.Must(t, err)
	return number
}

func TestHistoryUnderKillsPausesAndPartitionsIsLinearizable(t *testing.T) {
	t.Parallel()
	network, seed := newLAN(t), numberIn(t, historySeedVariable)
	c, router := network.startTrio()
	h := &history{t: t, calls: map[string][]porcupine.Operation{}, visits: map[string][]pastVisit{}, revisions: map[string]uint64{}}
	c.edgeOf(t, router).turnOff("guessing")
	var steps []func(int) error
	newRandom := func() *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(len(steps)))) }
	for i, node := range append(slices.Clone(c.boxes), router) {
		front := c.edgeOf(t, node)
		front.awaitLimit("guessing")
		steps = append(steps, h.caller(front.admin, newRandom()))
		steps = append(steps, h.caller(front.admin, newRandom()))
		steps = append(steps, h.visitor(i, front, newRandom()))
	}
	stop, random := keepDoing(t, steps...), newRandom()

	plug := func(node *process) {
		network.plug(hostOf(node))
		network.plug(hostOf(router))
	}
	faults := []struct {
		name       string
		ofLeader   bool
		begin, end func(*process)
	}{
		{"kill the leader", true, (*process).Kill, (*process).Start},
		{"pause the leader", true, (*process).Hang, (*process).Resume},
		{"cut the leader off", true, func(node *process) { network.cut(hostOf(node)) }, plug},
		{"cut the leader off with the router", true, func(node *process) { network.maroon(hostOf(node), hostOf(router)) }, plug},
		{"cut a follower off", false, func(node *process) { network.cut(hostOf(node)) }, plug},
		{"kill all", false, func(*process) { eachOf(c.boxes, (*process).Kill) }, func(*process) {}},
	}
	for range numberIn(t, historyRoundsVariable) {
		for _, i := range random.Perm(len(faults)) {
			fault := faults[i]
			h.awaitAnswers()
			victim, others := c.awaitKeepingUp()
			if !fault.ofLeader {
				victim = others[random.IntN(len(others))]
			}
			t.Log(time.Now().Format(time.StampMilli), fault.name, victim.Node)
			fault.begin(victim)
			if victim.Ended() && !fault.ofLeader {
				eachOf(c.boxes, (*process).Start)
			}
			testkit.Eventually(t, "another node leads", func() bool {
				time.Sleep(5 * trafficPause)
				return !fault.ofLeader || slices.ContainsFunc(others, func(box *process) bool { return isLeader(t, box) })
			})
			h.awaitAnswers()
			fault.end(victim)
			h.awaitAnswers()
			h.faults.Add(1)
		}
	}
	stop()

	// A last read of every key shows any acknowledged write that has been lost.
	client := c.clientOf(router)
	for key := range h.calls {
		testkit.Eventually(t, key+" is read", func() bool { return h.call(client, linkCall{verb: "read", key: key, last: true}) })
	}
	h.check()
}
