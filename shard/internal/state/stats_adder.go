package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// adder adds batches of a report's links to one sum.
type adder struct {
	report *report
	sum    *clicks.Sum

	// batch holds the present links, and numbers the numbers of their groups by id.
	batch   clicks.Shares
	numbers map[string]int32
}

// run adds one batch, and then more until a time or until there are none.
func (a *adder) run(ctx context.Context, until time.Time) error {
	for {
		began := time.Now()
		unreadable, isLast, err := a.pick()
		if err == nil {
			err = a.add(ctx, unreadable)
		}
		a.report.noteBatchTime(time.Since(began))
		if err != nil || isLast || time.Now().After(until) {
			return err
		}
	}
}

// pick fills the batch with the report's next links, if any are left.
func (a *adder) pick() (unreadable []string, isLast bool, err error) {
	r := a.report
	a.batch.Reset()
	a.numbers = map[string]int32{}
	r.picking.Lock()
	defer r.picking.Unlock()
	if r.picker.ended {
		return nil, true, nil
	}
	grouping := r.query.GroupBy
	classify := func(facet link.Facet) int32 {
		if facet.Kind != grouping {
			return unwanted
		}
		return a.numberOf([]byte(grouping.ID(facet.Value)), facet.Value)
	}
	var ofKey []int32
	byKey := grouping.GoesByKey()
	unreadable, err = r.picker.next(r.batchLinks, classify, func(key []byte, groups []int32) {
		if byKey {
			ofKey = withClass(ofKey[:0], a.numberOf(grouping.OfKey(key), ""))
			groups = ofKey
		}
		if len(groups) > 0 || !r.query.SkipOthers {
			a.batch.Add(key, groups)
		}
	})
	return unreadable, r.picker.ended, err
}

// numberOf returns the number of a group in the batch, or unwanted. An empty name is the same as the id.
func (a *adder) numberOf(id []byte, name string) int32 {
	if a.report.wanted != nil && !a.report.wanted[string(id)] {
		return unwanted
	}
	number, known := a.numbers[string(id)]
	if known && name == "" {
		return number
	}
	// A known group is looked up too, so that it learns this spelling of its name.
	group := a.sum.Groups.Named(string(id), cmp.Or(name, string(id)))
	if !known {
		number = a.batch.Number(group)
		a.numbers[group.ID] = number
	}
	return number
}

// add adds the clicks of the batch to the sum. It fails if a link whose record cannot be read has any, since leaving
// them out would make the sum wrong in silence.
func (a *adder) add(ctx context.Context, unreadable []string) error {
	s := a.report.state
	slices.Sort(unreadable)
	unplaced := clicks.NewSum(a.report.query.Edges, 0)
	err := s.clicks.read(func(reader *tallies.Reader) error {
		step := s.betweenTallies(ctx)
		return errors.Join(reader.AddUp(unplaced, clicks.SharesOf(unreadable...), step), reader.AddUp(a.sum, &a.batch, step))
	})
	if err == nil && unplaced.Total.Clicks+unplaced.Total.Bots > 0 {
		err = fmt.Errorf("%w, so its clicks cannot be placed", wire.ErrUnreadable)
	}
	a.sum.Finish(&a.batch)
	return cmp.Or(err, ctx.Err())
}
