package state

import (
	"bytes"
	"reflect"
	"testing"

	"shortring/internal/clicks"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func FuzzCommands(f *testing.F) {
	first := encoded(f, newRecord("k", 1))
	second := encoded(f, newRecord("k", 2))
	f.Add([]byte(Commands{}.Write("k", nil, first, true).Write("k", first, second, false)))
	f.Add([]byte(Commands{}.Write("k", second, nil, false)))
	batch := clicks.Batch{Prefix: 'k', Sender: 1, Sequence: 1, Made: 500_000}
	batch.Add("k", 500_000, (&clicks.Tally{Summary: clicks.Summary{Clicks: 2}}).AppendTo(nil))
	f.Add([]byte(Commands{}.Count(batch)))
	f.Add([]byte(Commands{}.SetRow(table.Row{Key: table.AuditKey(2), Value: []byte("event")}).Trim(table.AuditKey(1))))
	f.Add([]byte(Commands{}.with(purgeCommand, "n", nil, nil).SetMirrorVersion(mirror.Version{}, mirror.Version{Revision: 1})))
	f.Add(make([]byte, 1<<10))
	f.Fuzz(func(t *testing.T, entry []byte) {
		testkit.WithinMemory(t, entry, func() { _, _ = decodeEntry(entry) })
		decoded, err := decodeEntry(entry)
		changes, stored := decoded.changes, decoded.stored
		if err != nil || len(changes) != commandsIn(t, entry) {
			return
		}
		commands, err := wire.Fields(entry, commandFields)
		testkit.Must(t, err)
		var again Commands
		for i, change := range changes {
			if change.Before.Key != change.After.Key || (len(stored[i]) == 0) != (change.After.Revision == 0) {
				t.Fatalf("the store would get %q, and the indexes %+v", stored[i], change)
			}
			again = again.Write(change.After.Key, commands[i][2], stored[i], decoded.bulk[i])
		}
		decoded, err = decodeEntry(again)
		changesAgain, storedAgain := decoded.changes, decoded.stored
		testkit.Must(t, err)
		if !reflect.DeepEqual(changesAgain, changes) || !bytes.Equal(bytes.Join(storedAgain, nil), bytes.Join(stored, nil)) {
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
