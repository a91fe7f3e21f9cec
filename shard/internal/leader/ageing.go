package leader

import (
	"context"
	"errors"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

const (
	ageInterval = 6 * time.Hour

	// agedPerEntry limits the commands that age or drop tallies and rows in one log entry, and so how long that entry
	// holds up the writes behind it.
	agedPerEntry = 128
)

// errFound stops a scan at its first row.
var errFound = errors.New("there is such a row")

func (j *Jobs) keepAgeing(ctx context.Context) {
	for wait := time.Duration(0); pace.Wait(ctx, wait); {
		wait = ageInterval
		if err := j.Age(ctx, j.Replica.SafeTime(ctx)); err != nil && ctx.Err() == nil {
			j.Logger.Warn("old click tallies cannot be rolled up yet", "cause", err)
			wait = time.Minute
		}
	}
}

// Age has every replica roll hourly tallies up into days, and drop the tallies and rows that are past their retention.
// At the zero time nothing is old.
func (j *Jobs) Age(ctx context.Context, now time.Time) error {
	return j.inLongView(ctx, func(ctx context.Context, view state.View) error {
		err := j.ageTallies(ctx, view, now)
		for _, of := range table.All() {
			err = errors.Join(err, j.trim(ctx, view, of, now))
		}
		return err
	})
}

func (j *Jobs) ageTallies(ctx context.Context, view state.View, now time.Time) error {
	ages := tallies.AgesAt(now, j.ClickRetention)
	due := commandBatch{replica: j.Replica, limit: agedPerEntry}
	pacer := pace.New(state.BackgroundSchedule)
	err := view.Tallies(func(reader *tallies.Reader) error {
		aged, err := reader.HasAged(ages)
		if err == nil && aged {
			err = due.extend(ctx, due.commands.Age(nil, ages))
		}
		if err != nil {
			return err
		}
		return reader.RowsWithoutTallies(cluster.AllPrefixes, func(key, value []byte) error {
			pacer.SmallStep()
			if !ages.Forgets(key, value) {
				return ctx.Err()
			}
			return due.extend(ctx, due.commands.Age(key, ages))
		})
	})
	if err != nil {
		return err
	}
	return due.flush(ctx)
}

// trim drops a table's rows that are past their retention, if it has any.
func (j *Jobs) trim(ctx context.Context, view state.View, of *table.Table, now time.Time) error {
	if of.ExpiredBefore == nil || now.IsZero() {
		return nil
	}
	before := of.ExpiredBefore(now, j.RowRetention)
	if before == "" {
		return nil
	}
	if err := view.Rows(of.Key(), before, func(table.Row) error { return errFound }); !errors.Is(err, errFound) {
		return err
	}
	return j.Replica.Commit(ctx, nil, func(state.View) (commands state.Commands, _ error) { return commands.Trim(before), nil })
}
