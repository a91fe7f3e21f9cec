package leader

import (
	"context"
	"errors"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

const (
	sweepInterval = 24 * time.Hour

	// sweptPerEntry and sweepRest hold a sweep to 1,000 links a second.
	sweptPerEntry = 100
	sweepRest     = 100 * time.Millisecond
)

// keepSweeping deletes links that expired long ago. Each leader begins with a sweep, which costs one seek
// if nothing is due, so that no run of restarts or elections can put it off.
func (j *Jobs) keepSweeping(ctx context.Context) {
	for wait := time.Duration(0); j.KeepExpired > 0 && pace.Wait(ctx, wait); {
		wait = sweepInterval
		swept, err := j.Sweep(ctx)
		if swept > 0 {
			j.Logger.Info("sweep: deleted links that expired long ago", "links", swept)
		}
		if err != nil && ctx.Err() == nil {
			j.Logger.Warn("sweep: it stopped short, and will be tried again", "cause", err)
			wait = time.Minute
		}
	}
}

// Sweep deletes the links that expired more than KeepExpired ago, and counts them.
// It does nothing while the replica trusts no time.
func (j *Jobs) Sweep(ctx context.Context) (swept int, err error) {
	now := j.Replica.SafeTime(ctx)
	if now.IsZero() {
		return 0, nil
	}
	var after meta.Entry
	for {
		var due []link.Record
		if due, after, err = j.dueForSweep(now, after); err != nil {
			return swept, err
		}
		stored, err := j.deleteExpired(ctx, due, now)
		swept += stored
		if err != nil || after == nil || !pace.Wait(ctx, sweepRest) {
			return swept, err
		}
	}
}

// dueForSweep returns some links that are due, and the entry of the index to go on after, or nil at the end.
func (j *Jobs) dueForSweep(now time.Time, after meta.Entry) ([]link.Record, meta.Entry, error) {
	view, err := j.State.View()
	if err != nil {
		return nil, nil, err
	}
	defer view.Close()
	return view.Expired(now.Add(-j.KeepExpired), after, sweptPerEntry)
}

// deleteExpired deletes the given expired links, and returns how many it deleted. It skips a link that was changed
// meanwhile, and a link whose prefix is being handed over, which the new group will delete.
func (j *Jobs) deleteExpired(ctx context.Context, records []link.Record, now time.Time) (deleted int, err error) {
	if len(records) == 0 {
		return 0, nil
	}
	writes := make([]wire.Write, len(records))
	for i, record := range records {
		writes[i] = asSwept(record, now)
	}
	for _, answer := range wire.PutAll(ctx, j.Replica, writes) {
		switch {
		case answer.Err == nil:
			deleted++
		case errors.Is(answer.Err, wire.ErrConflict), errors.Is(answer.Err, wire.ErrFrozen), errors.Is(answer.Err, wire.ErrMoved):
		default:
			err = answer.Err
		}
	}
	return deleted, err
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
