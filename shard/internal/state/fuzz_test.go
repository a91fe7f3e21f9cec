package shard

import (
	"bytes"
	"reflect"
	"testing"

	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func FuzzCommands(f *testing.F) {
	first, err := newRecord("k", 1).Encode()
	testkit.Must(f, err)
	second, err := newRecord("k", 2).Encode()
	testkit.Must(f, err)
	f.Add(appendWrite(appendWrite(nil, "k", nil, first, true), "k", first, second, false))
	f.Add(appendWrite(nil, "k", second, nil, false))
	batch := newBatch(1, 1, "k", 500_000, 2)
	f.Add(appendCommand(nil, batchCommand, "", nil, batch.Encode()))
	f.Add(make([]byte, 1<<10))
	f.Fuzz(func(t *testing.T, entry []byte) {
		testkit.WithinMemory(t, entry, func() { _, _ = decodeCommands(entry) })
		decoded, err := decodeCommands(entry)
		changes, stored := decoded.changes, decoded.stored
		if err != nil || len(changes) != commandsIn(t, entry) {
			return
		}
		commands, err := wire.Fields(entry, commandFields)
		testkit.Must(t, err)
		var again []byte
		for i, change := range changes {
			if change.Before.Key != change.After.Key || (len(stored[i]) == 0) != (change.After.Revision == 0) {
				t.Fatalf("the store would get %q, and the indexes %+v", stored[i], change)
			}
			again = appendWrite(again, change.After.Key, commands[i][2], stored[i], decoded.bulk[i])
		}
		decoded, err = decodeCommands(again)
		changesAgain, storedAgain := decoded.changes, decoded.stored
		if testkit.Must(t, err); !reflect.DeepEqual(changesAgain, changes) || !bytes.Equal(bytes.Join(storedAgain, nil), bytes.Join(stored, nil)) {
			t.Fatalf("%+v was read back as %+v", changes, changesAgain)
		}
	})
}

func commandsIn(t *testing.T, entry []byte) int {
	t.Helper()
	commands, err := wire.Fields(entry, commandFields)
	testkit.Must(t, err)
	return len(commands)
}
