package meta

import (
	"encoding/binary"
	"errors"
	"slices"

	"shortring/internal/link"
	"shortring/internal/varint"
)

// Texts and numbers are those of the package varint. A facet is one text, whose first byte is the place of its kind in
// facetKinds. A loose row is the byte linkIsThere and the link's facets, or else empty.
//
// A block begins with the number of different facets that its links have, and those facets. Each row is then two texts:
// a link's key, and the places of its facets as numbers.

const linkIsThere = 1

// facetKinds is stored by its places, so add to it only at the end.
var facetKinds = []link.Grouping{link.ByOwner, link.ByTag, link.ByUTMSource, link.ByUTMMedium, link.ByUTMCampaign, link.ByTeam}

// errMalformed means that a row passes its checksum but cannot be decoded.
var errMalformed = errors.New("the stored facets are malformed")

// appendLooseRow appends the value of a record's loose row, which is empty if reports leave the record out.
func appendLooseRow(to []byte, record *link.Record) []byte {
	if !record.Listed() || link.System(record.Key) {
		return to
	}
	to = append(to, linkIsThere)
	var few [8]link.Facet
	for _, facet := range record.AppendFacets(few[:0]) {
		to = varint.AppendNumber(to, 1+len(facet.Value))
		to = append(append(to, byte(slices.Index(facetKinds, facet.Kind))), facet.Value...)
	}
	return to
}

func isFacet(encoded []byte) bool {
	return len(encoded) > 0 && int(encoded[0]) < len(facetKinds)
}

func decodeFacet(encoded string) link.Facet {
	return link.Facet{Kind: facetKinds[encoded[0]], Value: encoded[1:]}
}

// appendLooseFacets appends what classOf makes of each facet in a loose row that is not empty.
func appendLooseFacets[T any](classes []T, row []byte, classOf func(facet []byte) T) ([]T, error) {
	for rest := row[1:]; len(rest) > 0; {
		var facet []byte
		facet, rest = varint.CutText(rest)
		if !isFacet(facet) {
			return nil, errMalformed
		}
		classes = append(classes, classOf(facet))
	}
	return classes, nil
}

// facetRows reads the rows of a block in order.
type facetRows[T any] struct {
	// ofBlock holds the class of each of the block's facets.
	ofBlock []T
	rest    []byte
	damaged bool

	// key and classes are those of the row that next has moved to.
	key     []byte
	classes []T
}

// open begins to read a block. If classOf is nil, the rows have no classes.
func (b *facetRows[T]) open(block []byte, classOf func(facet []byte) T) {
	count, rest := varint.CutNumber(block)
	b.ofBlock = b.ofBlock[:0]
	b.damaged = count < 0
	for ; count > 0 && !b.damaged; count-- {
		var facet []byte
		facet, rest = varint.CutText(rest)
		b.damaged = !isFacet(facet)
		if classOf != nil && !b.damaged {
			b.ofBlock = append(b.ofBlock, classOf(facet))
		}
	}
	b.rest = rest
}

func (b *facetRows[T]) next() bool {
	if len(b.rest) == 0 || b.damaged {
		return false
	}
	key, rest := varint.CutText(b.rest)
	places, rest := varint.CutText(rest)
	b.damaged = len(key) == 0 || places == nil
	classes := b.classes[:0]
	for len(places) > 0 && len(b.ofBlock) > 0 {
		var place int64
		place, places = varint.CutNumber(places)
		if place < 0 || place >= int64(len(b.ofBlock)) {
			b.damaged = true
			break
		}
		classes = append(classes, b.ofBlock[place])
	}
	b.key = key
	b.classes = classes
	b.rest = rest
	return !b.damaged
}

// facetWriter makes a block. Its zero value is ready for use.
type facetWriter struct {
	places               map[string]int
	facets, rows, ofLink []byte
}

func (w *facetWriter) add(row facetRow) {
	if w.places == nil {
		w.places = map[string]int{}
	}
	w.ofLink = w.ofLink[:0]
	for _, facet := range row.facets {
		place, known := w.places[string(facet)]
		if !known {
			place = len(w.places)
			w.places[string(facet)] = place
			w.facets = varint.AppendText(w.facets, facet)
		}
		w.ofLink = varint.AppendNumber(w.ofLink, place)
	}
	w.rows = varint.AppendText(varint.AppendText(w.rows, row.key), w.ofLink)
}

func (w *facetWriter) bytes() int {
	return len(w.facets) + len(w.rows)
}

// finish returns the block, and empties the writer.
func (w *facetWriter) finish() []byte {
	block := varint.AppendNumber(make([]byte, 0, binary.MaxVarintLen32+w.bytes()), len(w.places))
	block = append(append(block, w.facets...), w.rows...)
	clear(w.places)
	w.facets = w.facets[:0]
	w.rows = w.rows[:0]
	return block
}
