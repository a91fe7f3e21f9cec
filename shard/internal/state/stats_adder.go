package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// linkGroups is the groups that a link is in.
type linkGroups []*clicks.Group

// noGroups is shared by the links that are in none. It is never changed.
var noGroups linkGroups

// adder adds batches of a report's links to one sum.
type adder struct {
	report *report
	sum    *clicks.Sum

	// links is the present batch, and shares has an element for each of its links.
	links  clicks.Links
	shares []linkShare
	// lastGroups are those of the link before, whose group has lastName. The next link is often on the same domain.
	lastGroups *linkGroups
	lastName   string
}

// linkShare is a link's part in a sum.
type linkShare struct {
	groups *linkGroups
	clicks int64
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
	a.links.Reset()
	a.shares = a.shares[:0]
	a.lastGroups = nil
	r.picking.Lock()
	defer r.picking.Unlock()
	if r.picker.ended {
		return nil, true, nil
	}
	_, byKey := r.query.GroupBy.OfKey("")
	unreadable, err = r.picker.next(r.batchLinks, a.groupsOfFacets, func(key string, groups *linkGroups) {
		if byKey {
			groups = a.groupsOfKey(key)
		}
		if groups != nil {
			a.links.Add(key)
			a.shares = append(a.shares, linkShare{groups: groups})
		}
	})
	return unreadable, r.picker.ended, err
}

func (a *adder) groupsOfFacets(facets link.Facets) *linkGroups {
	if !a.report.picker.needsFacets {
		return &noGroups
	}
	return a.groupsNamed(a.report.query.GroupBy.OfFacets(facets)...)
}

func (a *adder) groupsOfKey(key string) *linkGroups {
	name, _ := a.report.query.GroupBy.OfKey(key)
	if a.lastGroups == nil || name != a.lastName {
		a.lastName = name
		a.lastGroups = a.groupsNamed(name)
	}
	return a.lastGroups
}

// groupsNamed returns the wanted groups among some, or nil if a link that is in just those is to be left out.
func (a *adder) groupsNamed(names ...string) *linkGroups {
	r := a.report
	var groups []*clicks.Group
	for _, name := range names {
		id := r.query.GroupBy.ID(name)
		if r.wanted != nil && !r.wanted[id] {
			continue
		}
		group := a.sum.Groups.Named(id, name)
		// Format 1 let a link have two tags that differ only in their spaces.
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	switch {
	case len(groups) > 0:
		return new(linkGroups(groups))
	case r.query.SkipOthers:
		return nil
	}
	return &noGroups
}

// add adds the clicks of the batch to the sum. It fails if a link whose record cannot be read has any, since leaving
// them out would make the sum wrong in silence.
func (a *adder) add(ctx context.Context, unreadable []string) error {
	s := a.report.state
	slices.Sort(unreadable)
	err := s.clicks.read(func(reader *tallies.Reader) error {
		refuse := func(int, clicks.Added) error {
			return fmt.Errorf("%w, so its clicks cannot be placed", wire.ErrUnreadable)
		}
		if err := reader.AddUp(a.sum, clicks.LinksOf(unreadable...), refuse, s.betweenTallies(ctx)); err != nil {
			return err
		}
		return reader.AddUp(a.sum, &a.links, a.took, s.betweenTallies(ctx))
	})
	for link, key := range a.links.Keys() {
		a.sum.Enter(clicks.Leader{Key: key, Clicks: a.shares[link].clicks})
	}
	a.sum.Groups.Trim()
	return cmp.Or(err, ctx.Err())
}

// took gives a tally that the sum has taken to its link and to that link's groups.
func (a *adder) took(link int, added clicks.Added) error {
	share := &a.shares[link]
	share.clicks += added.Clicks
	for _, group := range *share.groups {
		if err := a.sum.Groups.Add(group, added.Clicks, added.Visitors); err != nil {
			return err
		}
	}
	return nil
}
