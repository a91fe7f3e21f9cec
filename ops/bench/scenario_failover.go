//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/api"
)

const (
	// failoverLinks is far more than the router's cache holds, so that most visits must reach a replica.
	failoverLinks = 10 * api.MaxBulkItems

	// failoverWriters of the clients create links, and the others visit. Writers pause between creates, because each
	// link leaves three files to remove afterwards.
	failoverWriters = 4
	writerPause     = 10 * time.Millisecond

	// steadyLoad is how long the load runs before the kill, and again once writes are back.
	steadyLoad      = time.Second
	failoverTimeout = 30 * time.Second
)

// outage records what the clients of one router saw when a leader was killed.
type outage struct {
	visits, failedVisits, failedCreates, serial atomic.Int64

	mu sync.Mutex
	// killed is when the leader was sent the signal, and dead is when it had exited. back is when the first create that
	// began after dead was acknowledged.
	killed, dead, back time.Time
	made               []knownLink
	firstFailure       error
}

// measureFailover kills the leader of three boxes while a fourth node, a router, takes visits and creates.
func measureFailover(ctx context.Context, b *bench) ([]figure, error) {
	if err := b.needDisk(); err != nil {
		return nil, err
	}
	boxes, err := b.startTrio(ctx)
	if err != nil {
		return nil, err
	}
	links, err := createKnownLinks(ctx, boxes[0].client, failoverLinks)
	if err != nil {
		return nil, err
	}
	router, err := b.startRouter(ctx, &root{data: boxes[0].founder, address: boxes[0].address}, nil, "--cache-size", "64KiB")
	if err != nil {
		return nil, err
	}
	var (
		gaps                        []float64
		failedVisits, failedCreates int64
	)
	for round := 1; round <= b.Rounds; round++ {
		o := &outage{}
		if err := b.failOver(ctx, o, boxes, router, links); err != nil {
			return nil, fmt.Errorf("round %d: %w", round, err)
		}
		gap := o.back.Sub(o.killed).Seconds() * 1e3
		gaps = append(gaps, gap)
		failedVisits += o.failedVisits.Load()
		failedCreates += o.failedCreates.Load()
		b.say(fmt.Sprintf("round %d: writes back after %s; %d of %d visits failed",
			round, milliseconds.format(gap), o.failedVisits.Load(), o.visits.Load()))
		if o.firstFailure != nil {
			b.say(fmt.Sprint("the first failure: ", o.firstFailure))
		}
	}
	return []figure{
		{name: "failover, writes back after", unit: milliseconds, ours: median(gaps), target: atMost(3000)},
		{name: "failover, writes back after, worst round", unit: milliseconds, ours: slices.Max(gaps), target: atMost(3000)},
		{name: "failover, failed redirects, all rounds", unit: plainCount, ours: float64(failedVisits), target: atMost(0)},
		{name: "failover, failed creates, all rounds", unit: plainCount, ours: float64(failedCreates)},
	}, nil
}

func createKnownLinks(ctx context.Context, client *api.Client, count int) (made []knownLink, err error) {
	for len(made) < count {
		links := make([]api.NewLink, min(api.MaxBulkItems, count-len(made)))
		for i := range links {
			links[i].LongURL = urlStem(1) + strconv.Itoa(len(made)+i)
		}
		created, err := client.CreateLinks(ctx, links, "")
		if err != nil {
			return nil, err
		}
		for i, result := range created.Results {
			if result.Link == nil {
				return nil, fmt.Errorf("bulk create: %w", result.Error)
			}
			made = append(made, knownLink{key: result.Link.Key, url: links[i].LongURL})
		}
	}
	return made, nil
}

// failOver runs one round: it kills the leader under load, checks that no acknowledged link was lost, and restarts the
// killed box.
func (b *bench) failOver(ctx context.Context, o *outage, boxes []*box, router *node, links []knownLink) error {
	leader, err := leaderOf(ctx, boxes)
	if err != nil {
		return err
	}
	loading, stopLoad := context.WithCancel(ctx)
	var load sync.WaitGroup
	for i := range clients {
		if i < failoverWriters {
			load.Go(func() { o.keepCreating(ctx, loading, router) })
		} else {
			load.Go(func() { o.keepVisiting(ctx, loading, router, links) })
		}
	}
	err = o.killUnderLoad(ctx, leader)
	stopLoad()
	load.Wait()
	if err != nil {
		return errors.Join(err, o.firstFailure)
	}
	survivor := boxes[slices.IndexFunc(boxes, func(x *box) bool { return x != leader })]
	if err := checkKnownLinks(ctx, o.made, survivor.url); err != nil {
		return fmt.Errorf("an acknowledged link is lost: %w", err)
	}
	return b.runBox(ctx, leader, leader.dir, survivor)
}

func (o *outage) killUnderLoad(ctx context.Context, leader *box) error {
	if err := pause(ctx, steadyLoad); err != nil {
		return err
	}
	killed := time.Now()
	if err := leader.kill(); err != nil {
		return err
	}
	o.mu.Lock()
	o.killed = killed
	o.dead = time.Now()
	o.mu.Unlock()
	for !o.writesAreBack() {
		if time.Since(killed) > failoverTimeout {
			return fmt.Errorf("writes are not back after %v", failoverTimeout)
		}
		if err := pause(ctx, replicaPollInterval); err != nil {
			return err
		}
	}
	return pause(ctx, steadyLoad)
}

func (o *outage) writesAreBack() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.back.IsZero()
}

// keepCreating creates links until loading ends. Like keepVisiting, it makes its requests with ctx, so that stopping
// the load does not fail a request that is in flight.
func (o *outage) keepCreating(ctx, loading context.Context, router *node) {
	client := api.NewClient(router.url, router.token)
	defer client.Close()
	for pause(loading, writerPause) == nil {
		url := urlStem(0) + strconv.FormatInt(o.serial.Add(1), 10)
		began := time.Now()
		link, err := client.CreateLink(ctx, api.NewLink{LongURL: url}, "")
		if err != nil {
			o.fail(&o.failedCreates, err)
			continue
		}
		o.mu.Lock()
		o.made = append(o.made, knownLink{key: link.Key, url: url})
		if o.back.IsZero() && !o.dead.IsZero() && began.After(o.dead) {
			o.back = time.Now()
		}
		o.mu.Unlock()
	}
}

func (o *outage) keepVisiting(ctx, loading context.Context, router *node, links []knownLink) {
	for loading.Err() == nil {
		if err := links[int(o.visits.Add(1))%len(links)].check(ctx, router.url); err != nil {
			o.fail(&o.failedVisits, err)
		}
	}
}

func (o *outage) fail(count *atomic.Int64, err error) {
	count.Add(1)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.firstFailure == nil {
		o.firstFailure = err
	}
}
