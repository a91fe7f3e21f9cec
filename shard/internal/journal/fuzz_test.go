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

// An entry must be read back as it was stored, and must be reported as damaged after any change to the stored bytes.
func FuzzStoredEntry(f *testing.F) {
	for at := range uint(5) {
		f.Add(uint64(2), uint64(7), []byte("commands"), at, byte(1))
	}
	f.Add(^uint64(0), uint64(0), []byte{}, uint(20), byte(0x80))
	f.Fuzz(func(t *testing.T, term, committed uint64, commands []byte, at uint, flip byte) {
		disk, err := powercut.New("/data", func(powercut.Op) bool { return false })
		testkit.Must(t, err)
		store := checksumStore{disk.Log()}
		var stored raft.Log
		testkit.Must(t, store.StoreLog(&raft.Log{Index: 3, Term: term, Data: append(beginEntry(term, committed, 0), commands...)}))
		testkit.Must(t, store.GetLog(3, &stored))
		found, err := parseEntry(&stored)
		if err != nil || found.wrongTerm || found.committed != committed || !bytes.Equal(found.commands, commands) {
			t.Fatalf("it was read back as %+v, %v", found, err)
		}
		if found, err := parseEntry(&raft.Log{Term: term + 1, Data: stored.Data}); err != nil || !found.wrongTerm || found.commands != nil {
			t.Fatalf("in another term it is read as %+v, %v", found, err)
		}

		stored.Data = slices.Clone(stored.Data)
		flip = max(1, flip)
		switch at {
		case 0:
			stored.Term ^= uint64(flip)
		case 1:
			stored.Type ^= raft.LogType(flip)
		case 2:
			stored.Extensions = nil
		default:
			stored.Data[at%uint(len(stored.Data))] ^= flip
		}
		testkit.Must(t, store.Store.StoreLog(&stored))
		if err := store.GetLog(3, &stored); !errors.Is(err, ErrDamaged) {
			t.Fatalf("changed, it gives %v", err)
		}
	})
}

// checkRoundTrip checks that decoding data takes bounded memory, and that a value which decodes has a stable encoding.
func checkRoundTrip[T message | reply](t *testing.T, data []byte) {
	t.Helper()
	var value T
	var err error
	testkit.WithinMemory(t, data, func() { value, err = decode[T](data) })
	if err != nil {
		return
	}
	first, err := encode(value)
	if err != nil {
		return // Some values decode but cannot be encoded, such as a time in an odd zone.
	}
	value, err = decode[T](first)
	testkit.Must(t, err)
	if second, err := encode(value); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("%T: %q became %q, %v", value, first, second, err)
	}
}

func FuzzMessage(f *testing.F) {
	entries := []*raft.Log{{Index: 3, Term: 2, Data: beginEntry(2, 2, 0)}}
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
	// These two messages declare a length of four billion: one for bytes, and one for entries.
	f.Add([]byte("\x81\xa8Snapshot\xc6\xff\xff\xff\xff"))
	f.Add([]byte("\x81\xa6Append\x81\xa7Entries\xdd\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkRoundTrip[message](t, data)
		checkRoundTrip[reply](t, data)
	})
}
