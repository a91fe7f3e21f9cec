package links

import (
	"slices"
	"strings"

	"shortring/internal/link"
	"shortring/router/internal/policy/readings"
)

var (
	// keyEndings are what a visitor may put after a key, and what another key may end in too: so "INC" takes
	// the path "INC." from "inc.". Each costs a read, so rarer endings of keys, such as "....", are not tried.
	keyEndings = []string{"", ".", "..", "...", "+", "+."}
	// drawnKeyEndings is shorter because nobody chooses a drawn key, and so none is aimed at a link.
	drawnKeyEndings = []string{""}
)

// anySubpath ends a path that is no key itself, and so reaches only links that forward.
const anySubpath = "/<path>"

// rival is another key that a path may mean.
type rival struct {
	stored string
	// parent says that its link answers only if it forwards paths.
	parent bool
}

// contest is a path that a key would answer, unless an earlier rival does. If none
// does, the key takes that path from the first of the later rivals that answers.
type contest struct {
	path           string
	earlier, later []rival
}

// contestsOf returns the contests for a record's key with each of these endings. It leaves out
// those that have no later rival, so a plain key in lower case has none.
func contestsOf(record link.Record, endings []string) (contests []contest) {
	key, label := link.Split(record.Key)
	for _, ending := range endings {
		one := contestFor(key+ending, key, label)
		if len(one.later) > 0 {
			contests = append(contests, one)
		}
	}
	return contests
}

func contestFor(visited, key, label string) contest {
	path := readings.Of([]byte(visited))
	defer path.Release()
	one := contest{path: visited}
	rivals := &one.earlier
	for reading := range path.All {
		switch meant := string(reading.Key); {
		case meant == key:
			rivals = &one.later
		case link.CheckKeyOn(meant, label) == nil:
			*rivals = append(*rivals, rival{stored: link.Stored(meant, label), parent: reading.Parent})
		}
	}
	return one
}

// loser returns the link from which the key would take the path, if there is one.
func (c contest) loser(known lookups) (lost link.Record, found bool, err error) {
	_, answered, err := known.firstToAnswer(c.earlier)
	if answered || err != nil {
		return link.Record{}, false, err
	}
	return known.firstToAnswer(c.later)
}

func appendKeys(keys []string, rivals []rival) []string {
	keys = slices.Grow(keys, len(rivals))
	for _, one := range rivals {
		keys = append(keys, one.stored)
	}
	return keys
}

func (c contest) isForSubpaths() bool {
	return strings.HasSuffix(c.path, anySubpath)
}
