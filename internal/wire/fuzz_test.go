package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/peers"
	"shortring/internal/testkit"
)

// readDump is all that a reader takes from a dump.
type readDump struct {
	header  DumpHeader
	records []string
	tallies []string
	ahead   uint64
}

func readEntireDump(t *testing.T, dump []byte) (read readDump, err error) {
	t.Helper()
	testkit.WithinMemory(t, dump, func() {
		var end DumpEnd
		end, err = ReadDump(bufio.NewReader(bytes.NewReader(dump)), DumpSink{
			Begin: func(header DumpHeader) error {
				read.header = header
				return nil
			},
			Add: func(key string, data []byte) error {
				read.records = append(read.records, key, string(data))
				return nil
			},
			Row: func(key string, data []byte) error {
				read.tallies = append(read.tallies, key, string(data))
				return nil
			},
		})
		read.ahead = end.Ahead
	})
	return read, err
}

// sampleDump has a frame for each key and value, so that a change can fall between frames.
func sampleDump(tb testing.TB, ahead uint64, keysAndValues ...string) []byte {
	tb.Helper()
	var out bytes.Buffer
	w := NewDumpWriter(&out)
	complete := time.Unix(1_900_000_000, 0).UTC()
	err := w.Begin(DumpHeader{Prefix: "a", Group: "g", Index: 7, Totals: []byte{1, 2}, Complete: complete, Records: 2})
	err = errors.Join(err, w.AddRow("row", []byte("tally")))
	for pair := range slices.Chunk(keysAndValues, 2) {
		err = errors.Join(err, w.Add(pair[0], []byte(pair[1])), w.flush())
	}
	testkit.Must(tb, errors.Join(err, w.End(ahead)))
	return out.Bytes()
}

// hugeLength claims the most that a field may hold, and has nothing behind it.
var hugeLength = binary.AppendUvarint(nil, peers.MaxMessageBytes)

func FuzzReadDump(f *testing.F) {
	f.Add(sampleDump(f, 9, "k", "value", "damaged", ""))
	f.Add(AppendField([]byte{abortFrame}, "the disk failed"))
	f.Add(append([]byte{headerFrame}, hugeLength...))
	f.Fuzz(func(t *testing.T, dump []byte) {
		read, err := readEntireDump(t, dump)
		if err != nil {
			return
		}
		again, err := readEntireDump(t, sampleDump(t, read.ahead, read.records...))
		testkit.Must(t, err)
		if !slices.Equal(again.records, read.records) || read.header.Format > format.Latest {
			t.Fatalf("it was read as %+v, and its copy as %+v", read, again)
		}
	})
}

// The fuzzer replaces some bytes of a dump, at a distance from its end. The dump must then be refused or read as
// before.
func FuzzChangedDump(f *testing.F) {
	dump := sampleDump(f, 9, "k", "value", "other", "", "k", "value")
	f.Add("k", "value", uint(len(dump)-bytes.Index(dump, []byte(`"ahead":9`))-len(`"ahead":`)), uint(1), []byte("8"))
	f.Add("k", "value", uint(1), uint(1), []byte{})
	f.Add("", "", uint(60), uint(0), []byte{recordsFrame, 0})
	f.Fuzz(func(t *testing.T, key, value string, fromEnd, length uint, replacement []byte) {
		records := []string{key, value, "other", "", key, value}
		dump := sampleDump(t, 9, records...)
		want, err := readEntireDump(t, dump)
		testkit.Must(t, err)
		if !slices.Equal(want.records, records) || want.ahead != 9 {
			t.Fatalf("it was read back as %+v", want)
		}
		at := uint(len(dump)) - fromEnd%uint(len(dump)+1)
		changed := slices.Concat(dump[:at], replacement, dump[at+length%(uint(len(dump))-at+1):])
		if got, err := readEntireDump(t, changed); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q is read as whole, with %+v in place of %+v", changed, got, want)
		}
		if _, err := readEntireDump(t, dump[:min(at, uint(len(dump)-1))]); !errors.Is(err, ErrDumpDamaged) {
			t.Fatalf("cut short, it gives %v", err)
		}
	})
}

// wantStableEncoding decodes a message, and wants the result to encode to the same bytes after each further round trip.
func wantStableEncoding[T any](t *testing.T, message []byte, decode func([]byte) (T, error), encode func(T) ([]byte, error)) {
	t.Helper()
	var value T
	var err error
	testkit.WithinMemory(t, message, func() { value, err = decode(message) })
	if err != nil {
		return
	}
	// The first encoding may still differ from the others in how it spells bad UTF-8.
	var encoded [3][]byte
	for i := range encoded {
		if encoded[i], err = encode(value); err != nil && i == 0 {
			return
		}
		testkit.Must(t, err)
		value, err = decode(encoded[i])
		testkit.Must(t, err)
	}
	if !bytes.Equal(encoded[1], encoded[2]) {
		t.Fatalf("%T: %q became %q", value, encoded[1], encoded[2])
	}
}

func neverFails[T any](encode func(T) []byte) func(T) ([]byte, error) {
	return func(value T) ([]byte, error) { return encode(value), nil }
}

func FuzzMessages(f *testing.F) {
	record := link.Record{Key: "k", URL: "https://example.com/", Revision: 1, State: link.Active}
	records := []Listed{{Record: record, Rank: 3}}
	encodedRecords, recordsErr := encodeWrites([]Write{{Record: record, Bulk: true}})
	page, pageErr := encodePage(Page{Records: records, Next: &link.Position{Created: 1, Key: "k"}, Unreadable: []string{"bad"}})
	testkit.Must(f, errors.Join(recordsErr, pageErr))
	for _, seed := range [][]byte{
		encodeKeys([]string{"k", ""}), encodedRecords, page, hugeLength,
		encodeResults([]Result{{Data: []byte("data")}, {Err: ErrAbsent}, {Err: fmt.Errorf("%w: and why", ErrFull)}}),
		encodeNews(News{ReplicaState: ReplicaState{Role: Leader, Term: 2}, Changes: []Change{{Key: "k", Revision: 300}}}),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		wantStableEncoding(t, message, decodeKeys, neverFails(encodeKeys))
		wantStableEncoding(t, message, decodeWrites, encodeWrites)
		wantStableEncoding(t, message, decodeResults, neverFails(encodeResults))
		wantStableEncoding(t, message, decodePage, encodePage)
		wantStableEncoding(t, message, decodeNews, neverFails(encodeNews))
	})
}

// An empty field takes one byte in a message, and dozens once it is split off.
func TestMessageOfTooManyFieldsIsRefused(t *testing.T) {
	testkit.WithinMemory(t, nil, func() {
		if _, err := Fields(make([]byte, maxFields+1), 1); !errors.Is(err, errTooLong) {
			t.Errorf("got %v, want %v", err, errTooLong)
		}
	})
}

// fixedAnswer is a network on which every call gets the same bytes.
type fixedAnswer []byte

func (a fixedAnswer) Call(context.Context, string, string, []byte) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(a)), nil
}

func FuzzFrames(f *testing.F) {
	f.Add(appendError(append(AppendField([]byte{partFrame}, "part"), endFrame), nil))
	f.Add(appendError([]byte{endFrame}, ErrMoved))
	f.Add(append([]byte{partFrame}, hugeLength...))
	f.Fuzz(func(t *testing.T, answer []byte) {
		read := func(answer []byte) (parts []byte, err error) {
			err = NewClient(fixedAnswer(answer), "node").stream(t.Context(), dumpPath, nil, func(part []byte) error {
				parts = AppendField(append(parts, partFrame), part)
				return nil
			})
			return parts, err
		}
		var parts []byte
		var err error
		testkit.WithinMemory(t, answer, func() { parts, err = read(answer) })
		if err != nil {
			return
		}
		whole := appendError(append(slices.Clone(parts), endFrame), nil)
		if again, err := read(whole); err != nil || !bytes.Equal(again, parts) {
			t.Fatalf("the parts %q were read back as %q, %v", parts, again, err)
		}
		for _, length := range []int{len(whole) / 2, len(parts), len(whole) - 1} {
			if _, err := read(whole[:length]); !errors.Is(err, ErrUnavailable) {
				t.Fatalf("the first %d bytes of %q give %v", length, whole, err)
			}
		}
	})
}

func FuzzDecodeBatches(f *testing.F) {
	batch := clicks.Batch{Prefix: 'k', Sender: 7, Sequence: 2, Made: 500_000}
	batch.Add("key", 500_000, clicks.Summary{Clicks: 1}.AppendTo(nil))
	f.Add(EncodeBatches([]clicks.Batch{batch, batch}))
	f.Add(hugeLength)
	f.Fuzz(func(t *testing.T, message []byte) {
		testkit.WithinMemory(t, message, func() { _, _ = DecodeBatches(message) })
		batches, err := DecodeBatches(message)
		if err != nil {
			return
		}
		again, err := DecodeBatches(EncodeBatches(batches))
		testkit.Must(t, err)
		if !bytes.Equal(EncodeBatches(again), EncodeBatches(batches)) || len(again) != len(batches) {
			t.Fatalf("%+v was read back as %+v", batches, again)
		}
	})
}
