package shard

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"shortring/internal/audit"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/state"
)

// eventList gathers the audit events of one log entry, so that a change and its event are stored together or not at
// all.
type eventList []prefixEvent

type prefixEvent struct {
	audit.Event
	prefix byte
}

// add adds events of a prefix. Those that differ only in their subjects become one, so a bulk call costs one row.
func (l *eventList) add(prefix byte, events []audit.Event) {
	for _, event := range events {
		if len(event.Subjects) == 0 {
			// An event without subjects is skipped. If it were stored, its row would fail to decode.
			continue
		}
		i := slices.IndexFunc(*l, func(held prefixEvent) bool { return held.prefix == prefix && held.Act == event.Act })
		if i >= 0 {
			(*l)[i].Subjects = append((*l)[i].Subjects, event.Subjects...)
			continue
		}
		// Clipping makes a later append copy the slice, which belongs to the caller.
		event.Subjects = slices.Clip(event.Subjects)
		*l = append(*l, prefixEvent{Event: event, prefix: prefix})
	}
}

// eventClock gives each audit event a microsecond of its own, which is its id.
type eventClock struct {
	clock *clock.Clock
	// last is the microsecond of the last event that this replica has proposed.
	last atomic.Int64
}

// appendTo adds the commands that store the events.
func (c *eventClock) appendTo(commands state.Commands, events eventList) state.Commands {
	for _, event := range events {
		id := audit.NewID(c.next(), event.prefix)
		commands = commands.SetRow(table.Row{Key: table.AuditKey(id), Value: event.Encode()})
	}
	return commands
}

// next returns the present microsecond, or the one after the last event's if the present is no later than that. If the
// clock has been set far back, next goes back with it. Otherwise events would still get dates in the future after a
// wrong clock had been put right.
func (c *eventClock) next() int64 {
	const farBack = int64(time.Minute / time.Microsecond)
	for {
		last := c.last.Load()
		next := c.clock.Read().Stamp().UnixMicro()
		if next <= last && last-next < farBack {
			next = last + 1
		}
		if c.last.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Audit implements wire.Shard.
func (s *replica) Audit(ctx context.Context, query audit.Query) (page audit.Page, err error) {
	before := s.catalog.Current()
	ctx, view, err := s.state.LongView(ctx)
	if err == nil {
		defer view.Close()
		page, err = view.Audit(ctx, query)
	}
	if !s.heldAllSince(before, query.Prefixes) {
		return audit.Page{}, wire.ErrMoved
	}
	return page, err
}
