package link

import "strings"

// DefaultDomain is the label of the domain whose keys are stored as they are.
const DefaultDomain = ""

// Stored returns the key under which a domain's link is stored. No key holds "=", so domains share none.
func Stored(key, label string) string {
	if label == DefaultDomain {
		return key
	}
	return key + "=" + label
}

// Split is the inverse of Stored.
func Split(stored string) (key, label string) {
	key, label, _ = strings.Cut(stored, "=")
	return key, label
}
