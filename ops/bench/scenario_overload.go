//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shortring/internal/api"
)

const (
	// overloadCapMiB is the resident memory at which the node is killed, as it would be by a container's limit.
	overloadCapMiB = 768
	// overloadPeakMiB is the target for the node's peak memory.
	overloadPeakMiB = 640

	// cachedLinks is how many links are visited beforehand. It is more than the router's cache holds, so that the cache
	// is full when the overload begins.
	cachedLinks = 200_000

	// rampUpLength is the first part of a round, in which all 12,000 clients connect. Visits in this part are reported
	// separately.
	rampUpLength = 3 * time.Second

	uncachedVisitInterval = 5 * time.Millisecond
	adminCallInterval     = 250 * time.Millisecond
	memoryCheckInterval   = 10 * time.Millisecond
)

// overload holds a node that receives every kind of costly request at once, and records what its ordinary clients see.
type overload struct {
	*bench
	node *node
	// unvisited holds the links that have not been visited yet, and so are in no cache.
	unvisited []knownLink
	loads     []*costlyLoad
	// rampUpP99s holds the p99 of the visits during each round's ramp-up, in milliseconds.
	rampUpP99s []float64

	failedVisits, failedAdminCalls atomic.Int64
	firstFailure                   sync.Once
}

// measureOverload times uncached redirects, and watches the node's memory, while all the costly loads run.
func measureOverload(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = b.LongDuration
	o := &overload{bench: b}
	if err := o.prepare(ctx); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(o.enforceCap(ctx)) }()

	ours := &contender{name: "shortring", round: func() (sample, error) { return o.round(ctx) }}
	if err := b.alternate(ours); err != nil {
		return nil, err
	}
	for _, load := range o.loads {
		b.say(load.summary())
	}
	peak, err := o.node.peakResidentMiB()
	return []figure{
		{name: "overload, peak memory", unit: mebibytes, ours: peak, target: atMost(overloadPeakMiB)},
		{
			name: "overload, 200 uncached redirects a second, p99 from the due time", unit: milliseconds,
			ours: ours.median(sample.p99Millis), target: under(50),
		},
		{name: "overload, the same while 12,000 clients connect", unit: milliseconds, ours: median(o.rampUpP99s), target: under(50)},
		{name: "overload, failed redirects, all rounds", unit: plainCount, ours: float64(o.failedVisits.Load()), target: atMost(0)},
		{
			name: "overload, an admin's failed bulk calls, all rounds", unit: plainCount,
			ours: float64(o.failedAdminCalls.Load()), target: atMost(0),
		},
	}, err
}

func (o *overload) visitsPerRound() int {
	return int((rampUpLength + o.Duration) / uncachedVisitInterval)
}

// prepare starts the node, fills its caches, and makes the users and the links that the loads need.
func (o *overload) prepare(ctx context.Context) (err error) {
	o.node, err = o.startNode(ctx, o.Dir, nil)
	if err != nil {
		return err
	}
	client := api.NewClient(o.node.url, o.node.token)
	defer client.Close()
	links, err := createKnownLinks(ctx, client, cachedLinks+o.Rounds*o.visitsPerRound())
	if err != nil {
		return err
	}
	o.unvisited = links[cachedLinks:]
	if err := checkKnownLinks(ctx, links[:cachedLinks], o.node.url); err != nil {
		return err
	}
	o.loads, err = costlyLoads(ctx, o.node, links[0].key)
	return err
}

// enforceCap watches the node's memory until the context ends. If the memory passes overloadCapMiB, it kills the node
// and returns an error.
func (o *overload) enforceCap(ctx context.Context) error {
	for pause(ctx, memoryCheckInterval) == nil {
		peak, err := o.node.peakResidentMiB()
		if err != nil {
			return fmt.Errorf("the node has gone: %w\n%s", err, o.node.logTail())
		}
		if peak > overloadCapMiB {
			killErr := syscall.Kill(o.node.pid, syscall.SIGKILL)
			return errors.Join(fmt.Errorf("the node passed its cap of %d MiB, and was killed", overloadCapMiB), killErr)
		}
	}
	return nil
}

// round runs one round. It starts every load afresh, so that each round includes a ramp-up.
func (o *overload) round(ctx context.Context) (sample, error) {
	running, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for _, load := range o.loads {
		for i := range load.clients {
			clients.Go(func() { load.repeat(running, i) })
		}
	}
	clients.Go(func() { o.callAsAdmin(running) })
	latencies := o.visitUncached(ctx)
	stop()
	clients.Wait()

	err := context.Cause(ctx)
	for _, load := range o.loads {
		err = errors.Join(err, load.check())
	}
	if err != nil {
		return sample{}, err
	}
	const rampUpVisits = int(rampUpLength / uncachedVisitInterval)
	duringRampUp, steady := latencies[:rampUpVisits], latencies[rampUpVisits:]
	o.rampUpP99s = append(o.rampUpP99s, p99Of(duringRampUp).Seconds()*1e3)
	o.say(fmt.Sprintf("the p99 of redirects was %v in the rush, and %v after it", p99Of(duringRampUp), p99Of(steady)))
	return sample{requests: len(steady), rate: float64(len(steady)) / o.Duration.Seconds(), p99: p99Of(steady)}, nil
}

// visitUncached sends visits on a fixed schedule, each on a new connection, and times each from when it was due.
func (o *overload) visitUncached(ctx context.Context) []time.Duration {
	links := o.unvisited[:o.visitsPerRound()]
	o.unvisited = o.unvisited[len(links):]
	latencies := make([]time.Duration, len(links))
	transport := &http.Transport{DisableKeepAlives: true}
	var visits sync.WaitGroup
	began := time.Now()
	for i, link := range links {
		due := began.Add(time.Duration(i) * uncachedVisitInterval)
		if pause(ctx, time.Until(due)) != nil {
			break
		}
		visits.Go(func() {
			got, err := getThrough(ctx, transport, o.node.url+"/"+link.key)
			latencies[i] = time.Since(due)
			if err != nil || got.status != http.StatusFound || got.header.Get("Location") != link.url {
				o.failedVisits.Add(1)
				o.noteFailure(fmt.Sprintf("a visit got status %d: %v %s", got.status, err, got.body))
			}
		})
	}
	visits.Wait()
	return latencies
}

// callAsAdmin makes one bulk call after another. Each has a body larger than the router accepts without a token.
func (o *overload) callAsAdmin(ctx context.Context) {
	client := api.NewClient(o.node.url, o.node.token)
	defer client.Close()
	links := slices.Repeat([]api.NewLink{{LongURL: urlStem(2) + strings.Repeat("x", 2000)}}, 100)
	for pause(ctx, adminCallInterval) == nil {
		if _, err := client.CreateLinks(ctx, links, ""); err != nil && ctx.Err() == nil {
			o.failedAdminCalls.Add(1)
			o.noteFailure(fmt.Sprint("an admin's bulk call: ", err))
		}
	}
}

func (o *overload) noteFailure(failure string) {
	o.firstFailure.Do(func() { o.say("the first failure: " + failure) })
}
