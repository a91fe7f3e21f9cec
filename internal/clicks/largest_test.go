package clicks

import (
	"slices"
	"testing"
)

func TestLargestUnsortedKeepsTheLargestAndTheSum(t *testing.T) {
	got := largestUnsorted([]Count{{"a", 1}, {"b", 2}, {"c", 9}, {Other, 1}, {"d", 2}, {"e", 2}, {"f", 5}}, 4)
	if want := []Count{{"b", 2}, {"c", 9}, {"d", 2}, {"f", 5}, {Other, 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
