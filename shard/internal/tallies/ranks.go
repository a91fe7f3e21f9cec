package tallies

import (
	"encoding/binary"

	"shortring/internal/link"
)

// Rank returns the number of clicks under which Ranked visits a link, or 0 if it does not visit the link.
func (r *Reader) Rank(key string) (int64, error) {
	if rank, moved := r.earlierRanks[key]; moved {
		return rank, nil
	}
	s, err := r.summary([]byte(key))
	return s.rank(), err
}

// Ranked visits the links that had counted or imported clicks when they were last settled, until visit returns false.
// It goes from the most clicks to the fewest, or else backward. If after is not nil, it begins past that position.
func (r *Reader) Ranked(after *link.Position, backward bool, visit func(link.Position) bool) error {
	const countEnd = 1 + 8
	start, seek, next := []byte{rankRow + 1}, r.rows.SeekLT, r.rows.Prev
	compare := link.Position.Compare
	if backward {
		compare = func(a, b link.Position) int { return b.Compare(a) }
		start, seek, next = []byte{rankRow}, r.rows.SeekGE, r.rows.Next
	}
	if after != nil {
		start = rankKey(nil, after.Clicks, after.Key)
	}
	if after != nil && backward {
		start = append(start, 0)
	}
	earlier := r.earlierPositions(after, compare)
	// visitEarlier visits the links that have moved and that stood before a position, or all of them if that is nil.
	visitEarlier := func(before *link.Position) (goOn bool) {
		for ; len(earlier) > 0 && (before == nil || compare(earlier[0], *before) < 0); earlier = earlier[1:] {
			if !visit(earlier[0]) {
				return false
			}
		}
		return true
	}
	for more := seek(start); more && r.rows.Key()[0] == rankRow; more = next() {
		key := r.rows.Key()
		at := link.Position{Clicks: int64(binary.BigEndian.Uint64(key[1:])), Key: string(key[countEnd:])}
		_, moved := r.earlierRanks[at.Key]
		if !moved && (!visitEarlier(&at) || !visit(at)) {
			return nil
		}
	}
	if r.rows.Error() == nil {
		visitEarlier(nil)
	}
	return r.rows.Error()
}
