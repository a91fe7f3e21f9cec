package analytics

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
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

	// maxBatchBytes bounds how long one entry of a log holds up the writes behind it.
	maxBatchBytes = 128 << 10

	sendTimeout = 10 * time.Second
	retryPause  = 250 * time.Millisecond
)

type place struct {
	key  string
	hour clicks.Hour
}

// lane holds the tallies of one prefix's keys. It has one batch on its way at a time, so they arrive in order.
type lane struct {
	prefix    byte
	open      map[place]*clicks.Tally
	openBytes int64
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
		all.byPrefix[prefix] = &lane{prefix: prefix, open: map[place]*clicks.Tally{}}
		all.used = append(all.used, all.byPrefix[prefix])
	}
	return all.byPrefix[prefix]
}

func (all *lanes) grow(l *lane, bytes int) {
	l.bytes.Add(int64(bytes))
	all.bytes.Add(int64(bytes))
}

func (all *lanes) crowded(l *lane) bool {
	return l.bytes.Load() > maxLaneBytes/2 || all.bytes.Load() > maxWaitingBytes/2
}

// add reports whether there was room.
func (all *lanes) add(l *lane, event *clicks.Event) bool {
	at, before := place{key: event.Key, hour: clicks.HourOf(event.Time)}, 0
	tally := l.open[at]
	switch {
	case tally != nil:
		before = tally.Bytes()
	case l.bytes.Load() > maxLaneBytes || all.bytes.Load() > maxWaitingBytes:
		return false
	default:
		at.key = strings.Clone(at.key) // or it would keep the link's URL in memory too
		tally, before = &clicks.Tally{}, -len(at.key)
		l.open[at] = tally
	}
	tally.Add(event)
	if grown := tally.Bytes() - before; grown != 0 {
		l.openBytes += int64(grown)
		all.grow(l, grown)
	}
	return true
}

// openTallies counts those that the next send will take.
func (all *lanes) openTallies() (count int) {
	for _, l := range all.used {
		if !l.sending.Load() {
			count += len(l.open)
		}
	}
	return count
}

// send starts each lane that has something to send. One that is still waiting for its shard goes on adding up.
func (all *lanes) send() {
	for _, l := range all.used {
		if l.sending.Load() || len(l.open)+len(l.unsent) == 0 {
			continue
		}
		l.sending.Store(true)
		tallies, bytes := l.take()
		all.senders.Go(func() {
			defer l.sending.Store(false)
			all.pack(l, tallies, bytes)
			all.deliver(l)
		})
	}
}

func (l *lane) take() (tallies map[place]*clicks.Tally, bytes int64) {
	tallies, bytes = l.open, l.openBytes
	l.open, l.openBytes = map[place]*clicks.Tally{}, 0
	return tallies, bytes
}

// pack turns tallies into the lane's next batches.
func (all *lanes) pack(l *lane, tallies map[place]*clicks.Tally, bytes int64) {
	var stored []byte
	first := len(l.unsent)
	inOrder := slices.SortedFunc(maps.Keys(tallies), func(a, b place) int { return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.hour, b.hour)) })
	for _, at := range inOrder {
		if len(l.unsent) == first || l.unsent[len(l.unsent)-1].Bytes() >= maxBatchBytes {
			l.sequence++
			l.unsent = append(l.unsent, clicks.Batch{Prefix: l.prefix, Sender: all.sender, Sequence: l.sequence, Made: clicks.HourOf(all.config.Clock())})
		}
		stored = tallies[at].AppendTo(stored[:0])
		l.unsent[len(l.unsent)-1].Add(at.key, at.hour, stored)
	}
	for _, batch := range l.unsent[first:] {
		bytes -= int64(batch.Bytes())
	}
	all.grow(l, -int(bytes))
}

func (all *lanes) deliver(l *lane) {
	for len(l.unsent) > 0 && all.running.Err() == nil {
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
		tallies, bytes := l.take()
		all.pack(l, tallies, bytes)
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
