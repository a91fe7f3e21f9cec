package varint

import (
	"math"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func TestNumbersAndTextsAreReadBackUnlessCutShort(t *testing.T) {
	for _, number := range []int64{0, 127, 128, math.MaxInt64} {
		data := AppendNumber(nil, number)
		got, rest := CutNumber(append(data, "rest"...))
		testkit.Equal(t, "the number", got, number)
		testkit.Equal(t, "what follows the number", string(rest), "rest")
		got, _ = CutNumber(data[:len(data)-1])
		testkit.Equal(t, "a number that is cut short", got, -1)
	}
	for _, length := range []int{0, 1, 127, 128, 20_000} {
		text := strings.Repeat("x", length)
		data := AppendText(nil, text)
		got, rest := CutText(data)
		testkit.Equal(t, "a whole text is read", got != nil && rest != nil, true)
		testkit.Equal(t, "the text", string(got), text)
		_, rest = CutText(append(data, "rest"...))
		testkit.Equal(t, "what follows the text", string(rest), "rest")
		got, rest = CutText(data[:len(data)-1])
		testkit.Equal(t, "a text that is cut short is refused", got == nil && rest == nil, true)
	}
}

func TestNumbersThatAreTooLargeAreRefused(t *testing.T) {
	for _, last := range []string{"\x01", "\x02", "\xff\x01"} {
		data := []byte(strings.Repeat("\xff", 9) + last + "rest")
		number, _ := CutNumber(data)
		testkit.Equal(t, "the number", number, -1)
		text, _ := CutText(data)
		testkit.Equal(t, "a text of that length is refused", text == nil, true)
	}
}
