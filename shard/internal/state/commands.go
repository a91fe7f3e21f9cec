package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

// commandFields is how many fields each command has: its kind, a key, a value before and a value after.
const commandFields = 4

// The kinds of command. A new kind needs a new format, since an older replica cannot apply it.
const (
	// writeCommand stores or removes a record. It carries the record before too, because in a replay
	// the store may be ahead of the indexes, and so cannot say which of their entries to remove.
	writeCommand = "w"
	// bulkCommand is like writeCommand, but stores the record in the pack, and so makes no new file.
	bulkCommand = "b"
	// batchCommand counts a router's batch of clicks.
	batchCommand = "c"
	// ageCommand has the old tallies rolled up and dropped. Its key may name a row of the tallies to forget.
	ageCommand = "a"
	// rowCommand stores or removes a row of a table or of the tallies. The key's first byte says which.
	rowCommand = "t"
	// trimCommand removes all rows of a table that come before its key.
	trimCommand = "d"
	// purgeCommand has the stores' files purged of the removed rows whose keys begin with its key. Format 2 added it.
	purgeCommand = "p"
	// historyCommand adds to a link's history the record that the command before it has replaced. Format 2 added it.
	historyCommand = "h"
)

// Commands is the content of a log entry. Each method returns it with one more command.
type Commands []byte

func (c Commands) with(kind, key string, before, after []byte) Commands {
	// append grows a large slice by only a quarter, which would copy a bulk write five times over.
	size := len(key) + len(before) + len(after)
	if cap(c)-len(c) < size {
		c = slices.Grow(c, len(c)+size+commandFields*binary.MaxVarintLen32)
	}
	c = wire.AppendField(wire.AppendField(c, kind), key)
	return wire.AppendField(wire.AppendField(c, before), after)
}

// Write replaces a key's record. An empty record on either side means that the key has none.
func (c Commands) Write(key string, before, after []byte, bulk bool) Commands {
	if bulk {
		return c.with(bulkCommand, key, before, after)
	}
	return c.with(writeCommand, key, before, after)
}

// KeepReplaced adds a link's replaced record to its history. It must directly follow the Write, which has that record
// already, so the history makes the log entry of the largest bulk write hardly any longer.
func (c Commands) KeepReplaced(key string) Commands {
	return c.with(historyCommand, key, nil, nil)
}

// Count adds a batch of clicks to the tallies.
func (c Commands) Count(batch clicks.Batch) Commands {
	return c.with(batchCommand, "", nil, batch.Encode())
}

// Age has the old tallies rolled up and dropped. target is empty, or the key of a row that the ages forget.
func (c Commands) Age(target []byte, ages tallies.Ages) Commands {
	return c.with(ageCommand, string(target), nil, ages.Encode())
}

// SetRow stores a row of a table or of the tallies, or removes it if its value is empty.
func (c Commands) SetRow(row table.Row) Commands {
	return c.with(rowCommand, row.Key, nil, row.Value)
}

// Trim removes the rows of a table that come before one of its keys.
func (c Commands) Trim(before string) Commands {
	return c.with(trimCommand, before, nil, nil)
}

// SetMirrorVersion sets the version of the mirrored tables, of which routers keep a copy. It must come after the
// commands that change those tables. If those commands are not the full difference between the two versions, from must
// be zero, and routers then fetch all rows.
func (c Commands) SetMirrorVersion(from, to mirror.Version) Commands {
	return c.with(rowCommand, mirror.VersionKey, from.Encode(), to.Encode())
}

// entry is what one entry of the log asks for.
type entry struct {
	changes []meta.Change
	// stored holds the bytes that each change leads to, and bulk whether the change makes no file.
	stored [][]byte
	bulk   []bool
	// replaced holds the bytes that the last of the changes replaces.
	replaced []byte

	rows  []table.Row
	trims []string
	// mirrorUpdates holds the changes to the rows of which routers keep a copy, the mirror. pendingUpdate gathers such
	// changes until a SetMirrorVersion command gives them a version and moves them to mirrorUpdates.
	mirrorUpdates []mirror.Update
	pendingUpdate mirror.Update

	tallies []func(*tallies.Writer) error
	// marks holds the changes of links that affect their tallies. One function at the end of tallies applies them all,
	// since an import has a mark for each link.
	marks []tallies.Mark
}

func decodeEntry(encoded []byte) (entry, error) {
	commands, err := wire.Fields(encoded, commandFields)
	if err != nil {
		return entry{}, err
	}
	e := entry{
		changes: make([]meta.Change, 0, len(commands)),
		stored:  make([][]byte, 0, len(commands)),
		bulk:    make([]bool, 0, len(commands)),
	}
	for _, fields := range commands {
		if err := e.add(string(fields[0]), fields[1], fields[2], fields[3]); err != nil {
			return entry{}, err
		}
	}
	if marks := e.marks; len(marks) > 0 {
		e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.ApplyMarks(marks...) })
	}
	return e, nil
}

func (e *entry) add(kind string, key, before, after []byte) error {
	switch kind {
	case writeCommand, bulkCommand:
		return e.addWrite(string(key), before, after, kind == bulkCommand)
	case batchCommand:
		batch, err := clicks.DecodeBatch(after)
		e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.Add(batch) })
		return err
	case ageCommand:
		e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.Age(key, after) })
	case rowCommand:
		return e.addRow(key, before, after)
	case trimCommand:
		e.trims = append(e.trims, string(key))
		return table.ValidateKey(string(key))
	case purgeCommand:
		e.rows = append(e.rows, purgeNote(string(key)))
		e.pendingUpdate.Erases = true
	case historyCommand:
		return e.addHistory(string(key))
	default:
		return fmt.Errorf("the command %q is of a later format; %w", kind, format.ErrTooNew)
	}
	return nil
}

func (e *entry) addWrite(key string, beforeData, afterData []byte, bulk bool) error {
	before, beforeErr := DecodeRecord(key, beforeData)
	after, afterErr := DecodeRecord(key, afterData)
	// Old catalogs are purged, since those of format 1 hold the names of users who may be erased later.
	purgeEarlier := key == cluster.CatalogKey && before.Revision > 0 && isOfFirstFormat(before)
	e.changes = append(e.changes, meta.Change{Before: before, After: after, PurgeEarlier: purgeEarlier})
	e.stored = append(e.stored, afterData)
	e.bulk = append(e.bulk, bulk)
	e.replaced = beforeData
	if tallies.Affects(before, after) {
		e.marks = append(e.marks, tallies.MarkOfChange(before, after))
	}
	return errors.Join(beforeErr, afterErr)
}

func (e *entry) addRow(key, before, after []byte) error {
	if tallies.IsKey(key) {
		e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.Set(key, after) })
		return nil
	}
	row := table.Row{Key: string(key), Value: after}
	if err := table.ValidateKey(row.Key); err != nil {
		return err
	}
	e.rows = append(e.rows, row)
	if table.Of(row.Key).Mirrored {
		e.pendingUpdate.Rows = append(e.pendingUpdate.Rows, row)
	}
	if row.Key != mirror.VersionKey {
		return nil
	}
	var fromErr, toErr error
	e.pendingUpdate.From, fromErr = mirror.DecodeVersion(before)
	e.pendingUpdate.To, toErr = mirror.DecodeVersion(after)
	e.mirrorUpdates = append(e.mirrorUpdates, e.pendingUpdate)
	e.pendingUpdate = mirror.Update{}
	return errors.Join(fromErr, toErr)
}

// DecodeRecord decodes one side of a write. Empty data stands for a key with no record, whose revision is 0.
func DecodeRecord(key string, data []byte) (link.Record, error) {
	if len(data) == 0 {
		return link.Record{Key: key}, nil
	}
	return link.Decode(key, data)
}

func isOfFirstFormat(catalogRecord link.Record) bool {
	catalog, err := cluster.CatalogIn(catalogRecord)
	return err == nil && catalog.ClusterFormat() == format.First
}
