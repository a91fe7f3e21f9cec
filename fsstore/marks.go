package fsstore

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"shortring/ring"
)

// The pack holds a mark for each file, in a key range of its own, and the count of the files is the count of the marks.
// So a start reads that range, where a walk of the tree would open several directories for each file.
//
// A crash may keep a change to the tree and lose the change to the mark, or the other way round. The caller then
// replays its write, and every write sets its key's mark by what is in the tree. No log covers the packer, so it marks
// its files as moving first, and a start looks for each of those. A listing of a ring corrects what is left: the files
// that other programs have added or removed. Marks never decide where a key is read or written.

// A mark's key is markPrefix, the number of the ring as one byte, and the key of the file.
const markPrefix = rowMark + "\x00"

// mark is the value of a mark.
type mark string

const (
	noMark mark = ""
	// fileMark says that the key has a file.
	fileMark mark = "file"
	// movingMark says that the packer is about to remove the key's file, or has not synced the removal yet.
	movingMark mark = "moving"
)

func isMarkKey(packKey string) bool {
	return strings.HasPrefix(packKey, markPrefix)
}

func markFor(hasFile bool) mark {
	if hasFile {
		return fileMark
	}
	return noMark
}

func marksOfRing(number int) string {
	return markPrefix + string([]byte{byte(number)})
}

func markKey(key string) string {
	return marksOfRing(ring.Of(key)) + key
}

// readMark returns the key's mark. One that cannot be read counts as none, since a write must not fail for a count.
func (s *Store) readMark(key string) mark {
	if !s.tree.hints[ring.Of(key)].mayHaveMark(key) {
		return noMark
	}
	value, _ := s.pack.lookUp(markKey(key))
	return mark(value)
}

// matchMark gives the key a mark if it has a file, and removes the mark otherwise. A moving file stays marked as such.
// The caller must hold the lock of the key's ring.
func (s *Store) matchMark(key string, hasFile bool) error {
	old := s.readMark(key)
	if hasFile == (old != noMark) {
		return nil
	}
	return s.replaceMark(key, old, markFor(hasFile))
}

// replaceMark changes the key's mark, and the count with it. It wakes the packer if a new file leaves the store over
// its limit. The caller must hold the lock of the key's ring.
func (s *Store) replaceMark(key string, old, next mark) error {
	switch {
	case old == next:
		return nil
	case next == noMark:
		s.loose.Add(-1)
		return s.pack.delete(markKey(key))
	case old == noMark:
		s.tree.hints[ring.Of(key)].add(key)
		s.loose.Add(1)
		if s.overLimit(0) {
			s.packer.wake.Ring()
		}
	}
	return s.pack.put(markKey(key), []byte(next))
}

// settleMark sets the key's mark by what is in the tree, even if its file was moving. It takes the lock itself.
func (s *Store) settleMark(key string) error {
	return s.withKeyLocked(key, func(hasFile bool) error {
		return s.replaceMark(key, s.readMark(key), markFor(hasFile))
	})
}

// eachMark visits the marks of one ring, as they were when it was called. It leaves out those that damage hides. A
// survey reports such damage, and the pack that replaces this one gets new marks.
func (s *Store) eachMark(number int, visit func(key string, moving bool) error) error {
	from := marksOfRing(number)
	marks, err := s.pack.db.NewIter(&pebble.IterOptions{LowerBound: []byte(from), UpperBound: []byte(marksOfRing(number + 1))})
	if err != nil {
		return packError("read the marks", err)
	}
	for more := marks.First(); more && err == nil; more = marks.Next() {
		value, _ := marks.ValueAndErr() // Close returns the error too.
		err = visit(string(marks.Key()[len(from):]), mark(value) == movingMark)
	}
	if closeErr := packError("read the marks", marks.Close()); !errors.Is(closeErr, ErrDamaged) {
		return errors.Join(err, closeErr)
	}
	return err
}

// verifyMarks reads every mark, and returns ErrDamaged if damage hides any.
func (s *Store) verifyMarks() error {
	marks, err := s.pack.db.NewIter(&pebble.IterOptions{LowerBound: []byte(markPrefix), UpperBound: []byte(firstRow)})
	if err != nil {
		return packError("read the marks", err)
	}
	for more := marks.First(); more; more = marks.Next() {
		_, _ = marks.ValueAndErr() // Close returns the error too.
	}
	return packError("read the marks", marks.Close())
}

// loadMarks counts the files of a store that has just been opened. It notes the rings that have few.
func (s *Store) loadMarks() error {
	for number := range ring.Count {
		files := 0
		err := s.eachMark(number, func(key string, moving bool) error {
			files++
			s.loose.Add(1)
			s.tree.hints[number].add(key)
			if !moving || s.options.ReadOnly || s.pack.db.Err() != nil {
				return nil
			}
			return errors.Join(s.tree.noteWritten(key), s.settleMark(key))
		})
		if err != nil {
			return err
		}
		if files <= fewFiles {
			s.smallRings = append(s.smallRings, number)
		}
	}
	return nil
}
