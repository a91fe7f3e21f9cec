package tallies

import (
	"encoding/binary"
	"strings"

	"shortring/internal/audit"
	"shortring/internal/clicks"
)

// The audit log is kept here too, since like the tallies it cannot be derived from the records, and must be copied with them.

// DeedKey returns the key of a deed's row.
func DeedKey(id audit.ID) []byte {
	return binary.BigEndian.AppendUint64([]byte{deedRow}, uint64(id))
}

func parseDeedKey(key []byte) (id audit.ID, isDeed bool) {
	if len(key) != 1+8 || key[0] != deedRow {
		return 0, false
	}
	return audit.ID(binary.BigEndian.Uint64(key[1:])), true
}

// Deeds visits deeds, newest first, from the one at a position down to the oldest, until visit returns false.
func (r *Reader) Deeds(from *audit.Position, oldest audit.ID, visit func(audit.ID, audit.Deed) bool) error {
	end := []byte{deedRow + 1}
	if from != nil {
		end = append(DeedKey(from.ID), 0)
	}
	for more := r.rows.SeekLT(end); more; more = r.rows.Prev() {
		id, isDeed := parseDeedKey(r.rows.Key())
		if !isDeed || id < oldest {
			break
		}
		deed, err := audit.Decode(r.rows.Value())
		if err != nil {
			return clicks.ErrDamaged
		}
		if !visit(id, deed) {
			break
		}
	}
	return r.rows.Error()
}

func (r *Reader) deedRows(prefixes string, visit func(key, value []byte) error) error {
	return r.between([]byte{deedRow}, []byte{deedRow + 1}, func(key, value []byte) error {
		if id, _ := parseDeedKey(key); strings.IndexByte(prefixes, id.Prefix()) < 0 {
			return nil
		}
		return visit(key, value)
	})
}

// Trim removes the deeds before the one that would have this key.
func (w *Writer) Trim(key []byte) error {
	if _, isDeed := parseDeedKey(key); !isDeed {
		return clicks.ErrDamaged
	}
	return w.batch.DeleteRange([]byte{deedRow}, key, nil)
}
