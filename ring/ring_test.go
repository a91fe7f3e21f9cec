package ring_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"shortring/ring"
)

// Stored data depends on the expected values in the next two tests. Never change them.

func TestGoldenRings(t *testing.T) {
	for key, want := range map[string]int{
		"abcdefg": 35, "a8GH0ff": 13, "a000000": 38, "ZZZZZZZ": 15, "x": 57, "скидка": 20,
	} {
		if got := ring.Of(key); got != want {
			t.Errorf("Of(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestGoldenPaths(t *testing.T) {
	for key, want := range map[string]string{
		"aK3x9Qz":     "a/18/K/3/x/9/Q/z",
		"summer-sale": "s/02/_/summer-sale",
		"docs/api":    "d/26/_/docs%2Fapi",
		"x":           "x/57/_/x",
		"скидка":      "_/20/_/скидка",
	} {
		if got := ring.Path(key); got != want {
			t.Errorf("Path(%q) = %q, want %q", key, got, want)
		}
		if got, ok := ring.KeyAt(want); !ok || got != key {
			t.Errorf("KeyAt(%q) = %q, %v, want %q", want, got, ok, key)
		}
	}
}

func TestKeyAtRefusesStrayPaths(t *testing.T) {
	for _, path := range []string{
		"", "FORMAT", "a/18/.new", "a/17/K/3/x/9/Q/z", "a/18/K/3/x/9/Q", "a/18/_/aK3x9Qz", "t/02/_/summer-sale", "_/57/_/",
	} {
		if key, ok := ring.KeyAt(path); ok {
			t.Errorf("KeyAt(%q) = %q, want no key", path, key)
		}
	}
}

func TestGeneratedKeysSpreadEvenly(t *testing.T) {
	const each = 1000
	random := rand.New(rand.NewPCG(1, 2))
	var rings [ring.Count]int
	var characters [6][ring.Count]int
	for range each * ring.Count {
		key := ring.Generate('b', random.Uint64())
		if back, _ := ring.KeyAt(ring.Path(key)); back != key || len(key) != 7 || ring.Prefix(key) != 'b' {
			t.Fatalf("key %q came back as %q", key, back)
		}
		rings[ring.Of(key)]++
		for i := range characters {
			characters[i][strings.IndexByte(ring.Alphabet, key[i+1])]++
		}
	}
	for _, counts := range append(characters[:], rings) {
		for i, count := range counts {
			if count < each*85/100 || count > each*115/100 {
				t.Errorf("slot %d got %d keys, want about %d", i, count, each)
			}
		}
	}
}
