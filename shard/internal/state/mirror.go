package state

import (
	"bytes"
	"maps"
	"slices"

	"shortring/internal/mirror"
	"shortring/internal/table"
)

// maxMirrorHistoryBytes bounds the memory for recent updates of the mirrored tables, of which routers keep a copy. It
// holds about ten thousand updates. A router that has missed more, or that missed any before the replica started,
// fetches all the rows.
const maxMirrorHistoryBytes = 8 << 20

// mirrorHistory holds the latest updates of the tables that routers copy. Each update starts at the version at which
// the one before it ends. State.applying guards the history.
type mirrorHistory struct {
	updates []mirror.Update
	bytes   int
}

func sizeOf(update mirror.Update) int {
	const overheadBytes = 128
	size := overheadBytes
	for _, row := range update.Rows {
		size += len(row.Key) + len(row.Value) + overheadBytes
	}
	return size
}

// add remembers an entry's updates. It forgets the earlier ones if they do not lead up to the new ones.
func (h *mirrorHistory) add(e *entry) {
	for _, update := range e.mirrorUpdates {
		if len(h.updates) > 0 && h.updates[len(h.updates)-1].To != update.From {
			*h = mirrorHistory{}
		}
		if update.From == (mirror.Version{}) {
			continue
		}
		// The values point into the log entry, which may be far larger than they are.
		for i := range update.Rows {
			update.Rows[i].Value = bytes.Clone(update.Rows[i].Value)
		}
		h.updates = append(h.updates, update)
		h.bytes += sizeOf(update)
		for h.bytes > maxMirrorHistoryBytes {
			h.bytes -= sizeOf(h.updates[0])
			h.updates[0] = mirror.Update{}
			h.updates = h.updates[1:]
		}
	}
}

// between returns one update that leads from a version to the latest, if the history covers that.
func (h *mirrorHistory) between(from, latest mirror.Version) (joined mirror.Update, covered bool) {
	if len(h.updates) == 0 || h.updates[len(h.updates)-1].To != latest {
		return joined, false
	}
	// The search goes backwards, since a router is nearly always one update behind.
	for first, update := range slices.Backward(h.updates) {
		if update.From != from {
			continue
		}
		joined = mirror.Update{From: from, To: latest}
		for _, update := range h.updates[first:] {
			joined.Rows = append(joined.Rows, update.Rows...)
			joined.Erases = joined.Erases || update.Erases
		}
		return joined, true
	}
	return joined, false
}

func (r *rowReader) mirrorVersion() (mirror.Version, error) {
	value, err := r.get(mirror.VersionKey)
	if err != nil {
		return mirror.Version{}, err
	}
	return mirror.DecodeVersion(value)
}

func (r *rowReader) eachMirrored(visit func(table.Row)) error {
	for _, of := range table.All() {
		if !of.Mirrored {
			continue
		}
		err := r.each(rangeOf(of.Key()), func(row table.Row) error {
			visit(row)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// MirrorVersion returns the version of the mirrored tables, which are those of which routers keep a copy.
func (v View) MirrorVersion() (version mirror.Version, err error) {
	err = v.state.tables().read(func(rows *rowReader) error {
		version, err = rows.mirrorVersion()
		return err
	})
	return version, err
}

// MirrorUpdate returns the update that brings a router's copy of the tables from the version since to this replica's
// version, and also that version. The update is the zero value if the copy has that version already, or a later one.
func (v View) MirrorUpdate(since mirror.Version) (mirror.Update, mirror.Version, error) {
	s := v.state
	s.applying.Lock()
	rows, err := s.tables().newReader()
	if err != nil {
		s.applying.Unlock()
		return mirror.Update{}, mirror.Version{}, err
	}
	defer rows.close()
	latest, err := rows.mirrorVersion()
	update, covered := s.mirrorHistory.between(since, latest)
	s.applying.Unlock()

	if err != nil || latest == since || latest.Compare(since) < 0 {
		return mirror.Update{}, latest, err
	}
	if covered {
		return update, latest, nil
	}
	update = mirror.Update{Full: true, To: latest}
	err = rows.eachMirrored(func(row table.Row) { update.Rows = append(update.Rows, row) })
	return update, latest, err
}

// MirrorDifference returns the writes that make the tables which routers copy hold just the given rows.
func (v View) MirrorDifference(wanted []table.Row) ([]table.Row, error) {
	values := make(map[string][]byte, len(wanted))
	for _, row := range wanted {
		values[row.Key] = row.Value
	}
	err := v.state.tables().read(func(rows *rowReader) error {
		return rows.eachMirrored(func(stored table.Row) {
			value, isWanted := values[stored.Key]
			switch {
			case !isWanted:
				values[stored.Key] = nil
			case bytes.Equal(value, stored.Value):
				delete(values, stored.Key)
			}
		})
	})
	writes := make([]table.Row, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		writes = append(writes, table.Row{Key: key, Value: values[key]})
	}
	return writes, err
}

// distrustMirror gives the tables that routers copy the oldest version that there is, after a repair that may have lost
// rows or brought old ones back. Any router's copy then counts as newer, and replaces them when the root starts.
func (t tableStore) distrustMirror() error {
	oldest := mirror.Version{Revision: 1}
	return t.write(table.Row{Key: mirror.VersionKey, Value: oldest.Encode()})
}
