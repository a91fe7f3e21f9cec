package journal

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"shortring/internal/testkit"
	"shortring/shard/internal/powercut"
)

func FuzzEntry(f *testing.F) {
	f.Add(uint64(2), uint64(7), []byte("commands"), uint(0), byte(1))
	f.Add(^uint64(0), uint64(0), []byte{}, uint(20), byte(0x80))
	f.Fuzz(func(t *testing.T, term, committed uint64, commands []byte, at uint, flip byte) {
		data := endEntry(append(beginEntry(term, committed, len(commands)), commands...))
		found, err := parseEntry(&raft.Log{Term: term, Data: data})
		if err != nil || found.void || found.committed != committed || !bytes.Equal(found.commands, commands) {
			t.Fatalf("it was read back as %+v, %v", found, err)
		}
		if found, err := parseEntry(&raft.Log{Term: term + 1, Data: data}); err != nil || !found.void || found.commands != nil {
			t.Fatalf("in another term it is read as %+v, %v", found, err)
		}
		at %= uint(len(data))
		flipped := slices.Clone(data)
		flipped[at] ^= max(1, flip)
		for _, changed := range [][]byte{flipped, data[:at]} {
			if _, err := parseEntry(&raft.Log{Term: term, Data: changed}); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%q gives %v", changed, err)
			}
		}
	})
}

// Whatever a stored entry has become, a start finds it damaged or raft can take it. raft panics at one that it cannot.
func FuzzStoredEntry(f *testing.F) {
	members := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "node", Address: "node"}}})
	f.Add(byte(raft.LogCommand), endEntry(beginEntry(1, 2, 0)))
	f.Add(byte(raft.LogConfiguration), members)
	f.Add(byte(raft.LogConfiguration), members[:len(members)/2])
	f.Add(byte(raft.LogAddPeerDeprecated), members)
	f.Add(byte(200), []byte{})
	f.Fuzz(func(t *testing.T, kind byte, data []byte) {
		disk, err := powercut.New("/data", func(powercut.Op) bool { return false })
		testkit.Must(t, err)
		log, err := ReadLog(disk.Log())
		testkit.Must(t, err)
		stored := &raft.Log{Index: firstIndex + 1, Term: 1, Type: raft.LogType(kind), Data: data}
		testkit.Must(t, errors.Join(log.Begin("group", "node", 0, ""), disk.Log().StoreLog(stored)))
		var tail Tail
		testkit.WithinMemory(t, data, func() { tail, err = log.ReadTail("node") })
		testkit.Must(t, err)

		switch {
		case len(tail.Damaged) > 0:
			if stored.Type != raft.LogCommand && log.store.GetLog(stored.Index, &raft.Log{}) == nil {
				t.Fatal("it is damaged, and raft would be given it")
			}
		case stored.Type == raft.LogConfiguration:
			raft.DecodeConfiguration(data)
		case stored.Type == raft.LogCommand:
			_, err := parseEntry(stored)
			testkit.Must(t, err)
		case stored.Type != raft.LogNoop && stored.Type != raft.LogBarrier:
			t.Fatalf("an entry of kind %d passes", kind)
		}
	})
}

func survivesAgain[T message | reply](t *testing.T, data []byte) {
	t.Helper()
	var value T
	var err error
	if testkit.WithinMemory(t, data, func() { value, err = decode[T](data) }); err != nil {
		return
	}
	first, err := encode(value)
	if err != nil {
		return // such as a time in a zone that has no encoding
	}
	value, err = decode[T](first)
	testkit.Must(t, err)
	if second, err := encode(value); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("%T: %q became %q, %v", value, first, second, err)
	}
}

func FuzzMessage(f *testing.F) {
	entries := []*raft.Log{{Index: 3, Term: 2, Data: endEntry(beginEntry(2, 2, 0))}}
	for _, request := range []message{
		{Group: "g", Applied: new(uint64(2)), Append: &raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 2, Entries: entries}},
		{Group: "g", Vote: &raft.RequestVoteRequest{Term: 3}},
		{Group: "g", Install: &raft.InstallSnapshotRequest{LastLogIndex: 9}, Snapshot: []byte(`{"applied":9}`)},
		{Keep: true},
	} {
		data, err := encode(request)
		testkit.Must(f, err)
		f.Add(data)
	}
	answer, err := encode(reply{Term: 2, Append: raft.AppendEntriesResponse{Success: true}})
	testkit.Must(f, err)
	f.Add(answer)
	// Each claims four thousand million of something.
	f.Add([]byte("\x81\xa8Snapshot\xc6\xff\xff\xff\xff"))
	f.Add([]byte("\x81\xa6Append\x81\xa7Entries\xdd\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		survivesAgain[message](t, data)
		survivesAgain[reply](t, data)
	})
}
