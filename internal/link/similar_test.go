package link

import "testing"

func TestKeyDistance(t *testing.T) {
	const far = -1
	for _, c := range []struct {
		typed, key string
		want       int
	}{
		{"oncall", "On-Call", 0}, {"wkii", "wiki", 1}, {"handbuok", "handbook", 1}, {"büro", "buro", 1}, {"hnadbok", "handbook", 2},
		{"hand", "handbook", FarthestKey}, {"hr/leave", "hr", FarthestKey},
		{"wiki", "wall", far}, {"hr", "three", far}, {"handbook", "notebook", far},
	} {
		got, near := KeyDistance(c.typed, c.key)
		if !near {
			got = far
		}
		if got != c.want {
			t.Errorf("%s and %s: got %d, want %d", c.typed, c.key, got, c.want)
		}
	}
}
