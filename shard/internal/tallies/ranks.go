package tallies

import (
	"encoding/binary"

	"shortring/internal/link"
)

// Rank returns the number of clicks under which Ranked visits a link, or 0 if it does not visit the link.
func (r *Reader) Rank(key string) (int64, error) {
	s, err := r.summary([]byte(key))
	return s.rank(), err
}

// Ranked visits the links that had counted or imported clicks when they were last settled, until visit returns false.
// It goes from the most clicks to the fewest, or else backward. If after is not nil, it begins past that position.
func (r *Reader) Ranked(after *link.Position, backward bool, visit func(link.Position) bool) error {
	const countEnd = 1 + 8
	start, seek, next := []byte{rankRow + 1}, r.rows.SeekLT, r.rows.Prev
	if backward {
		start, seek, next = []byte{rankRow}, r.rows.SeekGE, r.rows.Next
	}
	if after != nil {
		start = rankKey(nil, after.Clicks, after.Key)
	}
	if after != nil && backward {
		start = append(start, 0)
	}
	for more := seek(start); more && r.rows.Key()[0] == rankRow; more = next() {
		key := r.rows.Key()
		if !visit(link.Position{Clicks: int64(binary.BigEndian.Uint64(key[1:])), Key: string(key[countEnd:])}) {
			break
		}
	}
	return r.rows.Error()
}
