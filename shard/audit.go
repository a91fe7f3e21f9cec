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

// deedList gathers the deeds of one entry of the log, so that a record and its deed are stored together or not at all.
type deedList []prefixDeed

type prefixDeed struct {
	audit.Deed
	prefix byte
}

func (l *deedList) add(prefix byte, deeds []audit.Deed) {
	for _, deed := range deeds {
		if len(deed.Subjects) == 0 {
			continue // its row would read as damage
		}
		if i := slices.IndexFunc(*l, func(held prefixDeed) bool { return held.prefix == prefix && held.Act == deed.Act }); i >= 0 {
			(*l)[i].Subjects = append((*l)[i].Subjects, deed.Subjects...)
		} else {
			deed.Subjects = slices.Clip(deed.Subjects) // it is the caller's
			*l = append(*l, prefixDeed{Deed: deed, prefix: prefix})
		}
	}
}

// appendDeeds gives each deed a microsecond of its own.
func (s *replica) appendDeeds(commands []byte, deeds deedList) []byte {
	for _, deed := range deeds {
		id := audit.NewID(s.nextDeedTime(), deed.prefix)
		commands = appendCommand(commands, rowCommand, string(tallies.DeedKey(id)), nil, deed.Encode())
	}
	return commands
}

// nextDeedTime returns the present microsecond, or the one after the last deed's if that is no earlier.
// It does follow a clock that is set far back, or a wrong one would go on dating deeds after it was put right.
func (s *replica) nextDeedTime() int64 {
	const farBack = int64(time.Minute / time.Microsecond)
	for {
		last := s.lastDeed.Load()
		next := s.clock.Read().Stamp().UnixMicro()
		if next <= last && last-next < farBack {
			next = last + 1
		}
		if s.lastDeed.CompareAndSwap(last, next) {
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
		return r.Deeds(query.After, query.Oldest, func(id audit.ID, deed audit.Deed) bool {
			found := len(page.Entries)
			if strings.IndexByte(query.Prefixes, id.Prefix()) >= 0 {
				page.Entries = query.Pick(page.Entries, id, deed)
			}
			if len(page.Entries) == found {
				pace.misses++
			}
			// The first deed may be the one in which the last page ended, and then is no progress.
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

// trimAudit drops the deeds that are past the retention.
func (s *replica) trimAudit(ctx context.Context, now time.Time) error {
	if s.config.AuditRetention == 0 {
		return nil
	}
	oldest, due := audit.NewID(now.Add(-s.config.AuditRetention).UnixMicro(), 0), false
	err := s.readTallies(ctx, func(_ context.Context, r *tallies.Reader) error {
		return r.Deeds(&audit.Position{ID: oldest}, 0, func(audit.ID, audit.Deed) bool { due = true; return false })
	})
	if err != nil || !due {
		return err
	}
	return s.commit(ctx, nil, func() []byte { return appendCommand(nil, trimCommand, string(tallies.DeedKey(oldest)), nil, nil) })
}
