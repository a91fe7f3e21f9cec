package link

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// DefaultDomain is the label of the domain whose keys are stored as they are.
const DefaultDomain = ""

// Stored returns the key under which a domain's link is stored. No key holds "=", so domains share none.
func Stored(key, label string) string {
	if label == DefaultDomain {
		return key
	}
	return key + "=" + label
}

// NewLabel returns a label for a domain with this host. It is the host itself where it can be, since labels show in file names and events.
func NewLabel(host string, used func(label string) bool) string {
	const checksumBytes = len("-00000000")
	label := host
	for len(label) > MaxLabelBytes || used(label) {
		label = fmt.Sprintf("%s-%08x", strings.TrimRight(host[:min(len(host), MaxLabelBytes-checksumBytes)], "."), crc32.ChecksumIEEE([]byte(label)))
	}
	return label
}

// Split is the inverse of Stored.
func Split(stored string) (key, label string) {
	key, label, _ = strings.Cut(stored, "=")
	return key, label
}
