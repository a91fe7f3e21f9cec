package state

import (
	"slices"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

const (
	// maxCounted is how many of the links that the indexes have for a filter are counted.
	maxCounted = 1000

	// sampledRecords is how many of those are read, if there are more and the indexes cannot tell which ones match.
	sampledRecords = 200

	// smallShardRecords is the size up to which a scan counts all matches in a few milliseconds.
	smallShardRecords = 20_000
)

// countQuickly counts the matches of a list whose first page is given, in a time that does not grow with the shard. It
// returns nil if the shard is so small that a scan should count them.
func (l *list) countQuickly(first wire.Page) (*wire.Count, error) {
	totals := l.state.totals()
	matches := int64(len(first.Records))
	switch {
	case first.Next == nil:
		return &wire.Count{Links: matches}, nil
	case l.filter.PicksAll() && l.holdsNoOtherPrefixes():
		return &wire.Count{Links: totals.Links}, nil
	}
	found, err := l.anyCandidates(maxCounted + 1)
	switch {
	case err != nil:
		return nil, err
	case found.last == nil && len(found.keys) > sampledRecords && meta.Decides(l.filter) && !l.walk.metMismatch:
		return &wire.Count{Links: int64(len(found.keys))}, nil
	case found.last == nil:
		return &wire.Count{Links: l.countAmong(found.keys)}, nil
	case totals.Records <= smallShardRecords && l.state.canScan():
		return nil, nil
	case meta.Decides(l.filter):
		matches = max(matches, int64(len(found.keys)))
	default:
		matches = max(matches, l.countAmong(found.keys[:min(len(found.keys), sampledRecords+1)]))
	}
	// The matches that were seen may be all that there are, so the shard can only vouch for more than one fewer.
	return &wire.Count{Links: max(0, matches-1), Over: matches > 0}, nil
}

func (l *list) countAmong(keys []string) (matches int64) {
	slices.Sort(keys)
	l.read(keys, func(*link.Record) { matches++ })
	return matches
}

// holdsNoOtherPrefixes reports whether the shard is known to have no link outside the query's prefixes. The root has
// such links from the end of a handover until it has dropped them.
func (l *list) holdsNoOtherPrefixes() bool {
	all := true
	for first := 1; first < len(l.holds) && all; first++ {
		if l.holds[first] || first > 1 && !l.holds[first-1] {
			continue
		}
		// This byte begins a run of bytes that are not asked for, so the first key from there on tells.
		before := string([]byte{byte(first - 1), 0xff})
		err := meta.ReadFacets(l.state.indexes, before, nil, func(key []byte, _ []struct{}) bool {
			all = l.holds[key[0]]
			return false
		})
		all = all && err == nil && l.state.indexes.HasFacets()
	}
	return all
}
