package api

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// MaxBodyBytes is the limit of any request that is not a bulk one.
const MaxBodyBytes = 64 << 10

// jsonEscape matches each escape, so that an escaped backslash begins none. Its
// group is a surrogate that has no partner.
var jsonEscape = regexp.MustCompile(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)`)

// CheckBody refuses what the decoder would pass without a word: it reads null as
// an empty object, and turns broken text into U+FFFD.
func CheckBody(body []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return errors.New("must be a JSON object")
	}
	if !utf8.Valid(body) {
		return errors.New("is not valid UTF-8")
	}
	if bytes.Contains(body, []byte(`\ud`)) || bytes.Contains(body, []byte(`\uD`)) {
		for _, escape := range jsonEscape.FindAllSubmatch(body, -1) {
			if escape[1] != nil {
				return fmt.Errorf("holds %s, which is half of a surrogate pair", escape[0])
			}
		}
	}
	return nil
}
