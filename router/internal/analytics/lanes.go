package analytics

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// Past half of either bound, clicks lose their detail. Past all of it, those that need a new tally
	// are dropped. One prefix has less than all, so that its outage costs the others nothing.
	maxLaneBytes    = 64 << 20
	maxWaitingBytes = 192 << 20

	// Events are noted one by one within this part of both bounds, and past it tallied at once.
	notingPart = 6

	// A shard applies a batch without a pause, while redirects on its processor and the writes behind it wait. So
	// batches are small, until that would make many: each waits for a disk.
	fewTallies    = 200
	manyBatches   = 50
	maxBatchBytes = 128 << 10

	sendTimeout = 10 * time.Second
	retryPause  = 250 * time.Millisecond
)

// lane holds the tallies of one prefix's keys. It has one batch on its way at a time, so they arrive in order.
type lane struct {
	prefix byte
	open   *sheet
	// bytes is all that the lane holds.
	bytes atomic.Int64

	// While sending is set, these belong to the goroutine that sends.
	sending  atomic.Bool
	unsent   []clicks.Batch
	sequence int64
}

// lanes is for the worker, and for the goroutines that it starts.
type lanes struct {
	config   Config
	sender   clicks.Sender
	metrics  metrics
	byPrefix [128]*lane
	used     []*lane
	bytes    atomic.Int64
	spool    spool

	running context.Context
	stop    context.CancelFunc
	senders sync.WaitGroup
}

func (all *lanes) start(config Config, sender clicks.Sender, metrics metrics) {
	all.config, all.sender, all.metrics, all.spool.path = config, sender, metrics, config.Spool
	all.running, all.stop = context.WithCancel(context.Background())
	saved, err := all.spool.load(config.Clock())
	if err != nil {
		config.Logger.Error("the clicks that were saved at the last stop are lost", "cause", err)
	}
	for _, batch := range saved {
		l := all.of(string(batch.Prefix))
		l.unsent = append(l.unsent, batch)
		all.grow(l, batch.Bytes())
	}
	all.send()
}

func (all *lanes) of(key string) *lane {
	prefix := ring.Prefix(key)
	if all.byPrefix[prefix] == nil {
		all.byPrefix[prefix] = &lane{prefix: prefix, open: &sheet{}}
		all.used = append(all.used, all.byPrefix[prefix])
	}
	return all.byPrefix[prefix]
}

func (all *lanes) grow(l *lane, bytes int) {
	l.bytes.Add(int64(bytes))
	all.bytes.Add(int64(bytes))
}

// past reports whether a lane, or all together, hold more than a part of their bound.
func (all *lanes) past(l *lane, part int64) bool {
	return l.bytes.Load()*part > maxLaneBytes || all.bytes.Load()*part > maxWaitingBytes
}

func (all *lanes) crowded(l *lane) bool {
	return all.past(l, 2)
}

// add reports whether there was room.
func (all *lanes) add(l *lane, event *clicks.Event) bool {
	before := l.open.bytes
	r := l.open.row(place{key: event.Key, hour: clicks.HourOf(event.Time)}, !all.past(l, 1))
	if r == nil {
		return false
	}
	if all.past(l, notingPart) || !l.open.note(r, event) {
		l.open.tally(r, event)
	}
	if grown := l.open.bytes - before; grown != 0 {
		all.grow(l, grown)
	}
	return true
}

// openTallies counts those that the next send will take.
func (all *lanes) openTallies() (count int) {
	for _, l := range all.used {
		if !l.sending.Load() {
			count += len(l.open.rows)
		}
	}
	return count
}

// send starts each lane that has something to send. One that is still waiting for its shard goes on adding up.
func (all *lanes) send() {
	for _, l := range all.used {
		if l.sending.Load() || len(l.open.rows)+len(l.unsent) == 0 {
			continue
		}
		l.sending.Store(true)
		taken := l.take()
		all.senders.Go(func() {
			defer l.sending.Store(false)
			all.pack(l, taken)
			all.deliver(l)
		})
	}
}

func (l *lane) take() (taken *sheet) {
	taken, l.open = l.open, &sheet{}
	return taken
}

// pack turns a sheet into the lane's next batches.
func (all *lanes) pack(l *lane, taken *sheet) {
	var stored []byte
	first, room := len(l.unsent), 0
	taken.addUp(newPacer(), func(at place, tally *clicks.Tally) {
		if room == 0 || l.unsent[len(l.unsent)-1].Bytes() >= maxBatchBytes {
			l.sequence, room = l.sequence+1, max(fewTallies, len(taken.rows)/manyBatches)
			l.unsent = append(l.unsent, clicks.Batch{Prefix: l.prefix, Sender: all.sender, Sequence: l.sequence, Made: clicks.HourOf(all.config.Clock())})
		}
		stored, room = tally.AppendTo(stored[:0]), room-1
		l.unsent[len(l.unsent)-1].Add(at.key, at.hour, stored)
	})
	grown := -taken.bytes
	for _, batch := range l.unsent[first:] {
		grown += batch.Bytes()
	}
	all.grow(l, grown)
}

func (all *lanes) deliver(l *lane) {
	for pace := newPacer(); len(l.unsent) > 0 && all.running.Err() == nil; pace.stride() {
		batch := l.unsent[0]
		ctx, cancel := context.WithTimeout(all.running, sendTimeout)
		err := all.config.Shards.Tally(ctx, batch)
		cancel()
		if errors.Is(err, wire.ErrFull) || errors.Is(err, wire.ErrUnreadable) {
			all.metrics.droppedCounts.Add(float64(batch.Events))
		} else if err != nil {
			select {
			case <-time.After(retryPause):
			case <-all.running.Done():
			}
			continue
		}
		l.unsent = slices.Delete(l.unsent, 0, 1)
		if all.grow(l, -batch.Bytes()); batch.Sender != all.sender {
			all.spool.answered()
		}
	}
}

// close sends what it can within a time, and saves the rest.
func (all *lanes) close(timeout time.Duration) {
	defer all.stop()
	defer time.AfterFunc(timeout, all.stop).Stop()
	for all.bytes.Load() > 0 && all.running.Err() == nil {
		all.send()
		time.Sleep(time.Millisecond)
	}
	all.senders.Wait()
	var (
		left   []clicks.Batch
		events int64
	)
	for _, l := range all.used {
		all.pack(l, l.take())
		for _, batch := range l.unsent {
			left, events = append(left, batch), events+batch.Events
		}
	}
	if err := all.spool.save(left); err != nil {
		all.config.Logger.Error("some clicks could be neither sent nor saved", "clicks", events, "cause", err)
	} else if events > 0 {
		all.config.Logger.Info("some clicks could not be sent, and will be at the next start", "clicks", events)
	}
}
