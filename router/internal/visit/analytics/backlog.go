package analytics

import (
	"bytes"
	"cmp"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/link"
)

const (
	// A shard applies a batch without a pause, while redirects on its processor and the writes behind it wait. So
	// batches are small, until that would make many: each waits for a disk.
	fewTallies    = 200
	manyBatches   = 50
	maxBatchBytes = 128 << 10

	// A segment is merged when it has doubled and grown by this many bytes at least, or has gained this many batches.
	mergeAfterBytes   = 256 << 10
	mergeAfterBatches = 256

	// fullSegmentBytes closes a segment that is still this large after a merge. That bounds what one merge rewrites.
	fullSegmentBytes = 2 << 20

	// segmentBytes is what a segment counts for besides its batches, so that the bound on bytes also bounds the files.
	segmentBytes = 4 << 10
)

// segment is a run of batches that share a file of the spool.
type segment struct {
	number uint64
	// batches are those that no shard has answered yet, and the first saved of them are in the file.
	batches []clicks.Batch
	saved   int
	// onDisk says that it may have a file.
	onDisk bool
	// closed says that it takes no more batches, and is never merged again.
	closed bool
	// mergedBytes is its size after the last merge. The other two count what has been added since.
	mergedBytes, freshBytes, freshBatches int
}

// backlog is one prefix's batches that no shard has answered yet, in the order in which they must be sent.
//
// Only the first batch is ever sent, so no shard has seen the others of this run. They can therefore be merged,
// and a link that is clicked all through an outage takes one tally an hour, and not one for each batch.
type backlog struct {
	prefix   byte
	sender   clicks.Sender
	clock    link.Clock
	spool    *spool
	sequence int64
	segments []*segment
	bytes    int
}

func (b *backlog) empty() bool {
	return len(b.segments) == 0
}

func (b *backlog) first() clicks.Batch {
	return b.segments[0].batches[0]
}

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

// addSheet turns a sheet into the next batches.
func (b *backlog) addSheet(taken *sheet) {
	if len(taken.rows) == 0 {
		return
	}
	packed := packer{backlog: b, tallies: len(taken.rows)}
	taken.addUp(newPacer(), packed.add)
	if b.empty() || b.segments[len(b.segments)-1].closed {
		b.addSegment(&segment{number: b.spool.newNumber()})
	}
	last := b.segments[len(b.segments)-1]
	last.batches = append(last.batches, packed.batches...)
	last.freshBatches += len(packed.batches)
	last.freshBytes += bytesOf(packed.batches)
	b.bytes += bytesOf(packed.batches)
}

// save returns once every batch is on the disk.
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

func (b *backlog) needsMerge() bool {
	if b.empty() {
		return false
	}
	last := b.segments[len(b.segments)-1]
	return !last.closed && (last.freshBytes >= max(mergeAfterBytes, last.mergedBytes) || last.freshBatches >= mergeAfterBatches)
}

// merge replaces the last segment's batches by ones that hold each link and hour once. The next save replaces the file.
//
// The merged batches get new, higher numbers. So even if that save fails and a later run finds the old file, no click
// counts twice: once a shard has counted a merged batch, it takes all of the old ones for repeats.
func (b *backlog) merge() error {
	last := b.segments[len(b.segments)-1]
	kept := 0
	if len(b.segments) == 1 {
		kept = 1 // A shard may have counted this one, and its answer been lost.
	}
	merged, err := b.mergeBatches(last.batches[kept:])
	if err != nil {
		last.closed = true
		return err
	}
	b.bytes += bytesOf(merged) - bytesOf(last.batches[kept:])
	last.batches = slices.Concat(last.batches[:kept], merged)
	last.saved, last.freshBytes, last.freshBatches = 0, 0, 0
	last.mergedBytes = bytesOf(last.batches)
	last.closed = last.mergedBytes >= fullSegmentBytes
	return nil
}

// storedTally is one entry of a batch.
type storedTally struct {
	key, tally []byte
	hour       clicks.Hour
}

func byPlace(a, b storedTally) int {
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.hour, b.hour))
}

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
	pacer := newPacer()
	slices.SortFunc(entries, func(a, b storedTally) int {
		pacer.SmallStep()
		return byPlace(a, b)
	})
	packed := packer{backlog: b, tallies: len(entries)}
	var sum clicks.Tally
	for i, entry := range entries {
		if _, err := sum.Merge(entry.tally); err != nil {
			return nil, err
		}
		if i+1 == len(entries) || byPlace(entry, entries[i+1]) != 0 {
			packed.add(place{key: string(entry.key), hour: entry.hour}, &sum)
			sum.Reset()
		}
		pacer.SmallStep()
	}
	return packed.batches, nil
}

// packer puts tallies, which come in a batch's order, into batches with a backlog's next numbers.
type packer struct {
	backlog *backlog
	// tallies is about how many will come.
	tallies int
	batches []clicks.Batch
	// room is how many more the last batch takes.
	room    int
	scratch []byte
}

func (p *packer) add(at place, tally *clicks.Tally) {
	if p.room == 0 || p.batches[len(p.batches)-1].Bytes() >= maxBatchBytes {
		b := p.backlog
		b.sequence++
		p.batches = append(p.batches, clicks.Batch{Prefix: b.prefix, Sender: b.sender, Sequence: b.sequence, Made: clicks.HourOf(b.clock())})
		p.room = max(fewTallies, p.tallies/manyBatches)
	}
	p.scratch = tally.AppendTo(p.scratch[:0])
	p.batches[len(p.batches)-1].Add(at.key, at.hour, p.scratch)
	p.room--
}

func bytesOf(batches []clicks.Batch) (total int) {
	for _, batch := range batches {
		total += batch.Bytes()
	}
	return total
}
