package shard

import (
	"context"
	"slices"
	"strings"
	"time"

	"shortring/internal/audit"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// eventList gathers the events of one entry of the log, so that a record and its event are stored together or not at all.
type eventList []prefixEvent

type prefixEvent struct {
	audit.Event
	prefix byte
}

func (l *eventList) add(prefix byte, events []audit.Event) {
	for _, event := range events {
		if len(event.Subjects) == 0 {
			continue // its row would read as damage
		}
		if i := slices.IndexFunc(*l, func(held prefixEvent) bool { return held.prefix == prefix && held.Act == event.Act }); i >= 0 {
			(*l)[i].Subjects = append((*l)[i].Subjects, event.Subjects...)
		} else {
			event.Subjects = slices.Clip(event.Subjects) // it is the caller's
			*l = append(*l, prefixEvent{Event: event, prefix: prefix})
		}
	}
}

// appendEvents gives each event a microsecond of its own.
func (s *replica) appendEvents(commands []byte, events eventList) []byte {
	for _, event := range events {
		id := audit.NewID(s.nextEventTime(), event.prefix)
		commands = appendCommand(commands, rowCommand, string(tallies.EventKey(id)), nil, event.Encode())
	}
	return commands
}

// nextEventTime returns the present microsecond, or the one after the last event's if that is no earlier.
// It does follow a clock that is set far back, or a wrong one would go on dating events after it was put right.
func (s *replica) nextEventTime() int64 {
	const farBack = int64(time.Minute / time.Microsecond)
	for {
		last := s.lastEvent.Load()
		next := s.clock.Read().Stamp().UnixMicro()
		if next <= last && last-next < farBack {
			next = last + 1
		}
		if s.lastEvent.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Audit implements wire.Shard.
func (s *replica) Audit(ctx context.Context, query audit.Query) (page audit.Page, err error) {
	before, pace := s.catalog.Current(), pace{slot: s.searching, began: time.Now()}
	defer pace.end()
	err = s.readTallies(ctx, func(ctx context.Context, r *tallies.Reader) error {
		page.LostAt = s.lostAt()
		return r.Events(query.After, query.Oldest, func(id audit.ID, event audit.Event) bool {
			found := len(page.Entries)
			if strings.IndexByte(query.Prefixes, id.Prefix()) >= 0 {
				page.Entries = query.Pick(page.Entries, id, event)
			}
			if len(page.Entries) == found {
				pace.misses++
			}
			// The first event may be the one in which the last page ended, and then is no progress.
			if (query.After == nil || id != query.After.ID || len(page.Entries) > 0) && (len(page.Entries) >= query.Limit || !pace.goOn(ctx)) {
				page.Next = &audit.Position{ID: id}
			}
			return page.Next == nil
		})
	})
	for _, prefix := range []byte(query.Prefixes) {
		if !s.heldSince(before, prefix) {
			return audit.Page{}, wire.ErrMoved
		}
	}
	return audit.Merge([]audit.Page{page}, query.Limit), err
}

// trimAudit drops the events that are past the retention.
func (s *replica) trimAudit(ctx context.Context, now time.Time) error {
	if s.config.AuditRetention == 0 {
		return nil
	}
	oldest, due := audit.NewID(now.Add(-s.config.AuditRetention).UnixMicro(), 0), false
	err := s.readTallies(ctx, func(_ context.Context, r *tallies.Reader) error {
		return r.Events(&audit.Position{ID: oldest}, 0, func(audit.ID, audit.Event) bool { due = true; return false })
	})
	if err != nil || !due {
		return err
	}
	return s.commit(ctx, nil, func() []byte { return appendCommand(nil, trimCommand, string(tallies.EventKey(oldest)), nil, nil) })
}
