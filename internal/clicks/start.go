package clicks

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// Start tells apart the links that have had one key. It is 0 for the first, and so for nearly every link. For a link
// that was made under a reclaimed alias, it is the microsecond of its creation.
//
// A router counts the clicks of such a link under a key that ends with its start. Clicks of the erased link may still be
// on their way, and the shard knows them by their lack of that ending.
type Start int64

// startSeparator is in no link's key, and sorts before every byte that is. So keys keep their order when they get a
// start.
const startSeparator = "\x01"

// Key returns the key under which a router counts the clicks of the link that has this start.
func (s Start) Key(linkKey string) string {
	if s == 0 {
		return linkKey
	}
	return linkKey + startSeparator + strconv.FormatInt(int64(s), 10)
}

// Time returns when the link was made.
func (s Start) Time() time.Time {
	return time.UnixMicro(int64(s))
}

// CutStart takes apart what Start.Key returned.
func CutStart(key []byte) (linkKey []byte, start Start) {
	linkKey, digits, hasStart := bytes.Cut(key, []byte(startSeparator))
	if !hasStart {
		return key, 0
	}
	number, _ := strconv.ParseInt(string(digits), 10, 64) // Anything else is the start of no link.
	return linkKey, Start(number)
}

// WithoutStart returns the link's key in what Start.Key returned.
func WithoutStart(key string) string {
	linkKey, _, _ := strings.Cut(key, startSeparator)
	return linkKey
}
