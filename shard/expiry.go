package shard

import (
	"context"
	"errors"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

const (
	sweepInterval = 24 * time.Hour

	// sweptPerEntry and sweepRest hold a sweep to 1,000 links a second.
	sweptPerEntry = 100
	sweepRest     = 100 * time.Millisecond
)

// keepSweeping deletes links that expired long ago. It is a leader's duty. Each leader begins with a sweep,
// which costs one seek if nothing is due, so no run of restarts or elections can put it off.
func (s *replica) keepSweeping(ctx context.Context) {
	for wait := time.Duration(0); s.config.KeepExpired > 0 && pause(ctx, wait); {
		swept, err := s.sweepNow(ctx)
		if swept > 0 {
			s.logger.Info("sweep: deleted links that expired long ago", "links", swept)
		}
		if wait = sweepInterval; err != nil && ctx.Err() == nil {
			s.logger.Warn("sweep: it stopped short, and will be tried again", "cause", err)
			wait = time.Minute
		}
	}
}

// sweepNow does nothing while the replica trusts no time.
func (s *replica) sweepNow(ctx context.Context) (swept int, err error) {
	now := s.safeTime(ctx)
	if now.IsZero() {
		return 0, nil
	}
	for after := meta.Entry(nil); ; {
		var writes []wire.Write
		if writes, after, err = s.dueForSweep(now, after); err != nil {
			return swept, err
		}
		stored, err := s.storeSwept(ctx, writes)
		if swept += stored; err != nil || after == nil || !pause(ctx, sweepRest) {
			return swept, err
		}
	}
}

// dueForSweep returns the next revisions of some links that are due, and the entry to go on after, or nil at the end.
func (s *replica) dueForSweep(now time.Time, after meta.Entry) (writes []wire.Write, last meta.Entry, err error) {
	release, err := s.use()
	if err != nil {
		return nil, nil, err
	}
	defer release()
	if s.metaLost.Load() {
		return nil, nil, errors.New("the indexes are being rebuilt")
	}
	entries, err := s.meta.Expired(now.Add(-s.config.KeepExpired), after, sweptPerEntry)
	for _, entry := range entries {
		// One that cannot be read is being mended, and the next sweep comes to it.
		if record, err := s.readRecord(entry.Key()); err == nil && entry.Of(record) {
			writes = append(writes, asSwept(record, now))
		}
	}
	if len(entries) == sweptPerEntry {
		last = entries[len(entries)-1]
	}
	return writes, last, err
}

// asSwept returns the write that deletes a link for having expired long ago.
func asSwept(record link.Record, now time.Time) wire.Write {
	record.StateBefore = record.State
	record.State = link.Deleted
	record.Swept = true
	record.Revision++
	record.Updated = link.Stamp(now)
	record.Editor = ""
	event := audit.Event{Act: audit.Act{Kind: "link", Action: "delete"}, Subjects: []string{record.Key}}
	return wire.Write{Record: record, Bulk: true, Audit: []audit.Event{event}}
}

// storeSwept passes over a link that was changed meanwhile, and one whose prefix is moving, which its new group sweeps.
func (s *replica) storeSwept(ctx context.Context, writes []wire.Write) (stored int, err error) {
	if len(writes) == 0 {
		return 0, nil
	}
	for _, answer := range wire.PutAll(ctx, s, writes) {
		switch {
		case answer.Err == nil:
			stored++
		case !errors.Is(answer.Err, wire.ErrConflict) && !errors.Is(answer.Err, wire.ErrFrozen) && !errors.Is(answer.Err, wire.ErrMoved):
			err = answer.Err
		}
	}
	return stored, err
}
