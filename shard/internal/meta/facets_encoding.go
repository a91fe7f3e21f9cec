package meta

import (
	"encoding/binary"
	"errors"

	"shortring/internal/link"
)

// Facets are encoded as a list of texts: the owner, the UTM source, medium and campaign, and then each tag. A text is
// its length as a varint, and its bytes.
//
// A block begins with the number of different facets that its links have, and each of those as a text. Each row is
// then a link's key as a text, and the place of its facets as a varint.

// errMalformed means that a row passes its checksum but cannot be decoded.
var errMalformed = errors.New("the stored facets are malformed")

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// cutNumber returns the varint at the start of data and what follows it, or -1 if there is no such number.
func cutNumber(data string) (number int, rest string) {
	if len(data) > 0 && data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	long, size := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen32)]))
	if size <= 0 {
		return -1, ""
	}
	return int(long), data[size:]
}

func cutText(data string) (text, rest string, ok bool) {
	length, rest := cutNumber(data)
	if length < 0 || length > len(rest) {
		return "", "", false
	}
	return rest[:length], rest[length:], true
}

func appendFacets(to []byte, facets link.Facets) []byte {
	for _, text := range []string{facets.Owner, facets.UTM.Source, facets.UTM.Medium, facets.UTM.Campaign} {
		to = appendText(to, text)
	}
	for _, tag := range facets.Tags {
		to = appendText(to, tag)
	}
	return to
}

func decodeFacets(encoded string) (facets link.Facets, err error) {
	const fixedTexts = 4
	var texts []string
	for encoded != "" {
		text, rest, ok := cutText(encoded)
		if !ok {
			return facets, errMalformed
		}
		texts = append(texts, text)
		encoded = rest
	}
	if len(texts) < fixedTexts {
		return facets, errMalformed
	}
	campaign := link.UTM{Source: texts[1], Medium: texts[2], Campaign: texts[3]}
	return link.Facets{Owner: texts[0], UTM: campaign, Tags: texts[fixedTexts:]}, nil
}

// facetRows reads the rows of a block in order.
type facetRows[T any] struct {
	classes []T
	rest    string
	damaged bool

	// key and class are those of the row that next has moved to.
	key   string
	class T
}

func (b *facetRows[T]) open(block string, classOf func(encoded string) T) {
	count, rest := cutNumber(block)
	b.classes = b.classes[:0]
	ok := count >= 0
	for ok && len(b.classes) < count {
		var encoded string
		encoded, rest, ok = cutText(rest)
		b.classes = append(b.classes, classOf(encoded))
	}
	b.rest = rest
	b.damaged = !ok
}

func (b *facetRows[T]) next() bool {
	if b.rest == "" || b.damaged {
		return false
	}
	key, rest, ok := cutText(b.rest)
	place, rest := cutNumber(rest)
	if !ok || key == "" || place < 0 || place >= len(b.classes) {
		b.damaged = true
		return false
	}
	b.key = key
	b.class = b.classes[place]
	b.rest = rest
	return true
}

// facetWriter makes a block. Its zero value is ready for use.
type facetWriter struct {
	places       map[string]int
	facets, rows []byte
}

func (w *facetWriter) add(key, encoded string) {
	place, known := w.places[encoded]
	if !known {
		if w.places == nil {
			w.places = map[string]int{}
		}
		place = len(w.places)
		w.places[encoded] = place
		w.facets = appendText(w.facets, encoded)
	}
	w.rows = binary.AppendUvarint(appendText(w.rows, key), uint64(place))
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
