package fsstore

import (
	"context"
	"errors"

	"shortring/ring"
)

// fewFiles is the most files that a ring may have for it to be listed right after the store is opened. That is about
// 1,000 files in all. A larger ring waits until the packer or a survey comes to it.
const fewFiles = 16

// listRing returns the keys of the ring that have a file, and calls step for each. It gives each file its entry and its
// mark in the pack, removes the marks of files that are gone, rebuilds the ring's hints, and removes what crashes have
// left behind. In a read-only store it only returns the keys.
func (s *Store) listRing(number int, step func() error) (keys []string, err error) {
	collect := func(key string) error {
		keys = append(keys, key)
		return step()
	}
	if s.options.ReadOnly {
		err = s.tree.walkRing(number, collect, func(string) {})
		return keys, err
	}
	r := &s.rings[number]
	r.listing.Lock()
	defer r.listing.Unlock()
	r.Lock()
	s.tree.hints[number].beginListing()
	r.Unlock()

	found := map[string]bool{}
	err = s.tree.walkRing(number, func(key string) error {
		found[key] = true
		return errors.Join(s.cover(key), collect(key))
	}, func(dir string) {
		r.Lock()
		defer r.Unlock()
		s.tree.removeLeftovers(dir)
	})
	if err != nil {
		return keys, err
	}
	err = s.eachMark(number, func(key string, _ bool) error {
		if found[key] {
			return nil
		}
		return s.settleMark(key)
	})
	if err == nil {
		r.Lock()
		defer r.Unlock()
		s.tree.hints[number].endListing()
	}
	return keys, err
}

// listOnce lists a ring at the packer's pace, unless it has been listed since the store was opened.
func (s *Store) listOnce(ctx context.Context, number int) error {
	s.packer.working.Lock()
	defer s.packer.working.Unlock()
	if s.tree.hints[number].listed.Load() {
		return nil
	}
	_, err := s.listRing(number, func() error { return s.packer.yield(ctx) })
	return err
}

// CoverFiles walks the tree, and returns once every file is counted and has an entry in the pack, so that the store
// would notice the loss of any file. It is for a pack that may know nothing of the files.
func (s *Store) CoverFiles(ctx context.Context) error {
	for number := range ring.Count {
		if err := s.listOnce(ctx, number); err != nil {
			return err
		}
	}
	return nil
}
