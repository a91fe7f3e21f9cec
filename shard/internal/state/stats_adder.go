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
	// spellings holds the facets that the batch groups by. A facet's class is its place here.
	spellings []spelling
}

// spelling is the name of a group as some links spell it.
type spelling struct {
	name string
	// number is that of the group. It is set, and the group learns the spelling, only once a selected link has it. A
	// report must not show how a link that the caller may not see spells a name.
	number   int32
	numbered bool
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
	a.spellings = a.spellings[:0]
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
		a.spellings = append(a.spellings, spelling{name: facet.Value})
		return int32(len(a.spellings) - 1)
	}
	var groups []int32
	byKey := grouping.GoesByKey()
	unreadable, err = r.picker.next(r.batchLinks, classify, func(key []byte, classes []int32) {
		groups = groups[:0]
		if byKey {
			groups = withNumber(groups, a.numberOf(grouping.OfKey(key), ""))
		}
		for _, class := range classes {
			spelt := &a.spellings[class]
			if !spelt.numbered {
				spelt.number = a.numberOf([]byte(grouping.ID(spelt.name)), spelt.name)
				spelt.numbered = true
			}
			groups = withNumber(groups, spelt.number)
		}
		if len(groups) > 0 || !r.query.SkipOthers {
			a.batch.Add(key, groups)
		}
	})
	return unreadable, r.picker.ended, err
}

// withNumber adds the number of a group that is wanted and new. Two facets of a link may have the same group, since
// format 1 let it have tags that differ only in their spaces.
func withNumber(groups []int32, number int32) []int32 {
	if number == unwanted || slices.Contains(groups, number) {
		return groups
	}
	return append(groups, number)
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
