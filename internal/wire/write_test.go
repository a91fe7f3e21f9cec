package wire

import (
	"testing"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// The message is spelled out by hand, because nodes of earlier releases send and expect exactly these bytes.
func TestWriteKeepsItsFormOnTheWire(t *testing.T) {
	event := audit.Event{Act: audit.Act{Kind: "link", Action: "create"}, Subjects: []string{"k"}}
	record := link.Record{Key: "k", URL: "https://example.com/", Revision: 1, State: link.Active}
	message, err := encodeWrites([]Write{{Record: record, Bulk: true, Audit: []audit.Event{event}}})
	testkit.Must(t, err)
	want := []byte("\x01k" + "\x2fhttps://example.com/\n" + `{"rev":1,"state":"active"}` + "\x01\x01")
	want = AppendField(want, AppendField(nil, event.Encode()))
	testkit.Equal(t, "the message", string(message), string(want))
}

func TestReceivedWriteEncodesAsTheBytesThatWereSent(t *testing.T) {
	const sent = "https://example.com/\n" + `{"state":"active", "rev":1}`
	message := AppendField(AppendField(nil, "k"), sent)
	writes, err := decodeWrites(append(message, 0, 0))
	testkit.Must(t, err)
	data, err := writes[0].Encode()
	testkit.Must(t, err)
	testkit.Equal(t, "the bytes to store", string(data), sent)
}
