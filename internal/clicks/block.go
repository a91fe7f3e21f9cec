package clicks

import (
	"encoding/binary"

	"shortring/internal/varint"
)

// A block holds the tallies that some links have in one day, in the order of the links' keys and then of the hours. It
// names each country, referrer and so on only once, so it is smaller than the tallies and far quicker to add up.
//
// It begins with the number of names, and each name's dimension and text. Each row then has a link's key as a text, one
// byte for the hour of the day, and a body as a text. A body holds:
//
//   - The clicks and the bots.
//   - A text with one byte for each name that has all the clicks, which is the name's place in the block.
//   - A text with the place and the clicks of each other name, and of those whose place does not fit in a byte.
//   - The visitors as a text, encoded as in a tally.
//   - The last click, in seconds after the day began, as a signed number.

// shortPlaces is how many places fit in a byte.
const shortPlaces = 256

// blockName is a name in one dimension.
type blockName struct {
	dimension Dimension
	text      string
}

// BlockWriter makes a block. Its zero value is ready for use.
type BlockWriter struct {
	places      map[blockName]int64
	names, rows []byte

	tally             Tally
	body, short, long []byte
}

// Add adds an encoded tally, which must come after all that were added before, and in the same day.
func (w *BlockWriter) Add(key []byte, hour Hour, tally []byte) error {
	w.tally.Reset()
	added, visitors, err := w.tally.mergeAllButVisitors(tally)
	if err != nil {
		return err
	}
	w.short = w.short[:0]
	w.long = w.long[:0]
	for dimension, counts := range w.tally.counts {
		for _, count := range counts {
			place := w.placeOf(blockName{dimension: Dimension(dimension), text: count.Name})
			if count.Clicks == added.Clicks && place < shortPlaces {
				w.short = append(w.short, byte(place))
			} else {
				w.long = varint.AppendNumber(varint.AppendNumber(w.long, place), count.Clicks)
			}
		}
	}
	w.body = varint.AppendNumber(varint.AppendNumber(w.body[:0], added.Clicks), added.Bots)
	w.body = varint.AppendText(varint.AppendText(varint.AppendText(w.body, w.short), w.long), visitors)
	w.body = binary.AppendVarint(w.body, added.Last-hour.Midnight().Start().Unix())
	w.rows = varint.AppendText(append(varint.AppendText(w.rows, key), byte(hour-hour.Midnight())), w.body)
	return nil
}

func (w *BlockWriter) placeOf(name blockName) int64 {
	place, known := w.places[name]
	if known {
		return place
	}
	if w.places == nil {
		w.places = map[blockName]int64{}
	}
	place = int64(len(w.places))
	w.places[name] = place
	w.names = varint.AppendText(varint.AppendNumber(w.names, int64(name.dimension)), name.text)
	return place
}

// Bytes returns about how large the block is so far. It is 0 if no tally has been added.
func (w *BlockWriter) Bytes() int {
	return len(w.names) + len(w.rows)
}

// Finish returns the block, and empties the writer.
func (w *BlockWriter) Finish() []byte {
	block := varint.AppendNumber(make([]byte, 0, binary.MaxVarintLen32+w.Bytes()), int64(len(w.places)))
	block = append(append(block, w.names...), w.rows...)
	clear(w.places)
	w.names = w.names[:0]
	w.rows = w.rows[:0]
	return block
}
