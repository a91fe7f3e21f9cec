package shard

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

// A command is four fields: its kind, a key, and the key's record before and
// after. It carries both because on a replay the store may be ahead of meta,
// and can no longer say what the indexes must forget.
const (
	commandFields = 4
	writeCommand  = "w"
	// bulkCommand is a write that makes no new file.
	bulkCommand = "b"

	// These change tallies. Their key, if they have one, is a row's, and they have no "before".
	batchCommand = "c"
	rowCommand   = "t"
	ageCommand   = "a"
	trimCommand  = "d"
)

func appendCommand(commands []byte, kind, key string, before, after []byte) []byte {
	// append grows a large slice by a quarter, which would copy a bulk write five times over.
	if size := len(key) + len(before) + len(after); cap(commands)-len(commands) < size {
		commands = slices.Grow(commands, len(commands)+size+commandFields*binary.MaxVarintLen32)
	}
	commands = wire.AppendField(wire.AppendField(commands, kind), key)
	return wire.AppendField(wire.AppendField(commands, before), after)
}

func appendWrite(commands []byte, key string, before, after []byte, inBulk bool) []byte {
	if inBulk {
		return appendCommand(commands, bulkCommand, key, before, after)
	}
	return appendCommand(commands, writeCommand, key, before, after)
}

// work is what one entry of the log asks for.
type work struct {
	changes []meta.Change
	// stored is the form that each change leads to.
	stored [][]byte
	// bulk says of each change whether it goes to the pack, and makes no file.
	bulk    []bool
	tallies []func(*tallies.Writer) error
	// marks are gathered into the last of those, since an import has one for each link.
	marks []tallies.Mark
}

func decodeCommands(entry []byte) (work, error) {
	commands, err := wire.Fields(entry, commandFields)
	w := work{
		changes: make([]meta.Change, 0, len(commands)),
		stored:  make([][]byte, 0, len(commands)),
		bulk:    make([]bool, 0, len(commands)),
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		err = w.add(string(commands[i][0]), commands[i][1], commands[i][2], commands[i][3])
	}
	if err != nil {
		return work{}, err
	}
	if marks := w.marks; len(marks) > 0 {
		w.tallies = append(w.tallies, func(to *tallies.Writer) error { return to.Follow(marks...) })
	}
	return w, nil
}

func (w *work) add(kind string, key, before, after []byte) error {
	switch kind {
	case writeCommand, bulkCommand:
		return w.addWrite(string(key), before, after, kind == bulkCommand)
	case batchCommand:
		batch, err := clicks.DecodeBatch(after)
		w.tallies = append(w.tallies, func(to *tallies.Writer) error { return to.Add(batch) })
		return err
	case rowCommand:
		w.tallies = append(w.tallies, func(to *tallies.Writer) error { return to.Set(key, after) })
	case ageCommand:
		w.tallies = append(w.tallies, func(to *tallies.Writer) error { return to.Age(key, after) })
	case trimCommand:
		w.tallies = append(w.tallies, func(to *tallies.Writer) error { return to.Trim(key) })
	default:
		return fmt.Errorf("unknown command %q", kind)
	}
	return nil
}

func (w *work) addWrite(key string, beforeData, afterData []byte, inBulk bool) error {
	before, beforeErr := decodeSide(key, beforeData)
	after, afterErr := decodeSide(key, afterData)
	w.changes = append(w.changes, meta.Change{Before: before, After: after, Forgets: removesUser(before, after)})
	w.stored = append(w.stored, afterData)
	w.bulk = append(w.bulk, inBulk)
	if tallies.Affects(before, after) {
		w.marks = append(w.marks, tallies.MarkOf(after))
	}
	return errors.Join(beforeErr, afterErr)
}

// decodeSide decodes one side of a write. An empty one is a key with no record.
func decodeSide(key string, data []byte) (link.Record, error) {
	if len(data) == 0 {
		return link.Record{Key: key}, nil
	}
	return link.Decode(key, data)
}
