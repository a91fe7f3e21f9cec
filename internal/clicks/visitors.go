package clicks

import (
	"encoding/binary"
	"slices"

	"github.com/axiomhq/hyperloglog"
)

const (
	// precision gives a HyperLogLog sketch of 4 KiB, with a standard error of 1.6%. It must never change, because only
	// sketches of equal precision can be merged.
	precision = 12

	// maxListed is the most hashes that are kept as a list. A list of that length takes as much space as the sketch.
	maxListed = 1024

	hashBytes = 4
)

// Visitors counts distinct visitor hashes. Most tallies have few visitors, and keep them in a sorted list, which is
// exact and far quicker to merge than a sparse sketch. Above maxListed, the list is replaced by a sketch.
type Visitors struct {
	listed []uint32
	sketch *hyperloglog.Sketch
}

func (v *Visitors) add(hash uint32) {
	if v.sketch != nil {
		v.sketch.InsertHash(uint64(hash) << 32)
		return
	}
	if at, found := slices.BinarySearch(v.listed, hash); !found {
		v.listed = slices.Insert(v.listed, at, hash)
		if len(v.listed) > maxListed {
			v.beginSketch()
		}
	}
}

func (v *Visitors) beginSketch() {
	v.sketch, _ = hyperloglog.NewSketch(precision, false) // It fails only for an invalid precision.
	for _, hash := range v.listed {
		v.add(hash)
	}
	v.listed = nil
}

// Count returns the number of distinct visitors. Above maxListed it is an estimate.
func (v *Visitors) Count() int64 {
	if v.sketch != nil {
		return int64(v.sketch.Estimate())
	}
	return int64(len(v.listed))
}

func (v *Visitors) bytes() int {
	if v.sketch != nil {
		return 1 << precision
	}
	return hashBytes * cap(v.listed)
}

func (v *Visitors) appendTo(data []byte) []byte {
	if v.sketch != nil {
		data, _ = v.sketch.AppendBinary(append(data, 1)) // It fails only for an invalid precision.
		return data
	}
	if len(v.listed) > 0 {
		data = append(data, 0)
	}
	for _, hash := range v.listed {
		data = binary.BigEndian.AppendUint32(data, hash)
	}
	return data
}

func (v *Visitors) merge(data []byte) error {
	switch {
	case len(data) == 0:
		return nil
	case data[0] == 0 && len(data)%hashBytes == 1:
		for data = data[1:]; len(data) > 0; data = data[hashBytes:] {
			v.add(binary.BigEndian.Uint32(data))
		}
		return nil
	}
	var other hyperloglog.Sketch
	if data[0] != 1 || other.UnmarshalBinary(data[1:]) != nil {
		return ErrDamaged
	}
	if v.sketch == nil {
		v.beginSketch()
	}
	if v.sketch.Merge(&other) != nil {
		return ErrDamaged
	}
	return nil
}
