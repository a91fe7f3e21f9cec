package link_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

// A record that is read and then written must be readable again. Otherwise it would stop its prefix's log for good.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"", "damaged", "https://example.com/\n{}",
		"https://example.com/\n" + `{"rev":1,"state":"active","owner":"u1","created":"2030-03-17T17:46:40.5Z","title":"é\n","tags":["a","b"]}`,
		"\n" + `{"url":"https://example.com/","rev":2,"state":"deleted","was":"disabled","expires":"2031-01-01T00:00:00+01:00"}`,
		"\n" + `{"rev":3,"state":"active","content":{"users": [1, null]}}`,
		"https://example.com/\n" + `{"rev":1,"state":"active","new":1,"options":{"rules":[{"url":"u","new":[]}]}}`,
		"https://example.com/\n" + `{"url":"two\nlines","rev":1,"state":"active"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var record link.Record
		var err error
		testkit.WithinMemory(t, data, func() { record, err = link.Decode("k", data) })
		if err != nil {
			return
		}
		if record.Key != "k" || record.Revision == 0 || record.State == "" {
			t.Fatalf("it was read as %+v", record)
		}
		stored, err := record.Encode()
		if err != nil {
			return
		}
		again, err := link.Decode("k", stored)
		testkit.Must(t, err)
		if again.Revision != record.Revision || again.State != record.State || again.Position() != record.Position() ||
			again.URL != record.URL && utf8.ValidString(record.URL) {
			t.Fatalf("%+v was written as %q, and read as %+v", record, stored, again)
		}
	})
}

func FuzzRecordRoundTrip(f *testing.F) {
	f.Add("https://example.com/?a=<b>&c", "A \"title\"\n\u2028", "tag", uint64(1), uint8(0), int64(1_900_000_000_000_001))
	f.Add("https://例え.jp/\\", "\x00", "", ^uint64(0), uint8(2), int64(-1))
	f.Fuzz(func(t *testing.T, url, title, tag string, revision uint64, state uint8, micros int64) {
		at := time.UnixMicro(micros).UTC()
		if !utf8.ValidString(url+" "+title+" "+tag) || strings.Contains(url, "\n") || revision == 0 || at.Year() < 1 || at.Year() > 9999 {
			return // Validation lets none of these into a record.
		}
		record := link.Record{
			Key: "k", URL: url, Revision: revision, State: []link.State{link.Active, link.Disabled, link.Deleted, link.Erased}[state%4],
			Owner: tag, Request: link.RequestID(revision), Created: at,
			Settings: link.Settings{Expires: at, Title: title, Tags: []string{tag, title}},
		}
		stored, err := record.Encode()
		testkit.Must(t, err)
		got, err := link.Decode("k", stored)
		testkit.Must(t, err)
		if !reflect.DeepEqual(got, record) {
			t.Fatalf("%+v was read back as %+v", record, got)
		}
		lines := bytes.Split(stored, []byte("\n"))
		if len(lines) != 2 || !record.Tombstone() && string(lines[0]) != url {
			t.Fatalf("%q is not the URL and one more line", stored)
		}
	})
}
