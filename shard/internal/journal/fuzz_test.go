package journal

import (
	"bytes"
	"testing"

	"github.com/hashicorp/raft"

	"shortring/internal/testkit"
)

func FuzzEntry(f *testing.F) {
	f.Add(uint64(2), uint64(7), []byte("commands"))
	f.Add(^uint64(0), uint64(0), []byte{})
	f.Fuzz(func(t *testing.T, term, committed uint64, commands []byte) {
		data := append(beginEntry(term, committed, 0), commands...)
		found, err := parseEntry(&raft.Log{Term: term, Data: data})
		if err != nil || found.wrongTerm || found.committed != committed || !bytes.Equal(found.commands, commands) {
			t.Fatalf("it was read back as %+v, %v", found, err)
		}
		found, err = parseEntry(&raft.Log{Term: term + 1, Data: data})
		if err != nil || !found.wrongTerm || found.commands != nil {
			t.Fatalf("in another term it is read as %+v, %v", found, err)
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
