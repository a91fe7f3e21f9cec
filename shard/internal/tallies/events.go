package tallies

import (
	"encoding/binary"
	"strings"

	"shortring/internal/audit"
	"shortring/internal/clicks"
)

// The audit log is kept here too, since like the tallies it cannot be derived from the records, and must be copied with them.

// EventKey returns the key of an event's row.
func EventKey(id audit.ID) []byte {
	return binary.BigEndian.AppendUint64([]byte{eventRow}, uint64(id))
}

func parseEventKey(key []byte) (id audit.ID, isEvent bool) {
	if len(key) != 1+8 || key[0] != eventRow {
		return 0, false
	}
	return audit.ID(binary.BigEndian.Uint64(key[1:])), true
}

// Events visits events, newest first, from the one at a position down to the oldest, until visit returns false.
func (r *Reader) Events(from *audit.Position, oldest audit.ID, visit func(audit.ID, audit.Event) bool) error {
	end := []byte{eventRow + 1}
	if from != nil {
		end = append(EventKey(from.ID), 0)
	}
	for more := r.rows.SeekLT(end); more; more = r.rows.Prev() {
		id, isEvent := parseEventKey(r.rows.Key())
		if !isEvent || id < oldest {
			break
		}
		event, err := audit.Decode(r.rows.Value())
		if err != nil {
			return clicks.ErrDamaged
		}
		if !visit(id, event) {
			break
		}
	}
	return r.rows.Error()
}

func (r *Reader) eventRows(prefixes string, visit func(key, value []byte) error) error {
	return r.between([]byte{eventRow}, []byte{eventRow + 1}, func(key, value []byte) error {
		if id, _ := parseEventKey(key); strings.IndexByte(prefixes, id.Prefix()) < 0 {
			return nil
		}
		return visit(key, value)
	})
}

// Trim removes the events before the one that would have this key.
func (w *Writer) Trim(key []byte) error {
	if _, isEvent := parseEventKey(key); !isEvent {
		return clicks.ErrDamaged
	}
	return w.batch.DeleteRange([]byte{eventRow}, key, nil)
}
