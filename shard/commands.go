package shard

import (
	"errors"
	"fmt"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

// A command is four fields: its kind, a key, and the key's record before and
// after. It carries both because on a replay the store may be ahead of meta,
// and can no longer say what the indexes must forget.
const (
	commandFields = 4
	writeCommand  = "w"
	// bulkCommand is a write that makes no new file.
	bulkCommand = "b"
)

func appendWrite(commands []byte, key string, before, after []byte, inBulk bool) []byte {
	kind := writeCommand
	if inBulk {
		kind = bulkCommand
	}
	commands = wire.AppendField(wire.AppendField(commands, kind), key)
	return wire.AppendField(wire.AppendField(commands, before), after)
}

// decodeCommands returns an entry's changes, and the stored form that each leads to.
func decodeCommands(entry []byte) (changes []meta.Change, stored [][]byte, err error) {
	commands, err := wire.Fields(entry, commandFields)
	if err != nil {
		return nil, nil, err
	}
	changes, stored = make([]meta.Change, len(commands)), make([][]byte, len(commands))
	for i, command := range commands {
		kind, key, before, after := command[0], string(command[1]), command[2], command[3]
		if string(kind) != writeCommand && string(kind) != bulkCommand {
			return nil, nil, fmt.Errorf("unknown command %q", kind)
		}
		var beforeErr, afterErr error
		changes[i].Before, beforeErr = decodeSide(key, before)
		changes[i].After, afterErr = decodeSide(key, after)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return nil, nil, err
		}
		stored[i], changes[i].After.InBulk = after, string(kind) == bulkCommand
	}
	return changes, stored, nil
}

// decodeSide decodes one side of a write. An empty one is a key with no record.
func decodeSide(key string, data []byte) (link.Record, error) {
	if len(data) == 0 {
		return link.Record{Key: key}, nil
	}
	return link.Decode(key, data)
}
