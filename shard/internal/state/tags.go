package state

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// tagBatchLinks is how many links a list of tags takes between two looks at the time.
const tagBatchLinks = 65_536

// Tags returns the first tags that a query asks for, with their links and clicks.
func (v View) Tags(ctx context.Context, query wire.TagQuery) (wire.TagPage, error) {
	s := v.state
	tags, progress, err := runJob(ctx, s, query.Job, false, query, func() job[[]wire.TagTotal] {
		t := &tagList{state: s, query: query, totals: map[string]*wire.TagTotal{}}
		t.picker = picker{selection: s.newSelection(query.Filter, query.Prefixes), needsFacets: true}
		return t
	})
	return wire.TagPage{Progress: progress, Tags: tags}, err
}

// tagList is the job of listing tags. It keeps only the first tags that it has met so far. A tag that is pushed out can
// never be among the first again, so those that stay have been counted from the start.
type tagList struct {
	state  *State
	query  wire.TagQuery
	picker picker
	totals map[string]*wire.TagTotal
	// pastLast, unless it is empty, is the id of the first tag that was pushed out.
	pastLast string
}

// linkTag is a tag as one link spells it.
type linkTag struct{ id, name string }

func (t *tagList) wants(id string) bool {
	return strings.HasPrefix(id, t.query.Start) && id > t.query.After && t.mayStay(id)
}

func (t *tagList) mayStay(id string) bool {
	return t.pastLast == "" || id < t.pastLast
}

func (t *tagList) bytes() int {
	return len(t.totals) * (128 + 2*link.MaxTagBytes)
}

func (t *tagList) step(ctx context.Context, until time.Time) (tags []wire.TagTotal, _ wire.Progress, _ error) {
	for !t.picker.ended {
		err := t.addBatch()
		if err == nil {
			err = ctx.Err()
		}
		if err != nil || !t.picker.ended && time.Now().After(until) {
			return nil, progressOf(t.picker.seen, t.state.totals().Links), err
		}
	}
	for _, id := range t.trim() {
		tags = append(tags, *t.totals[id])
	}
	return tags, wire.Progress{}, nil
}

// tagBatch is some links in the order of their keys, each with the places of its wanted tags in a list of spellings.
type tagBatch struct {
	spellings []linkTag
	links     clicks.Links
	// places holds those of each link in turn, and ends says where each link's end.
	places []int32
	ends   []int
}

func (t *tagList) nextBatch() (b tagBatch, err error) {
	classify := func(facet link.Facet) int32 {
		if facet.Kind != link.ByTag || !t.wants(link.FoldTag(facet.Value)) {
			return unwanted
		}
		b.spellings = append(b.spellings, linkTag{id: link.FoldTag(facet.Value), name: facet.Value})
		return int32(len(b.spellings) - 1)
	}
	unreadable, err := t.picker.next(tagBatchLinks, classify, func(key []byte, places []int32) {
		if len(places) > 0 {
			b.links.Add(key)
			b.places = append(b.places, places...)
			b.ends = append(b.ends, len(b.places))
		}
	})
	if err == nil && len(unreadable) > 0 {
		err = wire.ErrUnreadable
	}
	return b, err
}

func (t *tagList) addBatch() error {
	b, err := t.nextBatch()
	if err != nil {
		return err
	}
	return t.state.clicks.read(func(reader *tallies.Reader) error {
		var (
			pacer   pace.Pacer
			counted []*wire.TagTotal
		)
		start := 0
		for i, end := range b.ends {
			allTime, err := reader.AllTime(b.links.Key(i))
			if err != nil {
				return err
			}
			counted = counted[:0]
			for _, place := range b.places[start:end] {
				total := t.totalOf(b.spellings[place])
				// Format 1 let a link have two tags that differ only in their spaces.
				if total != nil && !slices.Contains(counted, total) {
					counted = append(counted, total)
					total.Links++
					total.Add(allTime)
				}
			}
			start = end
			pacer.SmallStep()
		}
		return nil
	})
}

// totalOf returns the total of a tag, or nil if the tag has been pushed out.
func (t *tagList) totalOf(tag linkTag) *wire.TagTotal {
	if len(t.totals) > 2*t.query.Limit {
		t.trim()
	}
	total := t.totals[tag.id]
	if total == nil && t.mayStay(tag.id) {
		total = &wire.TagTotal{ID: strings.Clone(tag.id), Name: strings.Clone(tag.name)}
		t.totals[total.ID] = total
	}
	if total != nil && tag.name < total.Name {
		total.Name = strings.Clone(tag.name)
	}
	return total
}

// trim pushes out all but the first tags, and returns the ids of those in order.
func (t *tagList) trim() []string {
	ids := slices.Sorted(maps.Keys(t.totals))
	if len(ids) <= t.query.Limit {
		return ids
	}
	t.pastLast = ids[t.query.Limit]
	for _, id := range ids[t.query.Limit:] {
		delete(t.totals, id)
	}
	return ids[:t.query.Limit]
}
