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

	// maxBatchClasses limits the different facets in a batch, and so the batch's memory.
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

// unwanted is the class of a facet that a query has no use for.
const unwanted = -1

// classifier gives a facet a number of the query's own choosing, which is called its class. Or it returns unwanted.
// It may be given the facets of links that are not selected.
type classifier func(link.Facet) int32

// linkVisitor is given a link with the classes of its facets. Both are valid only during the visit.
type linkVisitor func(key []byte, classes []int32)

// picker goes through the links of a selection in batches, for a query that adds them up.
type picker struct {
	*selection
	// needsFacets says that the query classifies facets. onlyVisited says that links without visits may be left out.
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
func (p *picker) chooseSource() error {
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
// among them, but whose records cannot be read.
func (p *picker) next(limit int, classify classifier, visit linkVisitor) (unreadable []string, err error) {
	if p.source == 0 {
		if err := p.chooseSource(); err != nil {
			return nil, err
		}
	}
	if !p.needsFacets {
		classify = func(link.Facet) int32 { return unwanted }
	}
	if p.source == fromFacets {
		return nil, p.nextFacets(limit, classify, visit)
	}
	keys, err := p.nextKeys(min(limit, readsPerBatch))
	p.seen += int64(len(keys))
	keys = slices.DeleteFunc(keys, func(key string) bool { return !p.mayHave([]byte(key)) })
	if p.source == fromClicks && p.filter.PicksAll() && !p.needsFacets {
		// The clicks themselves say which links are deleted.
		for _, key := range keys {
			visit([]byte(key), nil)
		}
		return nil, err
	}
	return p.read(keys, func(record *link.Record) {
		var classes []int32
		for _, facet := range record.AppendFacets(nil) {
			classes = withClass(classes, classify(facet))
		}
		visit([]byte(record.Key), classes)
	}), err
}

// withClass adds a class unless it is unwanted.
func withClass(classes []int32, class int32) []int32 {
	if class == unwanted {
		return classes
	}
	return append(classes, class)
}

func (p *picker) nextKeys(limit int) (keys []string, err error) {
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

// judgedFacet is what the filter and the query make of a facet.
type judgedFacet struct {
	meets link.FacetSet
	class int32
}

func (p *picker) nextFacets(limit int, classify classifier, visit linkVisitor) error {
	const linksPerYield = 2048
	if p.state.indexesLost.Load() {
		return errNoIndexes
	}
	links, facets := 0, 0
	judge := func(facet link.Facet) judgedFacet {
		facets++
		return judgedFacet{meets: p.matcher.FacetsMetBy(facet), class: classify(facet)}
	}
	if !p.matcher.AsksForFacets() && !p.needsFacets {
		judge = nil
	}
	var classes []int32
	p.ended = true
	err := meta.ReadFacets(p.state.indexes, p.lastKey, judge, func(key []byte, judged []judgedFacet) bool {
		var met link.FacetSet
		classes = classes[:0]
		for _, facet := range judged {
			met |= facet.meets
			classes = withClass(classes, facet.class)
		}
		if p.matcher.AcceptsFacets(met) && p.mayHave(key) {
			visit(key, classes)
		}
		links++
		if links%linksPerYield == 0 {
			pace.Yield()
		}
		if links < limit && facets < maxBatchClasses {
			return true
		}
		p.lastKey = string(key)
		p.ended = false
		return false
	})
	p.seen += int64(links)
	return err
}
