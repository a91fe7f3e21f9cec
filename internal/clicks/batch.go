package clicks

import (
	"encoding/binary"
	"math"
	"time"
)

// SendersKept is how long after its making a batch is still known for a repeat.
const SendersKept = 90 * 24 * time.Hour

// Sender names one run of one router. It is drawn at random.
type Sender uint64

// Batch is some of one sender's tallies for the keys of one prefix. A sender has
// one on its way for each prefix, and sends the very same again until it is answered.
type Batch struct {
	Prefix byte
	Sender Sender
	// Sequence rises with each batch, so one that is not past the last is a repeat.
	Sequence int64
	// Made is the hour of its making, and Events how many it stands for.
	Made   Hour
	Events int64

	entries []byte
}

// Add adds one link's tally for an hour, in its stored form.
func (b *Batch) Add(key string, hour Hour, tally []byte) {
	summary, _, _ := CutSummary(tally)
	b.Events += summary.Clicks + summary.Bots
	b.entries = appendText(appendNumber(appendText(b.entries, key), int64(hour)), tally)
}

// Bytes returns about how long its stored form is.
func (b *Batch) Bytes() int {
	return len(b.entries)
}

// Each visits what Add was given.
func (b *Batch) Each(visit func(key []byte, hour Hour, tally []byte) error) error {
	for r := (reader{data: b.entries}); len(r.data) > 0; {
		key, hour, tally := r.text(), r.number(), r.text()
		if r.err != nil || len(key) == 0 || hour > math.MaxInt32 {
			return ErrDamaged
		}
		if err := visit(key, Hour(hour), tally); err != nil {
			return err
		}
	}
	return nil
}

// Encode returns the batch as the network and the log carry it.
func (b *Batch) Encode() []byte {
	data := binary.BigEndian.AppendUint64(append(make([]byte, 0, len(b.entries)+32), b.Prefix), uint64(b.Sender))
	return append(appendNumber(appendNumber(appendNumber(data, b.Sequence), int64(b.Made)), b.Events), b.entries...)
}

// DecodeBatch reads what Encode returned, and shares its memory.
func DecodeBatch(data []byte) (Batch, error) {
	const fixedBytes = 1 + 8
	if len(data) < fixedBytes || data[0] > math.MaxInt8 {
		return Batch{}, ErrDamaged
	}
	r := reader{data: data[fixedBytes:]}
	batch := Batch{Prefix: data[0], Sender: Sender(binary.BigEndian.Uint64(data[1:])), Sequence: r.number(), Made: Hour(r.number()), Events: r.number()}
	batch.entries = r.data
	return batch, r.err
}
