package meta

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

const (
	// maxReadAhead limits how many entries a cursor reads from one index at a time.
	maxReadAhead = 32
	// fewTeams is the most teams whose indexes a cursor merges from the start.
	fewTeams = 8
	// stepsPerSeek is about how many entries can be passed over in the time that it takes to move to another index.
	stepsPerSeek = 40
	// firstSkipsPerTeam is how many entries of other teams a cursor passes over for each of its own, before it has found any link.
	firstSkipsPerTeam = stepsPerSeek / 8
)

// span is the part of each index that a scan covers, and the scan's direction.
type span struct {
	// from is the oldest position that may be visited, and before is the position that is just too new.
	from, before link.Position
	backward     bool
}

// compare orders two positions as the scan meets them.
func (s span) compare(a, b link.Position) int {
	if s.backward {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// startingAt returns the part of the span that the scan meets from a position on.
func (s span) startingAt(at link.Position) span {
	if s.backward {
		s.from = at
	} else {
		s.before = justNewer(at)
	}
	return s
}

// past returns the part of the span that the scan meets after a position.
func (s span) past(at link.Position) span {
	if s.backward {
		s.from = justNewer(at)
	} else {
		s.before = at
	}
	return s
}

// justNewer returns the position that follows another most closely in an index, past its teamMark if it has one.
func justNewer(at link.Position) link.Position {
	return link.Position{Created: at.Created, Key: at.Key + "\x01"}
}

// run is what a cursor has read ahead in one index.
type run struct {
	name  indexName
	ahead []link.Position
	// nextRead is how many entries the next read takes. It is 0 once the index has no more.
	nextRead int
	// teams is nil except in a run through inTeams that stands in for the indexes of some teams. It holds the names of
	// those indexes by their marks, and skipsLeft says how many more entries of other teams the run may pass over.
	teams     map[teamMark]indexName
	skipsLeft int
}

// wants reports whether an entry belongs to the run.
func (r *run) wants(entry []byte) bool {
	if r.teams == nil {
		return true
	}
	_, wanted := r.teams[markIn(entry)]
	if wanted {
		r.skipsLeft += stepsPerSeek
	} else {
		r.skipsLeft--
	}
	return wanted
}

// unionCursor moves through several indexes as if they were one. No link may be in two of them.
//
// The indexes share one iterator, and the cursor reads ahead in each: one entry at first, and twice as many each time
// that it has used them up. Even so, a first look into a hundred teams' indexes takes as long as the rest of a page. So
// with many teams the cursor reads the links of all teams instead, and picks theirs by the marks. It turns to their own
// indexes if their links are so rare among the others that this is quicker.
type unionCursor struct {
	span
	entries *pebble.Iterator
	// runs holds the runs that have entries left, sorted by their next entry.
	runs         []*run
	lower, upper []byte
	err          error
}

func (db *DB) newUnionCursor(names []indexName, within span) (*unionCursor, error) {
	entries, err := db.pebble.NewIter(nil)
	if err != nil {
		return nil, err
	}
	c := &unionCursor{span: within, entries: entries, runs: make([]*run, 0, len(names))}
	teams := map[teamMark]indexName{}
	for _, name := range names {
		if name[0] == byTeam && len(names) > fewTeams {
			teams[markOf(name)] = name
		} else {
			c.refill(&run{name: name, nextRead: 1}, within)
		}
	}
	if len(teams) > 0 {
		c.refill(&run{name: indexOf(inTeams, ""), nextRead: 1, teams: teams, skipsLeft: len(teams) * firstSkipsPerTeam}, within)
	}
	return c, nil
}

// refill replaces a run's entries with the first ones in a span, and puts the run in its place if there are any.
func (c *unionCursor) refill(r *run, within span) {
	r.ahead = r.ahead[:0]
	if r.nextRead == 0 || c.err != nil || within.from.Compare(within.before) <= 0 {
		return
	}
	c.lower = r.name.appendKey(c.lower[:0], within.from)
	c.upper = r.name.appendKey(c.upper[:0], within.before)
	c.entries.SetBounds(c.lower, c.upper)
	first, step := c.entries.Last, c.entries.Prev
	if c.backward {
		first, step = c.entries.First, c.entries.Next
	}
	more := first()
	for more {
		if r.wants(c.entries.Key()) {
			r.ahead = append(r.ahead, positionIn(c.entries.Key()))
		}
		if len(r.ahead) == r.nextRead || r.skipsLeft < 0 {
			break
		}
		more = step()
	}
	r.nextRead = min(2*r.nextRead, maxReadAhead)
	if !more {
		r.nextRead = 0
		// An iterator that meets damage just stops early, and forgets the error at its next move.
		c.err = c.entries.Error()
	}
	if len(r.ahead) > 0 {
		c.place(r)
	}
	if more && r.skipsLeft < 0 {
		r.nextRead = 0
		rest := within.past(positionIn(c.entries.Key()))
		for _, name := range r.teams {
			c.refill(&run{name: name, nextRead: 1}, rest)
		}
	}
}

// place adds a run that has entries to the sorted runs.
func (c *unionCursor) place(r *run) {
	i, _ := slices.BinarySearchFunc(c.runs, r, func(a, b *run) int { return c.compare(a.ahead[0], b.ahead[0]) })
	c.runs = slices.Insert(c.runs, i, r)
}

// takeFirst removes the run that has the cursor's entry from the sorted runs, and returns it.
func (c *unionCursor) takeFirst() *run {
	r := c.runs[0]
	c.runs = slices.Delete(c.runs, 0, 1)
	return r
}

// valid reports whether the cursor stands on an entry.
func (c *unionCursor) valid() bool {
	return len(c.runs) > 0 && c.err == nil
}

// position returns the entry that the cursor stands on.
func (c *unionCursor) position() link.Position {
	return c.runs[0].ahead[0]
}

func (c *unionCursor) next() {
	r := c.takeFirst()
	if len(r.ahead) == 1 {
		c.refill(r, c.past(r.ahead[0]))
		return
	}
	r.ahead = r.ahead[1:]
	c.place(r)
}

// seek moves on to a position, and reports whether one of the indexes has it. If not, the cursor stands on the next
// entry that they do have.
func (c *unionCursor) seek(at link.Position) (found bool) {
	for c.valid() && c.compare(c.position(), at) < 0 {
		r := c.takeFirst()
		i, _ := slices.BinarySearchFunc(r.ahead, at, c.compare)
		if i < len(r.ahead) {
			r.ahead = r.ahead[i:]
			c.place(r)
			continue
		}
		// The scan is skipping through this index, so reading ahead would be in vain.
		r.nextRead = min(r.nextRead, 1)
		c.refill(r, c.startingAt(at))
	}
	return c.valid() && c.position() == at
}

// close ends the cursor, and returns the error that made it stop early, if any did.
func (c *unionCursor) close() error {
	closeErr := c.entries.Close()
	if c.err != nil {
		return c.err
	}
	return closeErr
}
