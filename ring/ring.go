// Package ring maps a key to the place where it is stored. The key's first character is its prefix, and the rest hashes
// to one of the 62 rings of that prefix. A ring is a directory under the prefix's directory.
//
// The mapping must never change, because stored paths depend on it. It reads no disk, socket or clock, so every node
// gets the same result.
package ring

import (
	"math/bits"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	// Alphabet holds the base62 characters, in the order in which prefixes are opened for generated keys.
	Alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

	// Other is the prefix of every key that starts outside the alphabet.
	Other = '_'

	// Count is the number of rings in a prefix.
	Count = len(Alphabet)

	generatedLength = 7
)

// Prefix returns the key's first character, or Other if that is not base62.
func Prefix(key string) byte {
	if key != "" && isBase62(key[0]) {
		return key[0]
	}
	return Other
}

// Of returns the key's ring, from 0 to Count-1.
func Of(key string) int {
	rest := key[min(1, len(key)):]
	high, _ := bits.Mul64(xxhash.Sum64String(rest), uint64(Count))
	return int(high)
}

// Generate makes a key from a prefix and a uniformly random number. There are 2^64 numbers and only 62^6 keys, so no
// key is measurably more likely than another.
func Generate(prefix byte, random uint64) string {
	key := [generatedLength]byte{prefix}
	for i := 1; i < len(key); i++ {
		key[i] = Alphabet[random%uint64(Count)]
		random /= uint64(Count)
	}
	return string(key[:])
}

// Path returns the path of the key's file, relative to the data folder and with "/" as the separator. Two keys can have
// the same path only if one of them contains "%2F".
func Path(key string) string {
	number := Of(key)
	path := make([]byte, 0, 32)
	path = append(path, Prefix(key), '/', '0'+byte(number/10), '0'+byte(number%10))
	if !looksGenerated(key) {
		return string(path) + "/_/" + strings.ReplaceAll(key, "/", "%2F")
	}
	for i := 1; i < len(key); i++ {
		path = append(path, '/', key[i])
	}
	return string(path)
}

// KeyAt is the inverse of Path. It reports false if no key has that path.
func KeyAt(path string) (string, bool) {
	parts := strings.Split(path, "/")
	if len(parts) < 4 {
		return "", false
	}
	key := parts[0] + strings.Join(parts[2:], "")
	if parts[2] == "_" {
		key = strings.ReplaceAll(parts[3], "%2F", "/")
	}
	if key == "" || Path(key) != path {
		return "", false
	}
	return key, true
}

// looksGenerated reports whether a key has the form that Generate produces: seven base62 characters.
func looksGenerated(key string) bool {
	if len(key) != generatedLength {
		return false
	}
	for i := range len(key) {
		if !isBase62(key[i]) {
			return false
		}
	}
	return true
}

func isBase62(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
