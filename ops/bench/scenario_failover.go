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
	// failoverLinks is far more than the router's cache holds, so that visits need a replica.
	failoverLinks = 10 * api.MaxBulkItems

	// The other clients visit. Writers rest, since each link is three files to remove afterwards.
	failoverWriters = 4
	writerRest      = 10 * time.Millisecond

	// steadyLoad is how long the load runs before the kill, and again once writes are back.
	steadyLoad      = time.Second
	failoverTimeout = 30 * time.Second
)

// outage is what the clients of one router saw of the death of a leader.
type outage struct {
	visits, failedVisits, failedCreates, serial atomic.Int64

	mu sync.Mutex
	// back is when the first create was acknowledged that began after dead.
	killed, dead, back time.Time
	made               []witness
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
	links, err := createWitnesses(ctx, boxes[0].client, failoverLinks)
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
		gaps, failedVisits, failedCreates = append(gaps, gap), failedVisits+o.failedVisits.Load(), failedCreates+o.failedCreates.Load()
		b.say(fmt.Sprintf("round %d: writes back after %s; %d of %d visits failed", round, milliseconds.format(gap), o.failedVisits.Load(), o.visits.Load()))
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

func createWitnesses(ctx context.Context, client *api.Client, count int) (made []witness, err error) {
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
			made = append(made, witness{key: result.Link.Key, url: links[i].LongURL})
		}
	}
	return made, nil
}

// failOver is one round. It leaves three boxes running.
func (b *bench) failOver(ctx context.Context, o *outage, boxes []*box, router *node, links []witness) error {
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
	if err := checkWitnesses(ctx, o.made, survivor.url); err != nil {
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
	o.killed, o.dead = killed, time.Now()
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

// keepCreating, like keepVisiting, lets its last request end, so that stopping the load fails none.
func (o *outage) keepCreating(ctx, loading context.Context, router *node) {
	client := api.NewClient(router.url, router.token)
	defer client.Close()
	for pause(loading, writerRest) == nil {
		url, began := urlStem(0)+strconv.FormatInt(o.serial.Add(1), 10), time.Now()
		link, err := client.CreateLink(ctx, api.NewLink{LongURL: url}, "")
		if err != nil {
			o.fail(&o.failedCreates, err)
			continue
		}
		o.mu.Lock()
		if o.made = append(o.made, witness{key: link.Key, url: url}); o.back.IsZero() && !o.dead.IsZero() && began.After(o.dead) {
			o.back = time.Now()
		}
		o.mu.Unlock()
	}
}

func (o *outage) keepVisiting(ctx, loading context.Context, router *node, links []witness) {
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
