package link

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// DefaultDomain is the label of the default domain. Its keys are stored with no label after them.
const DefaultDomain = ""

// Stored returns the key under which a link is stored: its own key, then "=" and its domain's label. No key holds "=",
// so two domains never share a stored key.
func Stored(key, label string) string {
	if label == DefaultDomain {
		return key
	}
	return key + "=" + label
}

// NewLabel returns a label for a new domain with this host. Labels show in file names and events, so the label is the
// host itself, unless that is too long or in use. Then it is the start of the host and a checksum.
func NewLabel(host string, used func(label string) bool) string {
	const checksumBytes = len("-00000000")
	label := host
	for len(label) > MaxLabelBytes || used(label) {
		start := strings.TrimRight(host[:min(len(host), MaxLabelBytes-checksumBytes)], ".")
		label = fmt.Sprintf("%s-%08x", start, crc32.ChecksumIEEE([]byte(label)))
	}
	return label
}

// Split returns the key and the domain's label that make up a stored key. It is the inverse of Stored.
func Split(stored string) (key, label string) {
	key, label, _ = strings.Cut(stored, "=")
	return key, label
}
