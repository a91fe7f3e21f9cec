package clicks

import (
	"encoding/binary"
	"math"
	"time"

	"shortring/internal/varint"
)

// SendersKept is how long a shard remembers a sender's last batch. Until a batch is this old, the shard can recognize
// it if it is sent again.
const SendersKept = 90 * 24 * time.Hour

// Sender is a random id for one run of one router.
type Sender uint64

// Batch holds tallies from one sender, for keys of one prefix. A sender has at most one batch in flight for each
// prefix, and resends that batch unchanged until it gets an answer.
type Batch struct {
	Prefix byte
	Sender Sender
	// Sequence increases with each batch. A batch whose Sequence is not above the sender's last is a repeat.
	Sequence int64
	// Made is the hour in which the batch was made.
	Made Hour
	// Events is the number of visits that its tallies count, bots included.
	Events int64

	entries []byte
}

// Add adds the encoded tally of one link for one hour.
func (b *Batch) Add(key string, hour Hour, tally []byte) {
	summary, _, _ := CutSummary(tally)
	b.Events += summary.Clicks + summary.Bots
	b.entries = varint.AppendText(varint.AppendNumber(varint.AppendText(b.entries, key), int64(hour)), tally)
}

// Bytes returns the approximate size of the encoded batch.
func (b *Batch) Bytes() int {
	return len(b.entries)
}

// Each calls visit for each tally in the batch, in the order in which they were added.
func (b *Batch) Each(visit func(key []byte, hour Hour, tally []byte) error) error {
	r := reader{data: b.entries}
	for len(r.data) > 0 {
		key := r.text()
		hour := r.number()
		tally := r.text()
		if r.err != nil || len(key) == 0 || hour > math.MaxInt32 {
			return ErrDamaged
		}
		if err := visit(key, Hour(hour), tally); err != nil {
			return err
		}
	}
	return nil
}

// Encode returns the batch in the form in which it is sent over the network and stored in the log.
func (b *Batch) Encode() []byte {
	data := binary.BigEndian.AppendUint64(append(make([]byte, 0, len(b.entries)+32), b.Prefix), uint64(b.Sender))
	return append(varint.AppendNumber(varint.AppendNumber(varint.AppendNumber(data, b.Sequence), int64(b.Made)), b.Events), b.entries...)
}

// DecodeBatch decodes what Encode returned. The batch refers to data, and does not copy it.
func DecodeBatch(data []byte) (Batch, error) {
	const fixedBytes = 1 + 8
	if len(data) < fixedBytes || data[0] > math.MaxInt8 {
		return Batch{}, ErrDamaged
	}
	r := reader{data: data[fixedBytes:]}
	batch := Batch{
		Prefix:   data[0],
		Sender:   Sender(binary.BigEndian.Uint64(data[1:])),
		Sequence: r.number(),
		Made:     Hour(r.number()),
		Events:   r.number(),
	}
	batch.entries = r.data
	return batch, r.err
}
