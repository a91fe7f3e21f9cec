package state

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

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
	tags, progress, err := runJob(ctx, s, query.Job, query, func() job[[]wire.TagTotal] {
		t := &tagList{state: s, query: query, totals: map[string]*wire.TagTotal{}}
		t.picker = picker[linkTags]{selection: s.newSelection(query.Filter, query.Prefixes), needsFacets: true}
		return t
	})
	return wire.TagPage{Progress: progress, Tags: tags}, err
}

// tagList is the job of listing tags. It keeps only the first tags that it has met so far. A tag that is pushed out can
// never be among the first again, so those that stay have been counted from the start.
type tagList struct {
	state  *State
	query  wire.TagQuery
	picker picker[linkTags]
	totals map[string]*wire.TagTotal
	// pastLast, unless it is empty, is the id of the first tag that was pushed out.
	pastLast string
}

// linkTags is the wanted tags that a link has.
type linkTags []linkTag

// linkTag is a tag as one link spells it.
type linkTag struct{ id, name string }

func (t *tagList) wantedAmong(facets link.Facets) *linkTags {
	var tags linkTags
	for _, name := range facets.Tags {
		id := link.FoldTag(name)
		isNew := !slices.ContainsFunc(tags, func(tag linkTag) bool { return tag.id == id })
		if isNew && strings.HasPrefix(id, t.query.Start) && id > t.query.After && t.mayStay(id) {
			tags = append(tags, linkTag{id: id, name: name})
		}
	}
	if len(tags) == 0 {
		return nil
	}
	return &tags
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

func (t *tagList) addBatch() error {
	var (
		keys []string
		tags []*linkTags
	)
	unreadable, err := t.picker.next(tagBatchLinks, t.wantedAmong, func(key string, its *linkTags) {
		keys = append(keys, key)
		tags = append(tags, its)
	})
	if err != nil {
		return err
	}
	if len(unreadable) > 0 {
		return wire.ErrUnreadable
	}
	return t.state.clicks.read(func(reader *tallies.Reader) error {
		var pacer pace.Pacer
		for i, key := range keys {
			allTime, err := reader.AllTime(key)
			if err != nil {
				return err
			}
			for _, tag := range *tags[i] {
				if total := t.totalOf(tag); total != nil {
					total.Links++
					total.Add(allTime)
				}
			}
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
