package analytics

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/clicks"
	"shortring/ring"
)

const (
	// Past half of either bound, clicks lose their detail. Past all of it, those that need a new tally
	// are dropped. One prefix has less than all, so that its outage costs the others nothing.
	maxLaneBytes    = 64 << 20
	maxWaitingBytes = 192 << 20

	// Events are noted one by one within this part of both bounds, and past it tallied at once.
	notingPart = 6
)

// lane holds the tallies of one prefix's keys.
type lane struct {
	// open is the worker's. It hands that to the lane's courier through sheets, which has room for one.
	open   *sheet
	sheets chan *sheet
	// bytes is all that the lane holds.
	bytes atomic.Int64
}

// lanes is for the worker, and for the couriers that it starts.
type lanes struct {
	config   Config
	sender   clicks.Sender
	metrics  metrics
	byPrefix [128]*lane
	used     []*lane
	bytes    atomic.Int64
	spool    spool
	// merging lets one courier merge at a time, which bounds the memory that merges take.
	merging sync.Mutex

	running  context.Context
	stop     context.CancelFunc
	couriers sync.WaitGroup
}

func (all *lanes) start(config Config, sender clicks.Sender, metrics metrics) {
	all.config, all.sender, all.metrics = config, sender, metrics
	all.spool.config, all.spool.failing = config, map[byte]bool{}
	all.running, all.stop = context.WithCancel(context.Background())
	saved := map[byte][]*segment{}
	for _, seg := range all.spool.load() {
		prefix := seg.batches[0].Prefix
		saved[prefix] = append(saved[prefix], seg)
	}
	for prefix, segments := range saved {
		all.open(prefix, segments)
	}
}

// open starts a lane, which first sends what earlier runs have saved.
func (all *lanes) open(prefix byte, saved []*segment) {
	l := &lane{open: &sheet{}, sheets: make(chan *sheet, 1)}
	all.byPrefix[prefix] = l
	all.used = append(all.used, l)
	waiting := &backlog{prefix: prefix, sender: all.sender, clock: all.config.Clock, spool: &all.spool}
	for _, seg := range saved {
		waiting.addSegment(seg)
	}
	all.couriers.Go((&courier{all: all, lane: l, backlog: waiting}).run)
}

func (all *lanes) of(key string) *lane {
	prefix := ring.Prefix(key)
	if all.byPrefix[prefix] == nil {
		all.open(prefix, nil)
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
		count += len(l.open.rows)
	}
	return count
}

// send hands each open sheet to its courier. A lane whose courier has yet to take the last one goes on adding up.
func (all *lanes) send() {
	for _, l := range all.used {
		if len(l.open.rows) == 0 {
			continue
		}
		select {
		case l.sheets <- l.open:
			l.open = &sheet{}
		default:
		}
	}
}

// close sends what it can within a time, and saves the rest.
func (all *lanes) close(timeout time.Duration) {
	defer all.stop()
	defer time.AfterFunc(timeout, all.stop).Stop()
	for _, l := range all.used {
		l.sheets <- l.open
		close(l.sheets)
	}
	all.couriers.Wait()
}
