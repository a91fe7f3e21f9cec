package shards

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

// segment is the part of a key before its first slash, on the domain with the label.
type segment struct{ text, label string }

// segmentUse holds what is known about the keys that begin with one segment.
type segmentUse struct {
	// found is true once such a key has been seen. It never changes back, because a key stays taken for good.
	found atomic.Bool
	// searchedUnder is the id of the change stream's run in which the last search ended, or 0 before the first search.
	searchedUnder atomic.Uint64
	// unused is true if a search has shown that there was no such key.
	unused    atomic.Bool
	searching sync.Mutex
}

// segmentUses holds a segmentUse for each segment that has been asked about. Only the first segments of base paths are
// asked about, so the map stays small. It is replaced and never changed, so that readers need no lock.
type segmentUses struct {
	bySegment atomic.Pointer[map[segment]*segmentUse]
	adding    sync.Mutex
}

func (u *segmentUses) current() map[segment]*segmentUse {
	if uses := u.bySegment.Load(); uses != nil {
		return *uses
	}
	return nil
}

// of returns the segment's entry, and adds one if there is none.
func (u *segmentUses) of(first segment) *segmentUse {
	if use := u.current()[first]; use != nil {
		return use
	}
	u.adding.Lock()
	defer u.adding.Unlock()
	grown := map[segment]*segmentUse{first: {}}
	maps.Copy(grown, u.current())
	u.bySegment.Store(&grown)
	return grown[first]
}

// noteKey records that a stored key exists, if its first segment has been asked about.
func (u *segmentUses) noteKey(stored string) {
	uses := u.current()
	if uses == nil {
		return
	}
	key, label := link.Split(stored)
	text, _, _ := strings.Cut(key, "/")
	if use := uses[segment{text: text, label: label}]; use != nil {
		use.found.Store(true)
	}
}

// SegmentUnused reports whether it is known that no key on a domain has the text as its first segment.
//
// One call searches the shard, and the change stream then keeps the answer right, so other calls do no I/O and allocate
// nothing. The search is repeated after a break in the stream. While the shard is down, the last answer holds.
func (s *Set) SegmentUnused(text, label string) bool {
	first := segment{text: text, label: label}
	use := s.segments.of(first)
	streamID := s.StreamID(ring.Prefix(text))
	if !use.found.Load() && streamID != 0 && streamID != use.searchedUnder.Load() && use.searching.TryLock() {
		defer use.searching.Unlock()
		unused, err := s.searchSegment(first)
		if err == nil {
			use.unused.Store(unused)
			use.searchedUnder.Store(streamID)
		}
		if err == nil && !unused {
			s.logger.Warn("keys may begin with the first segment of a base path; if so, the proxy must strip the base path",
				"segment", text, "domain", label)
		}
	}
	return use.unused.Load() && !use.found.Load()
}

// searchSegment reports whether the shard shows that no key, in any state, begins with the segment.
func (s *Set) searchSegment(first segment) (unused bool, err error) {
	ctx, cancel := context.WithTimeout(s.running, listTimeout)
	defer cancel()
	results, err := s.Peek(ctx, []string{link.Stored(first.text, first.label)})
	if err != nil {
		return false, err
	}
	if !errors.Is(results[0].Err, wire.ErrAbsent) {
		return false, results[0].Err
	}
	start := first.text + "/"
	for _, state := range []link.State{"", link.Deleted, link.Erased, link.Pointer} {
		// A node of an earlier release ignores KeyStart. Text makes such a node look for the same links by a slow
		// search, which proves nothing unless it reaches the end in one page.
		filter := link.Filter{KeyStart: start, Text: start, Domains: []string{first.label}, State: state}
		page, err := s.List(ctx, wire.Query{Filter: filter, Limit: 1})
		if err != nil || len(page.Records) > 0 || len(page.Unreadable) > 0 || page.Next != nil {
			return false, err
		}
	}
	return true, nil
}
