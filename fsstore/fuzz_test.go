package fsstore

import (
	"bytes"
	"slices"
	"testing"
)

// stripTrailer must accept a file only if it is exactly what addTrailer would write.
func FuzzTrailerOfAnyFile(f *testing.F) {
	f.Add("aK3x9Qz", addTrailer("aK3x9Qz", []byte("https://example.com/\n{}")))
	f.Add("k", addTrailer("k", nil))
	f.Add("k", make([]byte, 40))
	f.Fuzz(func(t *testing.T, key string, file []byte) {
		if value, intact := stripTrailer(key, file); intact && !bytes.Equal(addTrailer(key, value), file) {
			t.Fatalf("it was read as %q", value)
		}
	})
}

func FuzzTrailerOfAChangedFile(f *testing.F) {
	f.Add("aK3x9Qz", "ak3x9qz", []byte("https://example.com/\n{}"), uint(3), byte(1))
	f.Add("docs/api", "api", []byte{}, uint(12), byte(0x20))
	f.Fuzz(func(t *testing.T, key, otherKey string, value []byte, at uint, flip byte) {
		if checkKey(key) != nil || checkKey(otherKey) != nil {
			return
		}
		file := addTrailer(key, value)
		if got, intact := stripTrailer(key, file); !intact || !bytes.Equal(got, value) {
			t.Fatalf("it was read back as %q, intact: %v", got, intact)
		}
		if _, intact := stripTrailer(otherKey, file); intact && otherKey != key {
			t.Fatal("it passes for the other key's")
		}
		at %= uint(len(file))
		flipped, zeroed := slices.Clone(file), slices.Clone(file)
		flipped[at] ^= max(1, flip)
		clear(zeroed[at:])
		for _, changed := range [][]byte{flipped, zeroed, file[:at]} {
			if _, intact := stripTrailer(key, changed); intact {
				t.Fatalf("%q passes for intact", changed)
			}
		}
	})
}
