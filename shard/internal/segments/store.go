// Package segments stores a raft log in a directory, at the cost of one sync for each append.
//
// Entries are appended to a file called a segment. The manifest lists the segments with the indexes that each holds,
// and also has raft's term and vote. Deleting entries only narrows those ranges, so it is atomic, and an entry that was
// cut cannot come back. Only the last segment can be open, which means that it may hold more than the manifest says.
// A segment that has been closed is never appended to again.
//
// A write that has returned is durable. An entry that is known to have been synced is never dropped: if it cannot be
// read, it stays in the log as a damaged entry.
package segments

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// Unreadable is the type of an entry that stands in for a damaged one in a copy of a log. It is read as damaged.
const Unreadable raft.LogType = 255

var (
	// ErrDamaged means that a part of the log is missing, fails its checksum or cannot be decoded.
	ErrDamaged = errors.New("it is damaged, or from a newer shortring")
	// ErrNoValue means that nothing is stored under a key. raft knows this error by its text.
	ErrNoValue = errors.New("not found")

	errReadOnly = errors.New("the log is open only for reading")
)

// Store implements raft.LogStore and raft.StableStore. It is safe for concurrent use, and a read never waits for a
// sync.
//
// Locks are taken in this order: writing, reading, mu.
type Store struct {
	fs       vfs.FS
	dir      string
	readOnly bool
	// segmentBytes is the size past which a segment is closed.
	segmentBytes int64

	// writing is held through each change. It guards the fields up to the next blank line.
	writing sync.Mutex
	copies  manifestCopies
	mark    vfs.File
	buffer  []byte
	closed  bool
	// unsettled is true from a failed change until the next save. The disk may then hold another manifest.
	unsettled bool

	// reading is held for reading while a segment's file is in use, and for writing while one is closed.
	reading sync.RWMutex

	// mu guards the remaining fields. They change only while writing is held too, so a writer may read them without mu.
	mu       sync.Mutex
	manifest manifest
	segments map[uint64]*segment
}

// FirstIndex returns the index of the first entry, or 0 if there is none.
func (s *Store) FirstIndex() (first uint64, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.manifest.Spans {
		if !held.empty() && (first == 0 || held.First < first) {
			first = held.First
		}
	}
	return first, nil
}

// LastIndex returns the index of the last entry, damaged or not, or 0 if there is none.
func (s *Store) LastIndex() (last uint64, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.manifest.Spans {
		if !held.empty() {
			last = max(last, held.Last)
		}
	}
	return last, nil
}

// GetLog reads an entry. It returns raft.ErrLogNotFound if the log does not include the index, and ErrDamaged if it
// does but the entry cannot be read.
func (s *Store) GetLog(index uint64, into *raft.Log) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	holder, listed := s.holderOf(index)
	if !listed {
		return raft.ErrLogNotFound
	}
	if holder == nil {
		return fmt.Errorf("the file of log entry %d: %w", index, ErrDamaged)
	}
	entry, intact := holder.read(index)
	if !intact || entry.Type == Unreadable {
		return fmt.Errorf("log entry %d: %w", index, ErrDamaged)
	}
	*into = entry
	return nil
}

// holderOf returns the newest segment that holds an index, and reports whether the log includes the index. Two
// segments hold the same index after a repair. The segment is nil if its file is missing, which only a salvage allows.
func (s *Store) holderOf(index uint64) (holder *segment, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range slices.Backward(s.manifest.Spans) {
		if held.First <= index && index <= held.Last {
			return s.segments[held.Number], true
		}
	}
	return nil, false
}

// StoreLog stores one entry.
func (s *Store) StoreLog(entry *raft.Log) error {
	return s.StoreLogs([]*raft.Log{entry})
}

// StoreLogs stores entries whose indexes follow one another, in place of any that have the same indexes. A crash may
// leave only the first few of them. It keeps an entry's index, term, type and data.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	first := entries[0].Index
	for i, entry := range entries {
		if first == 0 || entry.Index != first+uint64(i) {
			return fmt.Errorf("log entry %d is out of order", entry.Index)
		}
	}
	return s.change(func() error {
		err := s.makeRoomFor(first)
		if err != nil {
			return err
		}
		return s.append(entries)
	})
}

// makeRoomFor begins a new segment, unless the open one can take the entry with this index.
func (s *Store) makeRoomFor(index uint64) error {
	open := s.manifest.openSpan()
	if open != nil && open.Last+1 == index && open.Bytes < s.segmentBytes {
		return nil
	}
	// The number is used up even if this fails, because the manifest on the disk may then name it.
	s.mu.Lock()
	s.manifest.LastNumber++
	s.mu.Unlock()
	added := span{Number: s.manifest.LastNumber, Tag: rand.Uint64() | 1, Base: index, First: index, Last: index - 1}
	file, err := s.openFile(added.name())
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.segments[added.Number] = &segment{file: file, tag: added.Tag, base: index, scanned: true}
	s.mu.Unlock()
	err = syncDir(s.fs, s.dir)
	if err != nil {
		return err
	}
	next := s.manifest
	next.Spans = append(slices.Clone(next.Spans), added)
	next.Open = true
	return s.save(next)
}

func (s *Store) append(entries []*raft.Log) error {
	open := s.manifest.openSpan()
	records := s.buffer[:0]
	for earlier, entry := range entries {
		records = appendRecord(records, open.Tag, entry, earlier)
	}
	if cap(records) <= maxKeptBufferBytes {
		s.buffer = records
	}
	err := s.segments[open.Number].append(entries, records, open.Bytes)
	if err != nil {
		return err
	}
	s.mu.Lock()
	open.Last += uint64(len(entries))
	open.Bytes += int64(len(records))
	s.mu.Unlock()
	return writeMark(s.mark, *open)
}

// DeleteRange deletes the entries from first to last, which must be at the start or the end of the log. It removes the
// segments that are left empty. Deleted entries stay in the files of the others until Purge is called.
func (s *Store) DeleteRange(first, last uint64) error {
	err := s.change(func() error {
		next, err := s.manifest.without(first, last)
		if err != nil || slices.Equal(next.Spans, s.manifest.Spans) && !s.unsettled {
			return err
		}
		return s.save(next)
	})
	if err != nil {
		return err
	}
	return s.removeUnlisted()
}

// removeUnlisted removes the segments that the manifest no longer lists. Removing a large file is slow, so appends go
// on meanwhile.
func (s *Store) removeUnlisted() (err error) {
	var unlisted []uint64
	s.writing.Lock()
	s.reading.Lock()
	s.mu.Lock()
	for number, held := range s.segments {
		if !s.manifest.lists(number) && !s.unsettled {
			err = errors.Join(err, held.file.Close())
			delete(s.segments, number)
			unlisted = append(unlisted, number)
		}
	}
	s.mu.Unlock()
	s.reading.Unlock()
	s.writing.Unlock()
	for _, number := range unlisted {
		err = errors.Join(err, s.fs.Remove(s.path(span{Number: number}.name())))
	}
	return err
}

// Purge overwrites with zeros the entries that DeleteRange has deleted from the start of the log, where they share a
// segment with entries that remain.
func (s *Store) Purge() error {
	return s.change(func() (err error) {
		for _, held := range s.manifest.Spans {
			if held.First > held.Base {
				err = cmp.Or(err, s.segments[held.Number].zeroBefore(held.First))
			}
		}
		return err
	})
}

// Get returns the value under a key, or ErrNoValue.
func (s *Store) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.manifest.Values[string(key)]
	if !found {
		return nil, ErrNoValue
	}
	return slices.Clone(value), nil
}

// GetUint64 returns the number under a key, or ErrNoValue.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, fmt.Errorf("the log's value %s: %w", key, ErrDamaged)
	}
	return binary.BigEndian.Uint64(value), nil
}

// Set stores a value under a key.
func (s *Store) Set(key, value []byte) error {
	return s.change(func() error {
		next := s.manifest
		next.Values = map[string][]byte{}
		maps.Copy(next.Values, s.manifest.Values)
		next.Values[string(key)] = slices.Clone(value)
		return s.save(next)
	})
}

// SetUint64 stores a number under a key.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// change runs write as the only writer. After a failure nobody knows what the disk holds, so the open segment is
// closed. The next append must then save the manifest first, which settles the matter.
func (s *Store) change(write func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	switch {
	case s.closed:
		return fs.ErrClosed
	case s.readOnly:
		return errReadOnly
	}
	err := write()
	if err != nil {
		s.unsettled = true
		s.mu.Lock()
		s.manifest.Open = false
		s.mu.Unlock()
	}
	return err
}

// save makes a manifest durable, and then puts it in force.
func (s *Store) save(next manifest) error {
	err := s.writeManifest(next)
	if err != nil {
		return fmt.Errorf("save the log's manifest: %w", err)
	}
	s.unsettled = false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifest = next
	return nil
}

// Close closes the files. Closing them again does nothing.
func (s *Store) Close() (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	if s.mark != nil {
		// If this fails, only the proof that the last append was synced is lost.
		_ = s.mark.SyncData()
	}
	files := []vfs.File{s.mark, s.copies.files[0], s.copies.files[1]}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.segments {
		files = append(files, held.file)
	}
	clear(s.segments)
	for _, file := range files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
