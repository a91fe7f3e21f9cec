package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// A report takes links in batches, and follows each batch through the days. A block of clicks that lies between two
// batches is read twice, so batches should be large. But a step cannot end within a batch, so their size is doubled or
// halved to make each take about batchTime.
const (
	minBatchLinks   = 256
	firstBatchLinks = 16_384
	maxBatchLinks   = 131_072
	batchTime       = 100 * time.Millisecond
)

// Stats adds up the clicks of one link, or of all that a filter picks.
func (v View) Stats(ctx context.Context, query wire.StatsQuery) (wire.StatsReport, error) {
	s := v.state
	sum, progress, err := runJob(ctx, s, query.Job, query, func() job[clicks.Report] { return s.newReport(query) })
	sum.LostAt = s.clicks.lostAt()
	return wire.StatsReport{Progress: progress, Report: sum}, err
}

// report is the job of adding up the tallies that one query asks for.
type report struct {
	state      *State
	query      wire.StatsQuery
	picker     picker[linkGroups]
	sum        *clicks.Sum
	batchLinks int
	// wanted holds the query's OnlyGroups, or is nil if it wants all.
	wanted map[string]bool
	// lastGroups are those of the link before, whose group has lastName. The next link is often on the same domain.
	lastGroups *linkGroups
	lastName   string
}

// linkGroups is the groups that a link is in.
type linkGroups []*clicks.Group

// noGroups is shared by the links that are in none. It is never changed.
var noGroups linkGroups

func (s *State) newReport(query wire.StatsQuery) *report {
	r := &report{state: s, query: query, sum: clicks.NewSum(query.Edges, query.Leaders), batchLinks: firstBatchLinks}
	_, byKey := query.GroupBy.OfKey("")
	r.picker = picker[linkGroups]{
		selection: s.newSelection(query.Filter, query.Prefixes), onlyVisited: true, needsFacets: query.GroupBy != "" && !byKey,
	}
	r.picker.classify = func(facets link.Facets) *linkGroups {
		if !r.picker.needsFacets {
			return &noGroups
		}
		return r.groupsNamed(query.GroupBy.OfFacets(facets)...)
	}
	if len(query.OnlyGroups) == 0 {
		return r
	}
	r.wanted = map[string]bool{}
	for _, id := range query.OnlyGroups {
		r.wanted[id] = true
	}
	if query.GroupBy == link.ByLink && query.SkipOthers {
		r.picker.source = fromKeys
		r.picker.keys = query.OnlyGroups
	}
	return r
}

// groupsNamed returns the wanted groups among some, or nil if a link that is in just those is to be left out.
func (r *report) groupsNamed(names ...string) *linkGroups {
	var groups []*clicks.Group
	for _, name := range names {
		id := r.query.GroupBy.ID(name)
		if r.wanted != nil && !r.wanted[id] {
			continue
		}
		// Format 1 let a link have two tags that differ only in their spaces.
		if group := r.sum.Groups.Named(id, name); !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 && r.query.SkipOthers {
		return nil
	}
	if len(groups) == 0 {
		return &noGroups
	}
	return new(linkGroups(groups))
}

// groupsOfKey is like groupsNamed, for a grouping that goes by a link's key.
func (r *report) groupsOfKey(key string) *linkGroups {
	name, _ := r.query.GroupBy.OfKey(key)
	if r.lastGroups == nil || name != r.lastName {
		r.lastName = name
		r.lastGroups = r.groupsNamed(name)
	}
	return r.lastGroups
}

func (r *report) bytes() int {
	return r.sum.Total.Bytes() + r.sum.Groups.Bytes()
}

func (r *report) step(ctx context.Context, until time.Time) (clicks.Report, wire.Progress, error) {
	if r.query.Key != "" {
		err := r.addOnlyLink(ctx)
		return r.sum.Report(), wire.Progress{}, err
	}
	var batch reportBatch
	for !r.picker.ended {
		began := time.Now()
		err := r.addBatch(ctx, &batch)
		if took := time.Since(began); took < batchTime/2 {
			r.batchLinks = min(2*r.batchLinks, maxBatchLinks)
		} else if took > 2*batchTime {
			r.batchLinks = max(r.batchLinks/2, minBatchLinks)
		}
		if err != nil || !r.picker.ended && time.Now().After(until) {
			return clicks.Report{}, progressOf(r.picker.seen, r.state.totals().Links), err
		}
	}
	return r.sum.Report(), wire.Progress{}, nil
}

// addOnlyLink adds the clicks of the query's one link, which may be deleted.
func (r *report) addOnlyLink(ctx context.Context) error {
	return r.state.clicks.read(func(reader *tallies.Reader) error {
		// An erased link has no visits here, even while its tallies are still stored.
		total, err := reader.Summary(r.query.Key)
		if err != nil || total.Clicks+total.Bots == 0 {
			return err
		}
		return reader.AddUp(r.sum, clicks.LinksOf(r.query.Key), ignoreAdded, r.yielding(ctx))
	})
}

func ignoreAdded(int, clicks.Added) error {
	return nil
}

// yielding returns the function that a report calls between pieces of its work on the tallies.
func (r *report) yielding(ctx context.Context) func() error {
	return func() error {
		pace.Yield()
		if err := ctx.Err(); err != nil {
			return err
		}
		return r.state.clicks.stillUsable()
	}
}

// reportBatch is some links in the order of their keys, with the groups and the clicks of each.
type reportBatch struct {
	links  clicks.Links
	groups []*linkGroups
	clicks []int64
}

// pick fills the batch with the next links.
func (r *report) pick(b *reportBatch) (unreadable []string, err error) {
	b.links.Reset()
	b.groups = b.groups[:0]
	r.lastGroups = nil
	_, byKey := r.query.GroupBy.OfKey("")
	unreadable, err = r.picker.next(r.batchLinks, func(key string, groups *linkGroups) {
		if byKey {
			groups = r.groupsOfKey(key)
		}
		if groups != nil {
			b.links.Add(key)
			b.groups = append(b.groups, groups)
		}
	})
	b.clicks = slices.Grow(b.clicks[:0], len(b.groups))[:len(b.groups)]
	clear(b.clicks)
	return unreadable, err
}

func (r *report) addBatch(ctx context.Context, b *reportBatch) error {
	unreadable, err := r.pick(b)
	if err != nil {
		return err
	}
	took := func(link int, added clicks.Added) error {
		b.clicks[link] += added.Clicks
		if r.query.GroupBy == "" {
			return nil
		}
		for _, group := range *b.groups[link] {
			if err := r.sum.Groups.Add(group, added.Clicks, added.Visitors); err != nil {
				return err
			}
		}
		return nil
	}
	err = r.state.clicks.read(func(reader *tallies.Reader) error {
		// Leaving out the clicks of a link whose record cannot be read would make the sum wrong in silence.
		slices.Sort(unreadable)
		refuse := func(int, clicks.Added) error {
			return fmt.Errorf("%w, so its clicks cannot be placed", wire.ErrUnreadable)
		}
		if err := reader.AddUp(r.sum, clicks.LinksOf(unreadable...), refuse, r.yielding(ctx)); err != nil {
			return err
		}
		return reader.AddUp(r.sum, &b.links, took, r.yielding(ctx))
	})
	for link, key := range b.links.Keys() {
		r.sum.Enter(clicks.Leader{Key: key, Clicks: b.clicks[link]})
	}
	r.sum.Groups.Trim()
	if err != nil {
		return err
	}
	return ctx.Err()
}
