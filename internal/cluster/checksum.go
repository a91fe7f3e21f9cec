package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
)

// ErrDamaged means that a small file of the data folder is not as it was written.
var ErrDamaged = errors.New("is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumField returns the text that begins a checksummed JSON object, given all that follows it.
// The checksum is an ordinary field, so the file stays JSON for people and for older releases.
func checksumField(rest []byte) []byte {
	return fmt.Appendf(nil, `{"checksum":"%08x",`, crc32.Checksum(rest, castagnoli))
}

// addChecksum returns a JSON object with a checksum in it, as a line for a file. The object must have at least one
// field.
func addChecksum(object []byte) ([]byte, error) {
	if !bytes.HasPrefix(object, []byte(`{"`)) {
		return nil, errors.New("only an object with fields can carry a checksum")
	}
	rest := fmt.Appendf(nil, "%s\n", object[1:])
	return append(checksumField(rest), rest...), nil
}

// checksumHolds reports whether the content is exactly what addChecksum returned.
func checksumHolds(content []byte) bool {
	size := len(checksumField(nil))
	return len(content) > size && bytes.Equal(content[:size], checksumField(content[size:]))
}

// predatesChecksums reports whether the content begins as a catalog or a scrub file did before those files had
// checksums. The mere absence of a checksum would not be proof of that, since damage could have destroyed the
// checksum.
func predatesChecksums(content []byte) bool {
	return bytes.HasPrefix(content, []byte(`{"epoch":`)) || bytes.HasPrefix(content, []byte(`{"pass":`))
}
