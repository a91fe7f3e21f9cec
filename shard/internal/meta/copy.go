package meta

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Encode returns the totals as a dump carries them.
func (t Totals) Encode() ([]byte, error) {
	return binary.Append(nil, binary.BigEndian, t)
}

// Adopt durably replaces the counts with another replica's encoded totals. A pull needs it because the records in a
// dump may be newer than the dump's index, so counting them would give the wrong totals for that index.
func (db *DB) Adopt(encoded []byte) error {
	var totals Totals
	if err := totals.decode(encoded); err != nil {
		return fmt.Errorf("decode the counts: %w", err)
	}
	db.totals.Store(&totals)
	return errors.Join(db.write(totals.Index, nil), db.Sync())
}
