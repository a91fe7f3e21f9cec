package analytics

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"shortring/internal/clicks"
	"shortring/internal/wire"
)

// A spool file is a sequence of records, each of which holds one batch:
//
//	mark (4 bytes) | length of the batch (4) | CRC-32 of the batch (4) | CRC-32 of those 12 bytes (4) | batch
//
// After a damaged record, the reader resumes at the next mark. No key or host name can contain the mark, because the
// mark is not valid UTF-8.
const (
	recordMark        = "\xffck\x02"
	recordHeaderBytes = 16
)

func encodeRecords(batches []clicks.Batch) (data []byte) {
	for _, batch := range batches {
		encoded := batch.Encode()
		start := len(data)
		data = append(data, recordMark...)
		data = binary.BigEndian.AppendUint32(data, uint32(len(encoded)))
		data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(encoded))
		data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data[start:]))
		data = append(data, encoded...)
	}
	return data
}

// spoolContent is the result of decoding a spool file.
type spoolContent struct {
	batches []clicks.Batch
	// damagedBytes counts the bytes that belong to no intact record.
	damagedBytes int
	// truncated is true if the file ends inside a record, as it does after a crash in the middle of a write.
	truncated bool
}

// decodeRecords returns every intact batch. The batches share the data's memory.
func decodeRecords(data []byte) (content spoolContent) {
	for len(data) > 0 {
		if endsWithinRecord(data) {
			content.truncated = true
			break
		}
		batch, length, intact := decodeRecord(data)
		if intact {
			content.batches = append(content.batches, batch)
		} else {
			length = distanceToNextMark(data)
			content.damagedBytes += length
		}
		data = data[length:]
	}
	return content
}

// recordLength returns the length, header included, of the record at the start of data. intact is false if the header
// is damaged or incomplete.
func recordLength(data []byte) (length int, intact bool) {
	if len(data) < recordHeaderBytes || crc32.ChecksumIEEE(data[:12]) != binary.BigEndian.Uint32(data[12:]) {
		return 0, false
	}
	return recordHeaderBytes + int(binary.BigEndian.Uint32(data[4:])), bytes.HasPrefix(data, []byte(recordMark))
}

func endsWithinRecord(data []byte) bool {
	length, intact := recordLength(data)
	return len(data) < recordHeaderBytes || intact && length > len(data)
}

func decodeRecord(data []byte) (batch clicks.Batch, length int, intact bool) {
	length, intact = recordLength(data)
	if !intact || crc32.ChecksumIEEE(data[recordHeaderBytes:length]) != binary.BigEndian.Uint32(data[8:]) {
		return batch, 0, false
	}
	batch, err := clicks.DecodeBatch(data[recordHeaderBytes:length])
	return batch, length, err == nil
}

func distanceToNextMark(data []byte) int {
	next := bytes.Index(data[1:], []byte(recordMark))
	if next < 0 {
		return len(data)
	}
	return 1 + next
}

// decodeSingleFile decodes the single file in which earlier releases saved all unsent batches at a stop. That file
// holds the byte 1, the batches, and a CRC-32 of everything before the checksum.
func decodeSingleFile(data []byte) spoolContent {
	const version = 1
	end := len(data) - crc32.Size
	if end < 1 || data[0] != version || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return spoolContent{damagedBytes: len(data)}
	}
	batches, err := wire.DecodeBatches(data[1:end])
	if err != nil {
		return spoolContent{damagedBytes: len(data)}
	}
	return spoolContent{batches: batches}
}
