package meta

import (
	"encoding/binary"
	"errors"
	"slices"

	"shortring/internal/link"
)

// A text is encoded as its length, which is a varint, and its bytes. A facet is one text, whose first byte is the place
// of its kind in facetKinds. A loose row is the byte linkIsThere and the link's facets, or else empty.
//
// A block begins with the number of different facets that its links have, and those facets. Each row is then two texts:
// a link's key, and the places of its facets as varints.

const linkIsThere = 1

// facetKinds is stored by its places, so add to it only at the end.
var facetKinds = []link.Grouping{link.ByOwner, link.ByTag, link.ByUTMSource, link.ByUTMMedium, link.ByUTMCampaign}

// errMalformed means that a row passes its checksum but cannot be decoded.
var errMalformed = errors.New("the stored facets are malformed")

func appendText(to, text []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// cutNumber returns the varint at the start of data and what follows it, or -1 if there is no such number.
func cutNumber(data []byte) (number int, rest []byte) {
	if len(data) > 0 && data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	long, size := binary.Uvarint(data)
	if size <= 0 || size > binary.MaxVarintLen32 {
		return -1, nil
	}
	return int(long), data[size:]
}

// cutText returns the text at the start of data and what follows it. The text is nil if it is malformed.
func cutText(data []byte) (text, rest []byte) {
	length, rest := cutNumber(data)
	if length < 0 || length > len(rest) {
		return nil, nil
	}
	return rest[:length], rest[length:]
}

// appendLooseRow appends the value of a record's loose row, which is empty if reports leave the record out.
func appendLooseRow(to []byte, record *link.Record) []byte {
	if record.Revision == 0 || record.Tombstone() || link.System(record.Key) {
		return to
	}
	to = append(to, linkIsThere)
	var few [8]link.Facet
	for _, facet := range record.AppendFacets(few[:0]) {
		to = binary.AppendUvarint(to, uint64(1+len(facet.Value)))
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
		facet, rest = cutText(rest)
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
	count, rest := cutNumber(block)
	b.ofBlock = b.ofBlock[:0]
	b.damaged = count < 0
	for ; count > 0 && !b.damaged; count-- {
		var facet []byte
		facet, rest = cutText(rest)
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
	key, rest := cutText(b.rest)
	places, rest := cutText(rest)
	b.damaged = len(key) == 0 || places == nil
	classes := b.classes[:0]
	for len(places) > 0 && len(b.ofBlock) > 0 {
		var place int
		place, places = cutNumber(places)
		if place < 0 || place >= len(b.ofBlock) {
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
			w.facets = appendText(w.facets, facet)
		}
		w.ofLink = binary.AppendUvarint(w.ofLink, uint64(place))
	}
	w.rows = appendText(appendText(w.rows, row.key), w.ofLink)
}

func (w *facetWriter) bytes() int {
	return len(w.facets) + len(w.rows)
}

// finish returns the block, and empties the writer.
func (w *facetWriter) finish() []byte {
	block := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen32+w.bytes()), uint64(len(w.places)))
	block = append(append(block, w.facets...), w.rows...)
	clear(w.places)
	w.facets = w.facets[:0]
	w.rows = w.rows[:0]
	return block
}
