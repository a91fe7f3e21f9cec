package fsstore

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
)

// A file holds the value and then one more line, the trailer. The trailer is the key, a space, and the CRC-32C in hex
// of all bytes before the checksum. Including the key detects a file that was moved, and a filesystem that treats two
// different keys as the same name.

const checksumBytes = len("01234567\n")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// addTrailer returns the content of the file that stores the value under the key.
func addTrailer(key string, value []byte) []byte {
	file := make([]byte, 0, len(value)+trailerBytes(key))
	file = append(file, value...)
	file = append(file, '\n')
	file = append(file, key...)
	file = append(file, ' ')
	return appendChecksum(file, file)
}

// stripTrailer returns the value in a file's content. intact is false if the trailer's key or checksum is wrong.
func stripTrailer(key string, file []byte) (value []byte, intact bool) {
	end := len(file) - trailerBytes(key)
	if end < 0 {
		return nil, false
	}
	checked := file[:len(file)-checksumBytes]
	checksum := file[len(file)-checksumBytes:]
	var want [checksumBytes]byte
	if string(checked[end:]) != "\n"+key+" " || !bytes.Equal(checksum, appendChecksum(want[:0], checked)) {
		return nil, false
	}
	return file[:end], true
}

func trailerBytes(key string) int {
	return len("\n") + len(key) + len(" ") + checksumBytes
}

func appendChecksum(to, checked []byte) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.Checksum(checked, castagnoli))
	return append(hex.AppendEncode(to, sum[:]), '\n')
}
