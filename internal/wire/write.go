package wire

import (
	"fmt"

	"shortring/internal/audit"
	"shortring/internal/link"
)

// writeFields is how many fields one write takes in a message: its key, its record, its Bulk flag and its audit events.
const writeFields = 4

// Write asks a shard to store one record.
type Write struct {
	link.Record
	// Bulk says that the record is one of many, so the shard puts it in the pack instead of making a file for it.
	Bulk bool
	// Audit holds the events that go into the audit log if, and only if, the record is stored.
	Audit []audit.Event

	// received is the encoded record as it arrived over the network. It is nil for a write made in this process.
	received []byte
}

// Encode returns the bytes to store. For a write that arrived over the network they are the bytes that the sender
// encoded, so a leader never changes a record that a newer release wrote. The record of such a write must not be
// changed. Encode refuses a record that would not decode again, because no replica could apply it.
func (w *Write) Encode() ([]byte, error) {
	if w.received != nil {
		return w.received, nil
	}
	if err := w.Check(); err != nil {
		return nil, fmt.Errorf("encode record %q: %w", w.Key, err)
	}
	return w.Record.Encode()
}

// Writes returns a plain write, not in bulk and with no audit events, for each record.
func Writes(records ...link.Record) []Write {
	writes := make([]Write, len(records))
	for i, record := range records {
		writes[i].Record = record
	}
	return writes
}

func encodeWrites(writes []Write) (message []byte, err error) {
	for i := 0; i < len(writes) && err == nil; i++ {
		message, err = appendWrite(message, writes[i])
	}
	return message, err
}

func appendWrite(message []byte, write Write) ([]byte, error) {
	data, err := write.Encode()
	if err != nil {
		return nil, err
	}
	message = AppendField(message, write.Key)
	message = AppendField(message, data)
	message = AppendField(message, encodeFlag(write.Bulk))
	return AppendField(message, encodeEvents(write.Audit)), nil
}

func decodeWrites(message []byte) ([]Write, error) {
	return decodeRows(message, writeFields, func(row [][]byte) (Write, error) {
		record, err := link.Decode(string(row[0]), row[1])
		if err != nil {
			return Write{}, err
		}
		events, err := decodeEvents(row[3])
		return Write{Record: record, Bulk: len(row[2]) > 0, Audit: events, received: row[1]}, err
	})
}
