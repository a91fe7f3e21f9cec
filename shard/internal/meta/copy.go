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

// Adopt replaces the counts with another replica's, durably. Records in a dump
// may be newer than its index, so they can be indexed but not counted.
func (db *DB) Adopt(encoded []byte) error {
	var totals Totals
	if err := totals.decode(encoded); err != nil {
		return fmt.Errorf("decode the counts: %w", err)
	}
	db.totals.Store(&totals)
	return errors.Join(db.write(totals.Index, nil), db.Sync())
}
