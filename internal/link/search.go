package link

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTerms limits how many words of a search are looked for one by one. The rest of the text is one phrase.
const maxTerms = 32

// quotes holds the marks that begin or end a phrase, including those that phones and word processors put in.
const quotes = `"“”„`

// searchTerms splits the text of a search into its words and its phrases, and folds them. A quote that has no partner
// is an ordinary character. Each term is a part of the folded text, so a link that contains all of the text matches.
func searchTerms(typed string) (terms []string) {
	rest := strings.TrimSpace(FoldText(typed))
	for rest != "" {
		term, after, isPhrase := cutPhrase(rest)
		switch {
		case len(terms) == maxTerms:
			term, after = rest, ""
		case !isPhrase:
			term, after, _ = strings.Cut(rest, " ")
		}
		terms = append(terms, term)
		rest = strings.TrimLeft(after, " ")
	}
	return terms
}

// cutPhrase returns the phrase in quotes with which the text begins, if it does, and the text after the closing quote.
func cutPhrase(text string) (phrase, after string, found bool) {
	opening, size := utf8.DecodeRuneInString(text)
	text = text[size:]
	end := strings.IndexAny(text, quotes)
	if !strings.ContainsRune(quotes, opening) || end < 0 {
		return "", "", false
	}
	_, size = utf8.DecodeRuneInString(text[end:])
	phrase = strings.TrimSpace(text[:end])
	return phrase, text[end+size:], phrase != ""
}

// hasTerms reports whether each term is part of the link's key, title, notes, destinations, tags or UTM values.
func hasTerms(r *Record, campaign UTM, terms []string) bool {
	if len(terms) == 0 {
		return true
	}
	key, _ := Split(r.Key)
	texts := slices.Concat([]string{r.URL, key, r.Title}, r.FurtherKeys, r.Tags, r.Options.Destinations())
	for _, value := range campaign.fields() {
		texts = append(texts, *value)
	}
	texts = append(texts, r.Notes)
	// Folding is slow for text that is not ASCII, so each text is folded only once a term has not been found before it.
	folded := 0
	for _, term := range terms {
		found := false
		for i := 0; i < len(texts) && !found; i++ {
			if i == folded {
				texts[i] = FoldText(texts[i])
				folded++
			}
			found = strings.Contains(texts[i], term)
		}
		if !found {
			return false
		}
	}
	return true
}

// sieve rules out most records that a filter does not pick, without decoding them. A record holds its text as it is,
// apart from escapes, so it can match only if it contains every word that the filter asks for.
type sieve struct {
	// words holds those that are ASCII. The words and text have had caseBits set in every byte.
	words [][]byte
	text  []byte
	// hasOtherWords says that the filter also asks for a word that is not ASCII.
	hasOtherWords bool
}

// foldToASCII holds the characters outside ASCII whose folded form has a character inside it, such as the "ss" of "ß".
const foldToASCII = "ßİŉſǰẖẗẘẙẚẞ\u037e\u1fef\u212aﬀﬁﬂﬃﬄﬅﬆ"

// Setting caseBits in eight bytes at a time turns capitals into small letters. It also makes some punctuation equal,
// which only lets a few more records through. highBits are set in the bytes that are not ASCII.
const (
	caseBits = 0x2020202020202020
	highBits = 0x8080808080808080
	lowBits  = 0x0101010101010101
)

var utmMark = withCaseBits(utmPrefix)

func withCaseBits(word string) []byte {
	text := []byte(word)
	setCaseBits(text)
	return text
}

// setCaseBits changes the text in place, and reports whether it is ASCII.
func setCaseBits(text []byte) (isASCII bool) {
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		eight := binary.LittleEndian.Uint64(text)
		seen |= eight
		binary.LittleEndian.PutUint64(text, eight|caseBits)
	}
	for i := range text {
		seen |= uint64(text[i])
		text[i] |= caseBits & 0xff
	}
	return seen&highBits == 0
}

// newSieve returns the sieve of a filter whose tags and UTM values are folded.
func newSieve(f Filter, terms []string) (s sieve) {
	phrases := slices.Concat(terms, f.Tags, []string{f.Owner, f.Team, string(f.State)})
	for _, value := range f.UTM.fields() {
		phrases = append(phrases, *value)
	}
	if !f.ExpiredAt.IsZero() {
		phrases = append(phrases, `"expires"`)
	}
	// The words of a phrase are looked for one by one, since folding changes the spaces between them.
	for word := range strings.FieldsSeq(strings.Join(phrases, " ")) {
		if strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
			s.hasOtherWords = true
		} else {
			s.words = append(s.words, withCaseBits(word))
		}
	}
	return s
}

func (s *sieve) passes(key, stored []byte) bool {
	if len(s.words) == 0 && !s.hasOtherWords {
		return true
	}
	s.text = append(append(s.text[:0], stored...), key...)
	s.text = append(s.text, make([]byte, 8)...)
	isASCII := setCaseBits(s.text)
	lacksWord := isASCII && s.hasOtherWords
	for i := 0; i < len(s.words) && !lacksWord; i++ {
		lacksWord = !mayContain(s.text, s.words[i]) || !bytes.Contains(s.text, s.words[i])
	}
	// A word may still be there behind an escape of JSON or of a UTM value in a URL, or come about by folding.
	return !lacksWord || bytes.IndexByte(stored, '\\') >= 0 || bytes.IndexByte(stored, '%') >= 0 && mayContain(s.text, utmMark) ||
		!isASCII && (bytes.ContainsFunc(stored, changesWords) || bytes.ContainsFunc(key, changesWords))
}

// changesWords reports whether folding a character can make a word of ASCII that the text does not contain as it is.
func changesWords(r rune) bool {
	return r >= utf8.RuneSelf && (IsBlank(r) || strings.ContainsRune(foldToASCII, r))
}

// mayContain reports whether the text has the word's first, middle and last byte anywhere in their right distances. It
// tries eight places at a time, which is several times as fast as bytes.Contains for a word with a common first letter.
// It does not look in the last seven bytes of the text.
func mayContain(text, word []byte) bool {
	middle, last := len(word)/2, len(word)-1
	firsts, middles, lasts := lowBits*uint64(word[0]), lowBits*uint64(word[middle]), lowBits*uint64(word[last])
	for at := 0; at+last+8 <= len(text); at += 8 {
		differences := binary.LittleEndian.Uint64(text[at:at+8:at+8]) ^ firsts
		differences |= binary.LittleEndian.Uint64(text[at+middle:at+middle+8:at+middle+8]) ^ middles
		differences |= binary.LittleEndian.Uint64(text[at+last:at+last+8:at+last+8]) ^ lasts
		// This is true if any of the eight bytes is zero.
		if (differences-lowBits)&^differences&highBits != 0 {
			return true
		}
	}
	return false
}
