package link

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mail programs, chats and word processors put invisible characters into text, and those get copied along with a key.
// This file removes such characters. It keeps the joiners and variation selectors that a key may hold.

// isInvisible reports whether a character shows as nothing: a zero-width space, a byte order mark, a soft hyphen, a
// mark of writing direction, a joiner and the like.
func isInvisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}

// IsBlank reports whether a character is white space, or is invisible as a zero-width space is. The joiners that shape
// emoji and words are not blank.
func IsBlank(r rune) bool {
	return unicode.IsSpace(r) || isInvisible(r) && !unicode.Is(joiners, r)
}

// looksEmpty reports whether a text has only blank characters, if any. FoldTag makes just such texts empty.
func looksEmpty(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !IsBlank(r) })
}

func isBlankOrJoiner(r rune) bool {
	return IsBlank(r) || unicode.Is(joiners, r)
}

// TrimKey removes white space and invisible characters from both ends of a key or a short URL that was typed or pasted.
// It keeps the joiners at the end that a key may have there. If the text has nothing else, TrimKey removes only the
// white space, so that an error can name the invisible character.
func TrimKey(typed string) string {
	key := strings.TrimLeftFunc(typed, isBlankOrJoiner)
	if key == "" {
		return strings.TrimSpace(typed)
	}
	visible := strings.TrimRightFunc(key, isBlankOrJoiner)
	last, _ := utf8.DecodeLastRuneInString(visible)
	for i, r := range key[len(visible):] {
		if !allowedInKey(last, r) {
			return key[:len(visible)+i]
		}
	}
	return key
}

// DeleteInvisible removes, in place, each invisible character that no key can have at its position, and returns the
// shortened text. It is for the path of a visit, where a soft hyphen or a zero-width space may also be inside the key.
func DeleteInvisible(path []byte) []byte {
	kept := path[:0]
	// previous is the last character that was kept, or 0 if that is punctuation or a space outside ASCII.
	previous := rune(0)
	for len(path) > 0 {
		r, size := utf8.DecodeRune(path)
		switch {
		case r < utf8.RuneSelf || allowedInKey(previous, r) || bytes.HasPrefix(path, []byte(keycap)):
			kept = append(kept, path[:size]...)
			previous = r
		case !isInvisible(r) && !unicode.Is(unicode.Variation_Selector, r):
			kept = append(kept, path[:size]...)
			previous = 0
		}
		path = path[size:]
	}
	return kept
}
