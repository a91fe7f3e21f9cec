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

// Ranked visits the links that had counted or imported clicks when they were last settled, most clicks first, until
// visit returns false. If after is not nil, it begins after that position.
func (r *Reader) Ranked(after *link.Position, visit func(link.Position) bool) error {
	const countEnd = 1 + 8
	end := []byte{rankRow + 1}
	if after != nil {
		end = rankKey(nil, after.Clicks, after.Key)
	}
	for more := r.rows.SeekLT(end); more && r.rows.Key()[0] == rankRow; more = r.rows.Prev() {
		key := r.rows.Key()
		if !visit(link.Position{Clicks: int64(binary.BigEndian.Uint64(key[1:])), Key: string(key[countEnd:])}) {
			break
		}
	}
	return r.rows.Error()
}
