package state

import (
	"errors"
	"slices"
	"strings"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// recordsPerRead is how many records a query reads between two chances for requests to be answered.
const recordsPerRead = 32

// selection is the links that a query is about: those of some prefixes that match a filter.
type selection struct {
	state   *State
	filter  link.Filter
	matcher *link.Matcher
	// holds says for each first byte of a key whether the query asks for the key's prefix.
	holds [256]bool
}

func (s *State) newSelection(filter link.Filter, prefixes string) *selection {
	chosen := &selection{state: s, filter: filter, matcher: filter.Matcher()}
	for first := range chosen.holds {
		chosen.holds[first] = strings.IndexByte(prefixes, ring.Prefix(string([]byte{byte(first)}))) >= 0
	}
	return chosen
}

// mayHave reports whether a link may be selected, as far as its key tells.
func (c *selection) mayHave(key []byte) bool {
	return c.holds[key[0]] && (len(c.filter.Domains) == 0 || c.filter.OnDomain(string(key)))
}

// decode returns the record in some stored bytes if its link is selected, and else nil.
func (c *selection) decode(key string, data []byte) (*link.Record, error) {
	if link.System(key) || !c.matcher.MayMatch([]byte(key), data) {
		return nil, nil
	}
	record, err := link.Decode(key, data)
	if err != nil || !c.matcher.Matches(&record) {
		return nil, err
	}
	return &record, nil
}

// read visits the records of the selected links among some keys, in the order of the keys. It returns the keys whose
// records cannot be read. It is quickest if the keys are sorted.
func (c *selection) read(keys []string, visit func(*link.Record)) (unreadable []string) {
	for some := range slices.Chunk(keys, recordsPerRead) {
		unreadable = append(unreadable, c.readFew(some, visit)...)
		pace.Yield()
	}
	return unreadable
}

// readFew is like read for at most recordsPerRead keys, and never waits for requests.
func (c *selection) readFew(keys []string, visit func(*link.Record)) (unreadable []string) {
	var records [recordsPerRead]*link.Record
	c.state.records.GetAll(keys, func(i int, data []byte, err error) {
		data, err = c.state.classifyRead(keys[i], data, err)
		if err == nil {
			records[i], err = c.decode(keys[i], data)
		}
		if err != nil && !errors.Is(err, wire.ErrAbsent) {
			unreadable = append(unreadable, keys[i])
		}
	})
	for _, record := range records {
		if record != nil {
			visit(record)
		}
	}
	return unreadable
}

// candidates holds keys that the indexes have for a filter.
type candidates struct {
	keys []string
	// last is where the indexes were left, or nil if they were read to their end.
	last *link.Position
}

// candidates returns the keys that the indexes have for the selection, from the newest on or past a position. It stops
// when it has as many keys as the limit, or has passed over several times as many.
func (c *selection) candidates(after *link.Position, limit int) (candidates, error) {
	return c.collect(limit, func(visit meta.Visitor) error { return c.state.indexes.Scan(c.filter, after, false, visit) })
}

// anyCandidates is candidates for a caller who only counts them. Its last tells only whether there are more.
func (c *selection) anyCandidates(limit int) (candidates, error) {
	return c.collect(limit, func(visit meta.Visitor) error { return c.state.indexes.ScanInAnyOrder(c.filter, visit) })
}

func (c *selection) collect(limit int, scan func(meta.Visitor) error) (found candidates, err error) {
	const missesPerKey = 16
	if c.state.indexesLost.Load() {
		return found, errNoIndexes
	}
	var pacer pace.Pacer
	misses := 0
	err = scan(func(at link.Position, inAll bool) bool {
		if inAll && c.mayHave([]byte(at.Key)) {
			found.keys = append(found.keys, at.Key)
		} else {
			misses++
		}
		pacer.SmallStep()
		if len(found.keys) >= limit || misses > missesPerKey*limit {
			found.last = new(at)
		}
		return found.last == nil
	})
	return found, err
}

// hasAtMost reports whether the indexes narrow the selection down to a given number of links, or fewer.
func (c *selection) hasAtMost(links int64) (bool, error) {
	// Telling more than this many would take longer than a step of a job should.
	const mostCounted = 200_000
	f := c.filter
	onAddedDomain := len(f.Domains) == 1 && f.Domains[0] != link.DefaultDomain
	if !f.Indexed() && !f.Dated() && !onAddedDomain && f.State != link.Deleted && f.State != link.Erased {
		return false, nil
	}
	found, err := c.anyCandidates(int(min(links, mostCounted)) + 1)
	return found.last == nil, err
}
