package link

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"shortring/internal/testkit"
)

func TestSearchIsSplitIntoWordsAndPhrases(t *testing.T) {
	for typed, want := range map[string]string{
		"  Spring\u00a0 SALE ":     `["spring" "sale"]`,
		`"spring  sale" 2030`:      `["spring sale" "2030"]`,
		`“spring sale” „a b“`:      `["spring sale" "a b"]`,
		`5" nail "unclosed phrase`: `["5\"" "nail" "\"unclosed" "phrase"]`,
		`""`:                       `["\"\""]`,
		"":                         `[]`,
		strings.Repeat("a ", 32+2): "[" + strings.Repeat(`"a" `, maxTerms) + `"a a"]`,
	} {
		testkit.Equal(t, "the terms of "+typed, fmt.Sprintf("%q", searchTerms(typed)), want)
	}
}

func TestCampaignComesFromTheOptionsOrElseFromTheURL(t *testing.T) {
	record := Record{URL: "https://example.com/?UTM_Source=News+letter&utm_medium=a&utm_medium=b&utm_campaign=old&utm_term=%C3%A9%0A%ff#utm_content=x"}
	record.Options.UTM.Campaign = "new"
	testkit.Equal(t, "the campaign", record.Campaign(), UTM{Source: "News letter", Medium: "a", Campaign: "new", Term: "é"})
}

func TestAUTMValueThatLooksEmptyIsNoFacet(t *testing.T) {
	record := Record{URL: "https://example.com/?utm_source=%E2%80%8B&utm_medium=%E2%80%8Bmail"}
	testkit.Equal(t, "the facets", fmt.Sprint(record.AppendFacets(nil)), fmt.Sprint([]Facet{{ByUTMMedium, "\u200bmail"}}))
}

// Any part of a key, a title or a destination finds its link, as it did when a search was one phrase. And whatever
// matches gets through the sieve.
func TestAnyPartOfALinksTextFindsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "B", "c", " ", "  ", `"`, `\`, "ß", "É", "\u212a", "\u00a0", "\u200b", "%41", "+", "<", "_", "“", "ﬁ", "Ж"}
	someText := func() (text string) {
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 5000 {
		record := Record{Key: "Key" + fmt.Sprint(random.IntN(99)), Revision: 1, State: Active}
		record.URL = "https://example.com/?utm_source=" + someText()
		record.Title = someText()
		record.Notes = someText() + strings.Repeat("\n", random.IntN(2)) + someText()
		stored, err := record.Encode()
		testkit.Must(t, err)
		for _, text := range []string{record.Key, record.URL, record.Title, record.Notes, record.Campaign().Source} {
			letters := []rune(text)
			letters = letters[random.IntN(len(letters)+1):]
			matcher := Filter{Text: string(letters[:random.IntN(len(letters)+1)])}.Matcher()
			if !matcher.Matches(&record) || !matcher.MayMatch([]byte(record.Key), stored) {
				t.Fatalf("%q does not find %q", matcher.filter.Text, stored)
			}
		}
	}
}

func TestSieveRulesOutAPlainRecordThatLacksAWord(t *testing.T) {
	stored := []byte("https://example.com/Spring\n" + `{"rev":1,"state":"active"}`)
	testkit.Equal(t, "it has both words", Filter{Text: "sPRING key"}.Matcher().MayMatch([]byte("Key"), stored), true)
	testkit.Equal(t, "it lacks one", Filter{Text: "spring sale"}.Matcher().MayMatch([]byte("Key"), stored), false)
}

func TestFirstTagOfAFilterIsSentAsFormat1NamesIt(t *testing.T) {
	sent, err := json.Marshal(Filter{Tags: []string{"a", "b"}})
	testkit.Must(t, err)
	testkit.Equal(t, "the message", string(sent), `{"tags":["b"],"tag":"a"}`)
	var received Filter
	testkit.Must(t, json.Unmarshal(sent, &received))
	testkit.Equal(t, "the tags", fmt.Sprint(received.Tags), "[a b]")
}

func TestSieveKnowsEveryCharacterThatFoldsToASCII(t *testing.T) {
	var missed []rune
	for r := rune(utf8.RuneSelf); r < 0x30000; r++ {
		if !changesWords(r) && strings.ContainsFunc(Fold(string(r)), func(folded rune) bool { return folded < utf8.RuneSelf }) {
			missed = append(missed, r)
		}
	}
	testkit.Equal(t, "the characters that it does not know", fmt.Sprintf("%U", missed), "[]")
}
