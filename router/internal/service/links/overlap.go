package links

import (
	"slices"
	"strings"

	"shortring/internal/link"
	"shortring/router/internal/policy/readings"
)

var (
	// keySuffixes lists text that a visitor may put after a key, and that another key may also end in. For example, a
	// new key "INC" would take the path "INC." from the link "inc.". Each suffix costs a read, so rarer ones, such as
	// "....", are not checked.
	keySuffixes = []string{"", ".", "..", "...", "+", "+."}
	// generatedKeySuffixes is the list for generated keys. It is shorter because nobody chooses a generated key, so
	// such a key cannot be aimed at someone's link.
	generatedKeySuffixes = []string{""}
)

// anySubpath is a suffix that stands for any path under a key. A path that ends in it is not a valid key, so it can
// reach only a link that has forward_path.
const anySubpath = "/<path>"

// candidate is a key, other than the one being checked, that a visit's path may resolve to.
type candidate struct {
	stored string
	// parent says that the key is only the start of the path, so its link answers only if it has forward_path.
	parent bool
}

// overlap is a path that may resolve both to the key being checked and to other keys. A visit tries the earlier
// candidates, then the key being checked, and then the later candidates. So unless an earlier candidate answers the
// path, the key takes the path from the first later candidate that answers it.
type overlap struct {
	path           string
	earlier, later []candidate
}

// overlapsOf returns an overlap for a stored key followed by each of the suffixes. It leaves out overlaps with no
// later candidate, since they can capture nothing. A plain key in lower case therefore has none.
func overlapsOf(stored string, suffixes []string) (overlaps []overlap) {
	key, label := link.Split(stored)
	for _, suffix := range suffixes {
		one := overlapFor(key+suffix, key, label)
		if len(one.later) > 0 {
			overlaps = append(overlaps, one)
		}
	}
	return overlaps
}

// overlapFor lists the keys that a visited path may resolve to, split into those tried before key and those tried after
// it.
func overlapFor(visited, key, label string) overlap {
	path := readings.Of([]byte(visited))
	defer path.Release()
	one := overlap{path: visited}
	candidates := &one.earlier
	for reading := range path.All {
		candidateKey := string(reading.Key)
		switch {
		case candidateKey == key:
			candidates = &one.later
		case link.CheckKeyOn(candidateKey, label) == nil:
			*candidates = append(*candidates, candidate{stored: link.Stored(candidateKey, label), parent: reading.Parent})
		}
	}
	return one
}

// capturedLink returns the link from which the key being checked would take the path, if there is such a link.
func (c overlap) capturedLink(known lookups) (captured link.Record, found bool, err error) {
	_, answered, err := known.firstToAnswer(c.earlier)
	if answered || err != nil {
		return link.Record{}, false, err
	}
	return known.firstToAnswer(c.later)
}

func appendKeys(keys []string, candidates []candidate) []string {
	keys = slices.Grow(keys, len(candidates))
	for _, one := range candidates {
		keys = append(keys, one.stored)
	}
	return keys
}

func (c overlap) isForSubpaths() bool {
	return strings.HasSuffix(c.path, anySubpath)
}
