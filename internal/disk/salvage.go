package disk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Salvage reads all that is left of a damaged store that is not open, and changes nothing in it. merger is the name of
// the store's merger. The store must have been written with the default key schema, and with no snapshot open.
//
// It calls visit for each key that is not deleted, in order, with the writes that make up its value, oldest first. Only
// the first of them may be other than a merge operand. No write is given twice. But where a write is lost, the older
// ones that it had replaced or deleted may show again.
func Salvage(on vfs.FS, dir, merger string, visit func(key []byte, writes []Version) error) error {
	names, listed, err := liveTables(on, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var deleted deletedRanges
	for _, name := range names {
		if err := readIfIntact(on, on.PathJoin(dir, name), merger, deleted.addFrom); err != nil {
			return err
		}
	}
	slices.SortFunc(deleted.ahead, func(a, b deletedRange) int { return bytes.Compare(a.Start, b.Start) })
	_, err = mergeTables(on, dir, names, openSurviving(merger), func(key []byte, versions []Version) error {
		writes := inForce(versions, deleted.before(key))
		if !listed {
			writes = withoutPossibleRepeats(writes)
		}
		if len(writes) == 0 {
			return nil
		}
		return visit(key, writes)
	})
	return err
}

// inForce returns the versions of a key that no later one has replaced or deleted, oldest first. A deletion of a range
// has removed those whose sequence numbers are below deletedBefore.
func inForce(versions []Version, deletedBefore uint64) []Version {
	slices.SortFunc(versions, func(a, b Version) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Table, b.Table))
	})
	first := 0
	for i, version := range versions {
		switch {
		case version.Deleted, version.Sequence < deletedBefore:
			first = i + 1
		case !version.Operand:
			first = i
		}
	}
	return versions[first:]
}

// withoutPossibleRepeats is for a store whose obsolete tables cannot be told from the others. Any operand may then be
// part of a later one, or of a value that a later compaction wrote. So it keeps at most one operand, and that only if
// the value before it cannot hold it.
func withoutPossibleRepeats(writes []Version) []Version {
	if len(writes) < 2 {
		return writes
	}
	first, last := writes[0], writes[len(writes)-1]
	switch {
	case first.Operand:
		return []Version{last}
	case first.Sequence == 0 && first.Table > last.Table:
		return []Version{first}
	}
	return []Version{first, last}
}

// deletedRange is the deletion of the keys from Start up to, but not including, End.
type deletedRange struct {
	Span
	sequence uint64
}

// deletedRanges holds all of a store's deletions of ranges. They are few, since a compaction drops them.
type deletedRanges struct {
	// ahead holds the ranges that the salvage has not reached, by their starts, and reached those that it is in.
	ahead, reached []deletedRange
}

func (d *deletedRanges) addFrom(reader *sstable.Reader) error {
	spans, err := reader.NewRawRangeDelIter(context.Background(), sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if spans == nil || err != nil {
		return err
	}
	defer spans.Close()
	span, err := spans.First()
	for ; span != nil; span, err = spans.Next() {
		keys := Span{Start: bytes.Clone(span.Start), End: bytes.Clone(span.End)}
		d.ahead = append(d.ahead, deletedRange{Span: keys, sequence: uint64(span.LargestSeqNum())})
	}
	return err
}

// before returns the sequence number of the last deletion of a range that holds the key, or 0. Keys must come in order.
func (d *deletedRanges) before(key []byte) (sequence uint64) {
	for len(d.ahead) > 0 && bytes.Compare(d.ahead[0].Start, key) <= 0 {
		d.reached = append(d.reached, d.ahead[0])
		d.ahead = d.ahead[1:]
	}
	d.reached = slices.DeleteFunc(d.reached, func(r deletedRange) bool { return bytes.Compare(r.End, key) <= 0 })
	for _, r := range d.reached {
		sequence = max(sequence, r.sequence)
	}
	return sequence
}
