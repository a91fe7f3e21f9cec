package analytics

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
)

const (
	// A shard applies a batch without pausing, and meanwhile redirects on its processor and later writes have to wait.
	// So a batch normally holds batchTallies tallies. But each batch also waits for a disk sync, so batches get more
	// tallies if one send would otherwise need more than maxBatchesPerSend. A batch always ends when it reaches
	// maxBatchBytes.
	batchTallies      = 200
	maxBatchesPerSend = 50
	maxBatchBytes     = 128 << 10

	// A segment is merged when, since its last merge, it has both doubled and grown by mergeAfterBytes, or has gained
	// mergeAfterBatches batches.
	mergeAfterBytes   = 256 << 10
	mergeAfterBatches = 256

	// A segment that still has fullSegmentBytes after a merge is closed. This limits how much one merge rewrites.
	fullSegmentBytes = 2 << 20

	// segmentBytes is added to the backlog's size for each segment, so that the limit on bytes also limits the number
	// of files.
	segmentBytes = 4 << 10

	// maxYieldPerSend limits how long the work of one send gives way to requests. On saturated cores it would otherwise
	// fall ever further behind the visits, until clicks lost their detail.
	maxYieldPerSend = 500 * time.Millisecond
)

// segment is a series of consecutive batches that share one file of the spool.
type segment struct {
	number uint64
	// batches holds the batches that no shard has answered yet. saved is how many of them, counting from the first, are
	// in the file.
	batches []clicks.Batch
	saved   int
	// onDisk is true if the segment's file may exist.
	onDisk bool
	// closed is true if the segment accepts no more batches and will not be merged again.
	closed bool
	// mergedBytes is the segment's size after its last merge. freshBytes and freshBatches count what has been added
	// since.
	mergedBytes, freshBytes, freshBatches int
}

// backlog holds one prefix's batches that no shard has answered yet, in the order in which they must be sent.
//
// Only the first batch is ever being sent, so no shard has seen the other batches that this process has made. Those can
// therefore be merged. A link that is clicked throughout an outage then needs one tally for each hour, instead of one
// for each batch.
type backlog struct {
	prefix   byte
	senderID clicks.Sender
	clock    link.Clock
	spool    *spool
	sequence int64
	segments []*segment
	bytes    int
	// pacer paces the making, merging and sending of batches. Each new aggregator renews it.
	pacer pace.Pacer
}

func (b *backlog) empty() bool {
	return len(b.segments) == 0
}

func (b *backlog) first() clicks.Batch {
	return b.segments[0].batches[0]
}

// dropFirst removes the oldest batch. If that empties its segment, it also removes the segment and its file.
func (b *backlog) dropFirst() {
	seg := b.segments[0]
	b.bytes -= seg.batches[0].Bytes()
	seg.batches[0] = clicks.Batch{}
	seg.batches = seg.batches[1:]
	seg.saved = max(0, seg.saved-1)
	if len(seg.batches) == 0 {
		b.spool.remove(seg)
		b.segments = slices.Delete(b.segments, 0, 1)
		b.bytes -= segmentBytes
	}
}

func (b *backlog) addSegment(seg *segment) {
	b.segments = append(b.segments, seg)
	b.bytes += segmentBytes + bytesOf(seg.batches)
}

// addAggregator turns an aggregator's events into batches, and appends them to the backlog.
func (b *backlog) addAggregator(taken *aggregator) {
	if len(taken.rows) == 0 {
		return
	}
	builder := batchBuilder{backlog: b, tallies: len(taken.rows)}
	b.pacer = *pace.New(pace.Schedule{MaxTotalYield: maxYieldPerSend})
	taken.aggregate(&b.pacer, builder.add)
	if b.empty() || b.segments[len(b.segments)-1].closed {
		b.addSegment(&segment{number: b.spool.newNumber()})
	}
	last := b.segments[len(b.segments)-1]
	last.batches = append(last.batches, builder.batches...)
	last.freshBatches += len(builder.batches)
	last.freshBytes += bytesOf(builder.batches)
	b.bytes += bytesOf(builder.batches)
}

// save writes every unsaved batch to the spool, and returns once they are durable.
func (b *backlog) save() error {
	for _, seg := range b.segments {
		if err := b.spool.save(seg); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) clicks() (count int64) {
	for _, seg := range b.segments {
		for _, batch := range seg.batches {
			count += batch.Events
		}
	}
	return count
}

// needsMerge reports whether the last segment has grown enough to be merged.
func (b *backlog) needsMerge() bool {
	if b.empty() {
		return false
	}
	last := b.segments[len(b.segments)-1]
	return !last.closed &&
		(last.freshBytes >= max(mergeAfterBytes, last.mergedBytes) || last.freshBatches >= mergeAfterBatches)
}

// merge replaces the last segment's batches with batches that hold one tally for each link and hour. The next save
// replaces the segment's file.
//
// The merged batches get new, higher sequence numbers. So no click counts twice even if that save fails and a later run
// finds the old file: once a shard has counted a merged batch, it ignores all of the old batches as duplicates.
func (b *backlog) merge() error {
	last := b.segments[len(b.segments)-1]
	kept := 0
	if len(b.segments) == 1 {
		// Leave the backlog's first batch as it is. A shard may have counted it, and the answer may have been lost.
		kept = 1
	}
	merged, err := b.mergeBatches(last.batches[kept:])
	if err != nil {
		last.closed = true
		return err
	}
	b.bytes += bytesOf(merged) - bytesOf(last.batches[kept:])
	last.batches = slices.Concat(last.batches[:kept], merged)
	last.saved = 0
	last.freshBytes = 0
	last.freshBatches = 0
	last.mergedBytes = bytesOf(last.batches)
	last.closed = last.mergedBytes >= fullSegmentBytes
	return nil
}

// storedTally is one entry of a batch.
type storedTally struct {
	key, tally []byte
	hour       clicks.Hour
}

func compareKeyAndHour(a, b storedTally) int {
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.hour, b.hour))
}

// mergeBatches adds up the tallies that share a link and an hour, and returns the sums as newly numbered batches.
func (b *backlog) mergeBatches(batches []clicks.Batch) ([]clicks.Batch, error) {
	var entries []storedTally
	for _, batch := range batches {
		err := batch.Each(func(key []byte, hour clicks.Hour, tally []byte) error {
			entries = append(entries, storedTally{key: key, hour: hour, tally: tally})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(x, y storedTally) int {
		b.pacer.SmallStep()
		return compareKeyAndHour(x, y)
	})
	builder := batchBuilder{backlog: b, tallies: len(entries)}
	var sum clicks.Tally
	for i, entry := range entries {
		if _, err := sum.Merge(entry.tally); err != nil {
			return nil, err
		}
		if i+1 == len(entries) || compareKeyAndHour(entry, entries[i+1]) != 0 {
			builder.add(tallyKey{key: string(entry.key), hour: entry.hour}, &sum)
			sum.Reset()
		}
		b.pacer.SmallStep()
	}
	return builder.batches, nil
}

// batchBuilder puts tallies into batches, and gives each batch the backlog's next sequence number. The tallies must be
// added in order of key and then hour.
type batchBuilder struct {
	backlog *backlog
	// tallies is roughly how many tallies will be added. It decides the size of the batches.
	tallies int
	batches []clicks.Batch
	// room is how many more tallies fit in the last batch.
	room    int
	scratch []byte
}

func (builder *batchBuilder) add(at tallyKey, tally *clicks.Tally) {
	if builder.room == 0 || builder.batches[len(builder.batches)-1].Bytes() >= maxBatchBytes {
		b := builder.backlog
		b.sequence++
		builder.batches = append(builder.batches, clicks.Batch{
			Prefix: b.prefix, Sender: b.senderID, Sequence: b.sequence, Made: clicks.HourOf(b.clock()),
		})
		builder.room = max(batchTallies, builder.tallies/maxBatchesPerSend)
	}
	builder.scratch = tally.AppendTo(builder.scratch[:0])
	builder.batches[len(builder.batches)-1].Add(at.key, at.hour, builder.scratch)
	builder.room--
}

func bytesOf(batches []clicks.Batch) (total int) {
	for _, batch := range batches {
		total += batch.Bytes()
	}
	return total
}
