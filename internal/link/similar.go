package link

import (
	"slices"
	"strings"
)

const (
	// FarthestKey is the greatest distance that KeyDistance gives for keys that are near.
	FarthestKey = 3
	// shortKeyRunes is the length up to which a key may have only one typing mistake. With two, most short keys would be
	// near each other.
	shortKeyRunes = 4
	// shortestPart is the length from which a key is near any other that contains it.
	shortestPart = 3
	// typedAlphabet holds the characters with which Respellings mends a key.
	typedAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
)

var keySeparators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

// KeyDistance reports whether a person who typed one key may have meant the other, and how far apart they are. Letter
// case and the separators between words do not count. The distance is the number of typing mistakes, or FarthestKey if
// one key is only a part of the other.
func KeyDistance(typed, key string) (distance int, near bool) {
	a := []rune(keySeparators.Replace(strings.ToLower(typed)))
	b := []rune(keySeparators.Replace(strings.ToLower(key)))
	allowed := 2
	if len(a) <= shortKeyRunes {
		allowed = 1
	}
	if len(a) > len(b) {
		a, b = b, a
	}
	for mistakes := range allowed + 1 {
		if withinMistakes(a, b, mistakes) {
			return mistakes, true
		}
	}
	isPart := len(a) >= shortestPart && strings.Contains(string(b), string(a))
	return FarthestKey, isPart || strings.HasPrefix(string(b), string(a)+"/")
}

// withinMistakes reports whether so many mistakes can turn one text into the other. A mistake adds, drops or replaces
// a character, or swaps two neighbours.
func withinMistakes(a, b []rune, mistakes int) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	if len(a) == 0 || len(b) == 0 {
		return len(a)+len(b) <= mistakes
	}
	if mistakes == 0 {
		return false
	}
	left := mistakes - 1
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinMistakes(a[1:], b, left) || withinMistakes(a, b[1:], left) || withinMistakes(a[1:], b[1:], left) ||
		swapped && withinMistakes(a[2:], b[2:], left)
}

// Respellings returns the keys from which one typing mistake, within so many characters at the start, makes this key.
func Respellings(key string, within int) (keys []string) {
	runes := []rune(key)
	for i := range min(within, len(runes)) {
		before := string(runes[:i])
		wrong := string(runes[i])
		after := string(runes[i+1:])
		keys = append(keys, before+after)
		if i+1 < len(runes) {
			keys = append(keys, before+string(runes[i+1])+wrong+string(runes[i+2:]))
		}
		for _, r := range typedAlphabet {
			keys = append(keys, before+string(r)+after, before+string(r)+wrong+after)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
