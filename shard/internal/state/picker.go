package state

import (
	"slices"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

const (
	// facetsPerRead is how many links' facets take as long to read as one record by its key.
	facetsPerRead = 300

	// readsPerBatch limits a batch whose records must be read.
	readsPerBatch = 8192

	// maxBatchClasses limits the different facets in a batch, each tag counted by itself, and so the batch's memory.
	maxBatchClasses = 16_384
)

// source says where a picker takes its links from.
type source int

const (
	// fromFacets reads no record, and is the usual way.
	fromFacets source = iota + 1
	// fromIndexes reads the records of the links that the indexes have for the filter.
	fromIndexes
	// fromClicks reads the records of all links that have had a visit. It needs no index.
	fromClicks
	// fromKeys reads the records of some given links.
	fromKeys
)

// picker goes through the links of a selection in batches, for a query that adds them up. It gives each link a Class,
// which is whatever the query makes of the link's facets.
type picker[Class any] struct {
	*selection
	// needsFacets says that a class depends on the facets. onlyVisited says that links without visits may be left out.
	needsFacets, onlyVisited bool

	source source
	// lastKey, lastEntry and keys say where the source goes on. seen counts the links that it has given.
	lastKey   string
	lastEntry *link.Position
	keys      []string
	seen      int64
	ended     bool
}

// chooseSource picks the quickest source that the shard has for the selection.
func (p *picker[Class]) chooseSource() error {
	s := p.state
	// Indexes that were rebuilt while a record was damaged lack that link.
	if p.onlyVisited && (s.indexesLost.Load() || s.damage.leftOutOfIndexes.Load()) {
		p.source = fromClicks
		return nil
	}
	if s.indexesLost.Load() {
		return errNoIndexes
	}
	links := s.totals().Links
	p.source = fromIndexes
	other := fromIndexes
	switch {
	case s.indexes.HasFacets() && p.filter.NeedsOnlyFacets():
		other = fromFacets
		links /= facetsPerRead
	case p.onlyVisited:
		other = fromClicks
		// Each batch from the indexes is spread over all keys, and so reads all blocks of clicks.
		links = min(links, 8*readsPerBatch)
	}
	few, err := p.hasAtMost(links)
	if !few {
		p.source = other
	}
	return err
}

// next visits a batch of at most limit links, in the order of their keys. It returns the keys that might have been
// among them, but whose records cannot be read. classify returns a selected link's class, or nil to leave the link out.
func (p *picker[Class]) next(
	limit int, classify func(link.Facets) *Class, visit func(key string, class *Class),
) (unreadable []string, err error) {
	if p.source == 0 {
		if err := p.chooseSource(); err != nil {
			return nil, err
		}
	}
	if p.source == fromFacets {
		return nil, p.nextFacets(limit, classify, visit)
	}
	keys, err := p.nextKeys(min(limit, readsPerBatch))
	p.seen += int64(len(keys))
	keys = slices.DeleteFunc(keys, func(key string) bool { return !p.mayHave(key) })
	if p.source == fromClicks && p.filter.PicksAll() && !p.needsFacets {
		// The clicks themselves say which links are deleted.
		class := classify(link.Facets{})
		for _, key := range keys {
			visit(key, class)
		}
		return nil, err
	}
	return p.read(keys, func(record *link.Record) {
		if class := classify(record.Facets()); class != nil {
			visit(record.Key, class)
		}
	}), err
}

func (p *picker[Class]) nextKeys(limit int) (keys []string, err error) {
	switch p.source {
	case fromIndexes:
		found, err := p.candidates(p.lastEntry, limit)
		p.lastEntry = found.last
		p.ended = found.last == nil
		slices.Sort(found.keys)
		return found.keys, err
	case fromClicks:
		err = p.state.clicks.read(func(clicks *tallies.Reader) (err error) {
			keys, err = clicks.VisitedAfter(p.lastKey, limit)
			return err
		})
		p.ended = len(keys) < limit
		if !p.ended {
			p.lastKey = keys[len(keys)-1]
		}
		return keys, err
	}
	p.ended = true
	return slices.Compact(slices.Sorted(slices.Values(p.keys))), nil
}

func (p *picker[Class]) nextFacets(limit int, classify func(link.Facets) *Class, visit func(key string, class *Class)) error {
	const linksPerYield = 2048
	if p.state.indexesLost.Load() {
		return errNoIndexes
	}
	links, classes := 0, 0
	classifySelected := func(facets link.Facets) *Class {
		classes += 1 + len(facets.Tags)
		pace.Yield()
		if !p.matcher.MatchesFacets(facets) {
			return nil
		}
		return classify(facets)
	}
	p.ended = true
	err := meta.ReadFacets(p.state.indexes, p.lastKey, classifySelected, func(key string, class *Class) bool {
		if class != nil && p.mayHave(key) {
			visit(key, class)
		}
		links++
		if links%linksPerYield == 0 {
			pace.Yield()
		}
		if links < limit && classes < maxBatchClasses {
			return true
		}
		p.lastKey = key
		p.ended = false
		return false
	})
	p.seen += int64(links)
	return err
}
