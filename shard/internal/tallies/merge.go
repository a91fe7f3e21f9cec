package tallies

import (
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// merger adds up the operands of a summary or of a tally. Pebble calls it when the row is read, flushed or compacted.
//
// It has the name of Pebble's default merger, since Pebble opens a store only under the name with which it was made.
// Format 1 made its stores with the default, and wrote no operands.
var merger = &pebble.Merger{Name: pebble.DefaultMerger.Name, Merge: beginSum}

var idleSums = sync.Pool{New: func() any { return new(operandSum) }}

// operandSum is the sum of one row's operands so far.
//
// It never fails, since Pebble would then retry its compaction for ever. If an operand cannot be decoded, the result is
// an empty value, which every reader of the row reports as damage.
type operandSum struct {
	ofSummaries bool
	// encoded holds the first operand, and at the end the result. Most rows have one operand, which is never decoded.
	encoded []byte
	decoded bool
	damaged bool

	summary summary
	tally   clicks.Tally
}

func beginSum(key, value []byte) (pebble.ValueMerger, error) {
	sum, _ := idleSums.Get().(*operandSum)
	sum.ofSummaries = key[0] == linkRow
	sum.encoded = append(sum.encoded[:0], value...)
	sum.decoded = false
	sum.damaged = false
	return sum, nil
}

// MergeNewer implements pebble.ValueMerger.
func (o *operandSum) MergeNewer(value []byte) error {
	if !o.decoded {
		o.decoded = true
		o.summary = summary{}
		o.tally.Reset()
		o.add(o.encoded)
	}
	o.add(value)
	return nil
}

// MergeOlder implements pebble.ValueMerger. The order of the operands makes no difference to any total.
func (o *operandSum) MergeOlder(value []byte) error {
	return o.MergeNewer(value)
}

func (o *operandSum) add(value []byte) {
	if o.damaged {
		return
	}
	if !o.ofSummaries {
		_, err := o.tally.Merge(value)
		o.damaged = err != nil
		return
	}
	operand, err := decodeSummary(value)
	o.damaged = err != nil
	o.summary = o.summary.plus(operand)
}

// Finish implements pebble.ValueMerger.
func (o *operandSum) Finish(bool) ([]byte, io.Closer, error) {
	switch {
	case o.damaged:
		o.encoded = []byte{}
	case o.decoded && o.ofSummaries:
		o.encoded = o.summary.appendTo(o.encoded[:0])
	case o.decoded:
		o.encoded = o.tally.AppendTo(o.encoded[:0])
	}
	return o.encoded, o, nil
}

// Close is called by Pebble once it has no more use for the result.
func (o *operandSum) Close() error {
	idleSums.Put(o)
	return nil
}
